"""The experiment of the thesis's chapter 5: does alternating training help?"""

from enum import StrEnum


class Detector(StrEnum):
    """What tells the holistic methods where the head is."""

    SIMULATED = "simulated"
    HOUGH = "hough"
