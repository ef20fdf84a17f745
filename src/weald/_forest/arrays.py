"""The types and shapes of the arguments that the forest's kernels share. Regression has one class."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from weald._kernels.arrays import Bytes, Int32s, Int64s, Pointer

Keys: TypeAlias = NDArray[np.uint64]  # [nodes]
Bounds: TypeAlias = Int64s  # [nodes, classes + 2]: where each class's members start, then those out of bag
Weights: TypeAlias = Int32s  # [nodes, classes]: the weight in the bag
Quantised: TypeAlias = Int32s  # [members]: the weight times the trait's steps from the node's mean
Codes: TypeAlias = Bytes  # [features, samples]
Searches: TypeAlias = NDArray[np.void]  # [nodes] of `block_search.SEARCH`
NodeSearch: TypeAlias = Any  # one of those
Scores: TypeAlias = Pointer  # float32 [512]: one for each candidate split of a block
