"""Numbers such as -999, which people write for a missing value and a forest would fit like any other."""

import numpy as np

_NINES = [9, 99, 999, 9999, 99999, 999999, 9999999, 9.99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]
_OTHERS = [-1, -7, -8, -77, -88, -777, -888, 777, 888, 7777, 8888, -32768]
CODES = np.array([*_NINES, *(-nines for nines in _NINES), *_OTHERS])


def suspect_codes(block: np.ndarray) -> np.ndarray:
    """For each row of `block`, a usual code for missing that stands apart from its other values, or NaN.

    A code stands apart if it is further from the others than they spread, or is negative while they
    are not. NaN in `block` is passed over.
    """
    found = np.full(len(block), np.nan)
    low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
    rows = np.flatnonzero(np.isin(low, CODES) | np.isin(high, CODES))
    values, low, high = block[rows], low[rows], high[rows]
    ordinary = np.where(np.isin(values, CODES), np.nan, values)
    least, most = np.fmin.reduce(ordinary, axis=1), np.fmax.reduce(ordinary, axis=1)
    spread = np.where(most > least, most - least, np.nan)
    # The column's own values may include a code, as -1, 0 and 1 do, or ages of 9 and 99.
    below = (least - low > spread) | ((low < 0) & (least >= 0) & (spread > 0) & (most > 1))
    above = high - most >= np.maximum(spread, 2)
    found[rows] = np.where(
        below & np.isin(low, CODES), low, np.where(above & np.isin(high, CODES), high, np.nan)
    )
    return found


def code_advice(code: float) -> str:
    return f"If it means missing, give --na-value={code:.10g}."
