"""One person's pose, without jumps, for the outputs that drive a view or an avatar."""

from math import copysign, hypot
from typing import Any

from headpose.geometry.head import NECK_MM
from headpose.outputs.files import Message
from headpose.tracking.recentre import Pose, inverse, moved, multiply, rotate

HOLD_SECONDS = 2.0
EASE_SECONDS = 0.5


class HeadLock:
    """Picks the nearest head, and keeps its id until it has been gone for `HOLD_SECONDS`."""

    def __init__(self) -> None:
        self._id: int | None = None
        self._last_seen = 0.0

    def pick(self, message: Message) -> dict[str, Any] | None:
        now, heads = message["timestamp"], message["heads"]
        head = next((head for head in heads if head["id"] == self._id), None)
        if head is None and heads and (self._id is None or self._given_up(now)):
            head = min(heads, key=lambda head: hypot(*head["position_mm"]))
        if head is not None:
            self._id, self._last_seen = head["id"], now
        return head

    def _given_up(self, now: float) -> bool:
        # A camera that is plugged in again may start its clock anew.
        return abs(now - self._last_seen) >= HOLD_SECONDS


class Follower:
    """The locked head's pose, taken at the neck so that turning the head does not move it.

    After a loss it starts from the last pose given. The difference fades over `EASE_SECONDS`,
    while new movement passes at once.
    """

    def __init__(self) -> None:
        self.reference = "camera"
        self._lock = HeadLock()
        self._id: int | None = None
        self._last: Pose | None = None
        self._last_time = 0.0
        self._gap: Pose | None = None
        self._gap_time = 0.0

    def follow(self, message: Message) -> Pose | None:
        """None while the head is not seen. Recentred if it can be, else relative to the screen."""
        head = self._lock.pick(message)
        if head is None:
            self._id = None
            return None
        now = message["timestamp"]
        self.reference = next((key for key in ("recentred", "screen") if key in head), "camera")
        pose = _at_neck(head.get(self.reference, head))
        interrupted = head["id"] != self._id or abs(now - self._last_time) > EASE_SECONDS
        if interrupted and self._last is not None:
            self._gap, self._gap_time = _difference(self._last, pose), now
        if self._gap is not None:
            progress = abs(now - self._gap_time) / EASE_SECONDS
            if progress < 1:
                pose = _add_share(pose, self._gap, 1 - progress**2 * (3 - 2 * progress))
            else:
                self._gap = None
        self._id, self._last, self._last_time = head["id"], pose, now
        return pose


def _at_neck(fields: dict[str, Any]) -> Pose:
    """The position that the head would have if it faced forward on the same neck."""
    quaternion = tuple(fields["quaternion"])
    neck = moved(fields["position_mm"], rotate(quaternion, NECK_MM))
    return Pose(moved(neck, NECK_MM, -1), quaternion)


def _difference(target: Pose, pose: Pose) -> Pose:
    return Pose(
        moved(target.position_mm, pose.position_mm, -1),
        multiply(target.quaternion, inverse(pose.quaternion)),
    )


def _add_share(pose: Pose, gap: Pose, share: float) -> Pose:
    x, y, z, w = (copysign(share, gap.quaternion[3]) * part for part in gap.quaternion)
    w += 1 - share
    norm = hypot(x, y, z, w)
    return Pose(
        moved(pose.position_mm, gap.position_mm, share),
        multiply((x / norm, y / norm, z / norm, w / norm), pose.quaternion),
    )
