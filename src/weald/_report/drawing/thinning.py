"""Fewer marks for the same picture, so that a figure's size does not grow with its data."""

import numpy as np


def visible(x: np.ndarray, y: np.ndarray, columns: int = 300, rows: int = 200) -> np.ndarray:
    """The highest point of each cell of a fine grid, since it hides the rest."""
    if not len(x):
        return np.empty(0, int)
    cell = np.zeros(len(x), np.int32)
    for values, count in ((x, columns), (y, rows)):
        cell *= count + 1
        cell += ((values - values.min()) * (count / (np.ptp(values) or 1))).astype(np.int32)
    highest = np.full((columns + 1) * (rows + 1), -np.inf, y.dtype)
    np.maximum.at(highest, cell, y)
    winners = np.flatnonzero(y == highest[cell])
    return winners[np.unique(cell[winners], return_index=True)[1]]


def stacks(places: np.ndarray, size: float) -> np.ndarray:
    """The top and bottom dot of each upright stack of overlapping dots, as stacks x 2 x 2.

    A line between the two, with round ends, looks like the stack. A lone dot is both its ends.
    """
    column = np.floor(places[:, 0] / (size / 3))
    order = np.lexsort((places[:, 1], column))
    is_apart = (np.diff(column[order]) > 0) | (np.diff(places[order, 1]) > size / 2)
    return places[np.column_stack([order[np.append(True, is_apart)], order[np.append(is_apart, True)]])]
