"""The command line, in a process that has a software RealSense looking at the turned head."""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    from support.software_realsense import SoftwareRealSense, attached
    from support.turned_head import D435, in_units, picture

    pixels = in_units(picture(D435), 0.25)
    camera = SoftwareRealSense([(D435, 60)], lambda *_: pixels, unit_mm=0.25)
    with attached(camera):
        try:
            runpy.run_module("headpose", run_name="__main__")
        finally:
            print("still streaming" if camera.streaming else "camera released", flush=True)
