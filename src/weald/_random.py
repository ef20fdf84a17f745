"""Counter-based random numbers (SplitMix64): a draw is a pure function of a key and a counter.

These take integers or arrays, and give unsigned 64-bit integers that no library version can change.
"""

import numpy as np
from numpy.typing import ArrayLike

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def draw(key: ArrayLike, counter: ArrayLike) -> np.ndarray:
    """The number at position `counter` of the stream `key`. It serves as a key in its turn."""
    with np.errstate(over="ignore"):
        x = np.asarray(key, np.uint64) + (np.asarray(counter).astype(np.uint64) + np.uint64(1)) * GOLDEN
        x = (x ^ (x >> np.uint64(30))) * FIRST_MULTIPLIER
        x = (x ^ (x >> np.uint64(27))) * SECOND_MULTIPLIER
        return x ^ (x >> np.uint64(31))


def stream(seed: int, purpose: str) -> np.ndarray:
    """The key of a stream that is independent of those for other seeds and purposes."""
    key = draw(seed, 0)
    for byte in purpose.encode():
        key = draw(key, byte)
    return key


def permutation(key: ArrayLike, count: int) -> np.ndarray:
    return np.argsort(draw(key, np.arange(count)), kind="stable")


def random_signs(rows: int, columns: int) -> np.ndarray:
    """Probes for a matrix. They are always the same, so that a model depends on no seed."""
    return (draw(stream(0, "probes"), np.arange(rows * columns)) >> np.uint64(63)).reshape(
        columns, rows
    ).T * 2.0 - 1
