"""A trait made normal by its ranks."""

import numpy as np
from scipy.special import ndtri


def quantile_normalized(values: np.ndarray) -> np.ndarray:
    """As in PLINK 2: the normal quantile at (rank - 0.5) / n, where equal values share their mean rank."""
    ordered = np.sort(values)
    return ndtri(
        (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(values))
    )
