"""How much the gametes of a heterozygous parent vary, which depends on its phase.

An unknown phase is drawn at random, marker by marker, from how the markers before it are linked to that one
among all the samples. The variance is the mean over such draws. Markers are in the order of the map.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weald._jit import kernel
from weald._kernels.arrays import Floats
from weald._random import draw, stream

_WINDOW, _DRAWS, _PANEL, _MARKERS = 48, 32, 1000, 256
_RIDGE = 0.02


def _regressions(panel: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """XX"""
    covariance = panel @ panel.T / panel.shape[1]
    windows = sliding_window_view(covariance, (_WINDOW + 1,) * 2).diagonal().transpose(2, 0, 1)[wanted]
    before, shared, own = windows[:, :-1, :-1], windows[:, :-1, -1], windows[:, -1, -1]
    ridge = _RIDGE + 0.4 * _WINDOW / panel.shape[1]
    slopes = np.linalg.solve(before + ridge * np.eye(_WINDOW), shared[:, :, None])[:, :, 0]
    return 2 * slopes / (np.maximum(own - np.vecdot(slopes, shared), 0) + _RIDGE)[:, None]


def gamete_variances(
    calls: np.ndarray,
    parents: np.ndarray,
    effects: np.ndarray,
    together: np.ndarray,
    phases: np.ndarray | None,
) -> np.ndarray:
    """[2, parents]: the variance of a gamete's value, and the same with 1 - 2c squared.

    `calls` are [markers, samples], with 255 for a missing one. `together` is 1 - 2c from the marker before.
    """
    totals, sums = np.zeros((2, len(parents))), np.zeros((len(parents), 2, _DRAWS))
    recent, starts = np.zeros((len(parents), _WINDOW, _DRAWS), np.float32), np.flatnonzero(together == 0)
    for start in range(0, len(calls), _MARKERS):
        own = np.arange(start, min(start + _MARKERS, len(calls)))
        stated = (
            np.zeros((len(own), len(parents))) if phases is None else phases[own][:, parents].astype(float)
        )
        is_mixed, weights = calls[own][:, parents] == 1, np.zeros((len(own), _WINDOW))
        if together[own].any() and (wanted := (is_mixed & (stated == 0)).any(axis=1)).any():
            panel = calls[np.arange(start - _WINDOW, own[-1] + 1).clip(0), :: -(-calls.shape[1] // _PANEL)]
            is_called = panel != 255
            means = (panel * is_called).sum(axis=1, keepdims=True) / is_called.sum(
                axis=1, keepdims=True
            ).clip(1)
            since = own - starts[np.searchsorted(starts, own, "right") - 1]
            weights[wanted] = _regressions((panel - means) * is_called, wanted)
            weights *= np.arange(_WINDOW, 0, -1) <= since[:, None]
        chances = (
            draw(stream(0, "phases"), own[:, None] * _DRAWS + np.arange(_DRAWS)) >> np.uint64(12)
        ) + 0.5
        noise = np.log(chances / (2**52 - chances))
        marks = np.ascontiguousarray(np.where(is_mixed, stated, np.nan).T)
        _walk(marks, effects[own], together[own], weights.astype(np.float32), noise, recent, sums, totals)
    return totals / (4 * _DRAWS)


@kernel
def _walk(
    marks: Floats,
    effects: Floats,
    together: Floats,
    weights: np.ndarray,
    noise: Floats,
    recent: np.ndarray,
    sums: Floats,
    totals: Floats,
) -> None:
    """`marks` has each phase, 0 if it is unknown, or NaN at a homozygous marker.

    `recent` has the last markers' phases, and `sums` their signed effects, which fade along the map.
    """
    count, odds = marks.shape[1], np.empty(_DRAWS, np.float32)
    phases = np.empty((_WINDOW + count, _DRAWS), np.float32)
    for parent in range(len(marks)):
        phases[:], fading = 0, 1.0
        for back in range(_WINDOW):
            for each in range(_DRAWS):
                phases[back, each] = recent[parent, back, each]
        for at in range(count):
            mark, fading = marks[parent, at], fading * together[at]
            if np.isnan(mark) and at < count - 1:
                continue
            odds[:] = 0
            for back in range(_WINDOW if mark == 0 else 0):
                if phases[at + back, 0]:
                    for each in range(_DRAWS):
                        odds[each] += weights[at, back] * phases[at + back, each]
            for each in range(_DRAWS):
                drawn = 1.0 if odds[each] > noise[at, each] else -1.0
                phases[_WINDOW + at, each] = phase = 0.0 if np.isnan(mark) else mark if mark else drawn
                for power in range(2):
                    before, own = (
                        sums[parent, power, each] * (fading * fading if power else fading),
                        phase * effects[at],
                    )
                    totals[power, parent] += own * (own + 2 * before)
                    sums[parent, power, each] = before + own
            fading = 1.0
        for back in range(_WINDOW):
            for each in range(_DRAWS):
                recent[parent, back, each] = phases[count + back, each]
