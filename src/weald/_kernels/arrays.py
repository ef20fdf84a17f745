"""The types and shapes of kernels' arguments. Arrays are contiguous, and nothing checks their bounds."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Int32s: TypeAlias = NDArray[np.int32]
Int64s: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Planes: TypeAlias = Bytes  # [blocks, bytes of a block]: see `planes.py`
Members: TypeAlias = NDArray[np.uint32]  # [members]: a sample's number, above 8 bits of its weight

# These exist only inside kernels.
Key: TypeAlias = Any  # uint64, from which random numbers are drawn
Words: TypeAlias = Any  # a vector of 512 bits
Pointer: TypeAlias = Any  # to the first of some numbers: see `vectors.pointer`
Block: TypeAlias = Pointer  # uint8 [samples + 1, 64]: one row of `Planes`
SampleList: TypeAlias = Pointer  # uint16, or uint32 in a large cohort: see `sample_lists.py`
# What to fetch while a list is read, as two distances from the offset in hand: to the offset whose line is
# needed soon, or 0 to fetch no lines, and to offsets that are themselves needed later.
Ahead: TypeAlias = tuple[int, int]
ByteCounts: TypeAlias = Pointer  # uint8 [lists, 512]: a count for each bit of a line
Counts: TypeAlias = Pointer  # int32 [lists, 512]: the same, for heavier lists
