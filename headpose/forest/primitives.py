"""Logarithms and random numbers that compile inline into the kernels."""

import numpy as np

from headpose.compiling import kernel


@kernel
def quick_log(x: np.float32) -> np.float32:
    """The logarithm of a positive normal float32, to its precision, without a library call."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # leaves a mantissa in [0.707, 1.414)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    zz = z * z
    series = np.float32(2 / 3) + zz * (np.float32(2 / 5) + zz * np.float32(2 / 7))
    return z * (np.float32(2) + zz * series) + np.float32(exponent) * np.float32(0.6931471806)


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a kernel, with room to count upwards from it."""
    return int(rng.bit_generator.random_raw()) >> 2


@kernel
def random_below(seed: int, counter: int, limit: int) -> int:
    """A number in [0, limit) that depends on seed and counter alone (SplitMix64)."""
    z = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)))


@kernel
def stratified_pick(seed: int, index: int, count: int, size: int) -> int:
    """A random position in the index-th of `count` equal stretches of range(size)."""
    low = index * size // count
    high = (index + 1) * size // count
    return low + random_below(seed, index, high - low)
