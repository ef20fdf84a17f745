"""Samples that were entered twice: the same calls and the same record, under two IDs.

A model takes such a pair as proof that the genes decide the trait. Twins, clones and identical lines have the
same calls too, and may have the same value by chance. So values count as copied only where more of them
agree than chance allows.
"""

from collections.abc import Callable

import numpy as np

from weald._errors import a_few
from weald._genetics.identical import Sketch
from weald._genotypes.source import Samples, sample_names
from weald._inputs.notes import Notes
from weald._log import log

_ROUNDINGS = (1e-9, 0.01)  # in standard deviations: the same value, and then one with fewer digits
_CLOSER = 3  # true clones agree this many times as often as other samples, at a heritability of 0.9
_COARSE = 0.25  # a chance of agreeing, beyond which one pair says little
_LEVEL, _COARSE_LEVEL, _NEARLY_ALL = 0.02, 0.001, 0.95
_MOST_SHARING = 3

Differ = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Whether each of some pairs of samples has other measurements that differ."""


def entered_once(
    rows: np.ndarray, values: np.ndarray, sketch: Sketch, differ: Differ, samples: Samples, notes: Notes
) -> np.ndarray:
    """Those of the `rows` that do not repeat an earlier one. They have these `values` of the trait."""
    values, originals = values.astype(float), rows.copy()
    if not (sets := _identical_sets(rows, values, sketch)).any():
        return rows
    for rounding in _ROUNDINGS:
        left = np.flatnonzero(originals == rows)
        own = rows[left], values[left], sets[left]
        originals[left] = _originals(*own, rounding * values.std(), differ)
    names, is_first = sample_names(samples), originals == rows
    if copies := int(np.count_nonzero(~is_first)):
        pairs = (f"{names[a]} = {names[b]}" for a, b in zip(originals, rows, strict=True) if a != b)
        notes.filtered.append((copies, "samples were entered twice"))
        notes.warn(
            f"{copies:,} of the samples {'was' if copies == 1 else 'were'} entered twice, with the same "
            f"calls and the same trait, and only the first of each is used: {a_few(pairs, 50)}."
        )
    clones = _sets(sketch.pairs[:, sketch.are_clones(*sketch.pairs)], rows[is_first], len(sketch.words))
    if count := np.count_nonzero(clones) - len(np.unique(clones[clones > 0])):
        log.info(
            f"{count:,} of the samples {'has' if count == 1 else 'have'} the calls of another (99% or more), "
            "as twins and clones do. All are used."
        )
    return rows[is_first]


def _identical_sets(rows: np.ndarray, values: np.ndarray, sketch: Sketch) -> np.ndarray:
    """A number for each set of samples with the same calls, and 0 for a sample that is alone.

    Many missing calls can hide a pair from the sketch's search, so those that share a rare value are tried.
    """
    order = np.argsort(values, kind="stable")
    shared = np.flatnonzero((np.diff(values[order]) == 0) & (_within(values, 0)[order[1:]] <= _MOST_SHARING))
    tried = rows[np.array([order[shared], order[shared + 1]])]
    return _sets(np.hstack([sketch.pairs, tried[:, sketch.are_identical(*tried)]]), rows, len(sketch.words))


def _sets(pairs: np.ndarray, rows: np.ndarray, samples: int) -> np.ndarray:
    """For each of the `rows`, a number for the set that the `pairs` join it to, or 0 if it is alone."""
    if not pairs.size:
        return np.zeros(len(rows), int)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (samples, samples))
    sets = csgraph.connected_components(graph, directed=False)[1][rows] + 1
    return sets * (np.bincount(sets)[sets] > 1)


def _originals(
    rows: np.ndarray, values: np.ndarray, sets: np.ndarray, tolerance: float, differ: Differ
) -> np.ndarray:
    """For each of the `rows`, the first of which it is a copy, which for most is itself."""
    from scipy.special import pdtrc

    order = np.lexsort((values, sets))
    rows, values, sets = rows[order], values[order], sets[order]
    earlier = (np.arange(len(rows)) - np.searchsorted(sets, sets)) * (sets > 0)  # of its set, in this order
    agrees = (earlier > 0) & (np.diff(values, prepend=0) <= tolerance)

    # How often any two samples agree, with each run of agreeing ones counted once.
    others = (_within(values[~agrees], tolerance) - 1) / np.count_nonzero(~agrees)
    usual = others[np.unique(values[~agrees], return_index=True)[1]].mean()
    share = np.maximum(others, usual)[np.cumsum(~agrees) - 1]
    chance = _CLOSER * share * earlier

    is_fine, is_coarse = (earlier > 0) & (chance < _COARSE), chance >= _COARSE
    expected, found = chance[is_fine].sum(), np.count_nonzero(agrees & is_fine)
    is_copy = agrees & is_fine & (found >= 3 * expected and found > 0 and pdtrc(found - 1, expected) < _LEVEL)
    # Classes and scores agree often. They are copies if nearly all do, and nothing else tells them apart.
    at = np.flatnonzero(agrees & is_coarse)
    if len(at) >= _NEARLY_ALL * is_coarse.sum() > 0 and np.median(earlier[at]) < _MOST_SHARING:
        at = at[~differ(rows[at - 1], rows[at])]
        is_unlikely = is_copy.any() or np.minimum(share * earlier, 1)[at].prod() < _COARSE_LEVEL
        is_copy[at] = is_unlikely and len(at) >= _NEARLY_ALL * is_coarse.sum()

    originals = np.empty_like(rows)
    originals[order] = np.minimum.reduceat(rows, np.flatnonzero(~is_copy))[np.cumsum(~is_copy) - 1]
    return originals


def _within(values: np.ndarray, tolerance: float) -> np.ndarray:
    """How many of the values are that near to each, itself among them."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values + tolerance, "right") - np.searchsorted(
        ordered, values - tolerance
    )
