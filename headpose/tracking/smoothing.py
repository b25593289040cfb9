"""The One Euro filter (Casiez, Roussel and Vogel, 2012): steady at rest, quick in motion."""

from collections.abc import Sequence
from math import degrees, hypot, tau

from headpose.geometry.head import Quaternion, Vector

_RESTING_CUTOFF_HZ = 0.5
_SPEED_CUTOFF_HZ = 2.5
# However fast the head moves, the filter trails it by at most about 1 / (tau * gain).
_HZ_PER_MM_PER_S = 0.16
_HZ_PER_DEG_PER_S = 0.3
# A quaternion moves half as far as the angle, in radians, that it turns through.
_HZ_PER_QUATERNION_PER_S = _HZ_PER_DEG_PER_S * degrees(2)


class _OneEuro:
    def __init__(self, start: Sequence[float], gain: float) -> None:
        self.value = list(start)
        self.velocity = [0.0] * len(start)
        self.gain = gain

    def update(self, target: Sequence[float], elapsed: float, amount: float) -> list[float]:
        gaps = [new - old for new, old in zip(target, self.value, strict=True)]
        share = elapsed / (elapsed + 1 / (tau * _SPEED_CUTOFF_HZ))
        self.velocity = [
            v + share * (gap / elapsed - v) for v, gap in zip(self.velocity, gaps, strict=True)
        ]
        cutoff = _RESTING_CUTOFF_HZ + self.gain * hypot(*self.velocity)
        share = elapsed / (elapsed + amount / (tau * cutoff))
        self.value = [old + share * gap for old, gap in zip(self.value, gaps, strict=True)]
        return self.value


class PoseSmoother:
    """Filters the position and the rotation itself, never angles."""

    def __init__(self, position: Vector, quaternion: Quaternion) -> None:
        self._position = _OneEuro(position, _HZ_PER_MM_PER_S)
        self._rotation = _OneEuro(quaternion, _HZ_PER_QUATERNION_PER_S)

    def update(
        self, position: Vector, quaternion: Quaternion, elapsed: float, amount: float
    ) -> tuple[Vector, Quaternion]:
        """`amount` multiplies the filter's time constant; 0 passes the pose through."""
        x, y, z = self._position.update(position, elapsed, amount)
        alike = sum(new * old for new, old in zip(quaternion, self._rotation.value, strict=True))
        nearer = quaternion if alike >= 0 else [-part for part in quaternion]
        i, j, k, w = self._rotation.update(nearer, elapsed, amount)
        scale = (1 if w >= 0 else -1) / hypot(i, j, k, w)
        return (x, y, z), (i * scale, j * scale, k * scale, w * scale)
