"""Follows heads through a stream: who is who, and when to search for newcomers."""

from itertools import count
from math import dist, inf

import numpy as np

from headpose.choices import DEFAULT_SMOOTHING, MAX_SMOOTHING, Method
from headpose.errors import InputError
from headpose.estimation.detection import Detection, detect, is_taken, pose_by
from headpose.estimation.model import ModelSource, load_model
from headpose.geometry import Frame, Head
from headpose.tracking.track import Track

# After a longer gap between frames, the last pose says nothing about this one.
_LONGEST_GAP_S = 0.25
_NOMINAL_GAP_S = 1 / 30
_REMEMBER_S = 2.2
_SEARCH_EVERY_S = 0.42
# An empty room is searched on every frame for this long, and then on every third.
_ALERT_FOR_S, _IDLE_STRIDE = 1.0, 3
# A head found this near to where a lost one is expected, allowing for the time, is the same.
_SAME_PLACE_MM, _WANDER_MM_PER_S = 220.0, 350.0
# The cosine of 14 degrees: a second opinion nearer than this would end in the same fit.
_SAME_TURN = 0.97


class Tracker:
    """Call `update` with each frame of one stream, in order. Not for several threads at once."""

    def __init__(
        self,
        method: Method | str = Method.FULL,
        model: ModelSource = None,
        smoothing: float = DEFAULT_SMOOTHING,
    ) -> None:
        self.method = Method.named(method)
        self.model = load_model(model)
        self.smoothing = smoothing
        self._ids = count(1)
        self._followed: list[Track] = []
        self._lost: list[Track] = []
        self._last: tuple | None = None
        self._now = self._occupied_at = 0.0
        self._searched_at, self._frames_unsearched = -inf, 0

    @property
    def smoothing(self) -> float:
        return self._smoothing

    @smoothing.setter
    def smoothing(self, amount: float) -> None:
        if not 0 <= amount <= MAX_SMOOTHING:
            raise InputError(f"smoothing must be from 0 to {MAX_SMOOTHING:g}, got {amount}")
        self._smoothing = float(amount)

    def update(self, frame: Frame) -> list[Head]:
        """The heads in this frame, in order of falling confidence."""
        self._advance_clock(frame)
        is_due = self._now - self._searched_at >= _SEARCH_EVERY_S
        earlier, self._followed = self._followed, []
        for track in earlier:
            (self._followed if self._follow(track, frame, is_due) else self._lost).append(track)
        self._frames_unsearched += 1
        if is_due or len(self._followed) < len(earlier) or self._is_looking():
            self._search(frame)

        heads = []
        for track in self._followed:
            self._occupied_at = self._now
            track.learn(frame.depth_mm, frame.intrinsics.pinhole)
            pose = pose_by(self.method, self.model, frame.depth_mm, frame.intrinsics, track.found)
            if pose is not None:
                heads.append(track.publish(pose, self._smoothing))
        return sorted(heads, key=lambda head: -head.confidence)

    def _advance_clock(self, frame: Frame) -> None:
        """Keep a clock that only rises, and let go of what a break in the stream makes stale."""
        last, self._last = self._last, (frame.timestamp, frame.intrinsics)
        is_same_stream = last and last[1] == frame.intrinsics and last[0] <= frame.timestamp
        gap = frame.timestamp - last[0] if last and is_same_stream else inf
        # Callers with no clock pass one timestamp for every frame.
        self._now += min(gap if gap > 1e-6 else _NOMINAL_GAP_S, 2 * _REMEMBER_S)
        if gap > _LONGEST_GAP_S:
            self._lost, self._followed = self._lost + self._followed, []
            self._occupied_at = self._now
        self._lost = [track for track in self._lost if self._now - track.seen_at <= _REMEMBER_S]

    def _is_looking(self) -> bool:
        if not self._followed and self._now - self._occupied_at < _ALERT_FOR_S:
            return True
        return bool(self._lost or not self._followed) and self._frames_unsearched >= _IDLE_STRIDE

    def _follow(self, track: Track, frame: Frame, double_check: bool) -> bool:
        depth, pinhole, holistic = frame.depth_mm, frame.intrinsics.pinhole, self.model.holistic
        start = track.pose.copy()
        start[:, 3] = track.expected_position(self._now)
        verdict = track.fit(depth, pinhole, start)
        is_in_doubt = track.is_in_doubt(verdict)
        if is_in_doubt or double_check:
            # The holistic forests know nothing of the last frame, so they cannot share its error.
            centred = holistic.centre(depth, pinhole, np.array([verdict.fit.pose[:, 3]]))
            fresh = holistic.orient(depth, pinhole, centred)[0]
            if is_in_doubt or (np.vdot(fresh[:, :3], verdict.fit.pose[:, :3]) - 1) / 2 < _SAME_TURN:
                second = track.fit(depth, pinhole, fresh)
                verdict = max(verdict, second, key=lambda one: one.score * one.fit.agreement)
        others = [other.pose for other in self._followed]
        return not is_taken(verdict.fit.pose, others) and track.accept(verdict, self._now)

    def _search(self, frame: Frame) -> None:
        self._searched_at, self._frames_unsearched = self._now, 0
        known = [track.pose for track in self._followed]
        found = dict(enumerate(detect(self.model, frame.depth_mm, frame.intrinsics, known)))
        pairs = [
            (self._distance(track, detection), index, track)
            for index, detection in found.items()
            for track in self._lost
        ]
        for distance, index, track in sorted(pairs, key=lambda pair: pair[0]):
            reach = _SAME_PLACE_MM + _WANDER_MM_PER_S * (self._now - track.seen_at)
            if distance < reach and index in found and track in self._lost:
                if distance > _SAME_PLACE_MM:
                    track.forget_shape()  # it may be someone else
                track.restart(found.pop(index), self._now)
                self._lost.remove(track)
                self._followed.append(track)
        for detection in found.values():
            self._followed.append(Track(next(self._ids), self.model, detection, self._now))

    def _distance(self, track: Track, detection: Detection) -> float:
        """From where the head was lost, or from where it would be had it kept moving."""
        position = detection.verdict.fit.pose[:, 3]
        return min(
            dist(position, track.pose[:, 3]), dist(position, track.expected_position(self._now))
        )
