"""The types and shapes of these kernels' arguments. See also `weald._kernels.arrays`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from weald._kernels.arrays import Floats, Int32s, Int64s, Pointer

Ranked: TypeAlias = Int64s  # [variants, words]: ranked calls, 32 to a word: see `calls.py`
Pairs: TypeAlias = Int32s  # [pairs, 2]: the numbers of two variants
Table: TypeAlias = Pointer  # float64 [2, 3, 3]: the weight of each of nine cells, then the sum of its values
Totals: TypeAlias = Int32s  # [2, 3, 256]: by genotype, a block's numbers of samples, then their sums
Means: TypeAlias = NDArray[np.float32]  # [3, 256]: by genotype, how far the mean lies from the whole mean
Variances: TypeAlias = Floats  # [3, 256]: by genotype, the variance, or the whole variance if that is more
CarrierLists: TypeAlias = NDArray[np.uint16] | NDArray[np.uint32]  # see `scan/carriers.py`
