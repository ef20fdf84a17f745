"""Time to an event: scores that a regression forest can fit, concordance, and survival curves."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

_STEEPEST = 3.0  # log hazard ratio for one standard deviation of the risk score
_MOST_TIMES = 2000


@dataclass(frozen=True)
class FollowUp:
    """Each sample's time, and whether it ended in the event. The others were censored.

    `labels` are the trait's words for the event and then for a censored time, as far as they occurred.
    """

    times: np.ndarray
    events: np.ndarray
    labels: Sequence[str] = ()

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.times[rows], self.events[rows], self.labels)

    def steps(self, risks: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct times, each sample's place among them, and the hazard at each (Breslow's)."""
        times, place = np.unique(self.times, return_inverse=True)
        at_risk = np.bincount(place, risks)[::-1].cumsum()[::-1]
        return times, place, np.bincount(place, self.events) / at_risk

    def expected(self, risks: np.ndarray) -> np.ndarray:
        """Each sample's expected events by its own time, in a Cox model with these relative `risks`.

        Events at one time are taken to have happened in any order, as Efron does.
        """
        place = np.unique(self.times, return_inverse=True)[1]
        at_risk, count = np.bincount(place, risks)[::-1].cumsum()[::-1], place.max() + 1
        own = np.sort(place[self.events])
        gone = (np.arange(len(own)) - np.searchsorted(own, own)) / np.bincount(own)[own]
        steps = 1 / (at_risk[own] - gone * np.bincount(place, risks * self.events)[own])
        hazard, spared = np.bincount(own, steps, count).cumsum(), np.bincount(own, gone * steps, count)
        return risks * (hazard[place] - self.events * spared[place])

    def scores(self) -> np.ndarray:
        """Log-rank scores: events observed less events expected by that time.

        They are divided by the share of samples with an event, so that a difference between two groups'
        mean scores is about their log hazard ratio.
        """
        _, place, hazards = self.steps()
        return (self.events - hazards.cumsum()[place]) / self.events.mean()

    def kaplan_meier(self) -> tuple[np.ndarray, np.ndarray]:
        times, _, hazards = self.steps()
        return times, np.cumprod(1 - hazards)

    def concordance(self, risk: np.ndarray) -> float | None:
        """Harrell's C: how often, of two samples, the one whose event came first has the higher risk.

        A tie in risk counts a half. A sample that is censored at the time of an event outlived it.
        """
        known = ~np.isnan(risk)
        order = np.lexsort((~self.events[known], self.times[known]))
        times, events = self.times[known][order], self.events[known][order]
        ranks = np.unique(risk[known][order], return_inverse=True)[1]
        # The samples that outlived an event are those from its `first` on.
        places = 2 * np.unique(times, return_inverse=True)[1] + ~events
        first = np.searchsorted(places, places[events], "right")
        pairs = int((len(times) - first).sum())
        return _twice_lower(ranks, first, ranks[events]) / (2 * pairs) if pairs else None


def _twice_lower(ranks: np.ndarray, first: np.ndarray, own: np.ndarray) -> int:
    """Over all i, twice the count of `ranks[first[i]:]` below `own[i]`, plus those equal to it.

    Counted from the end, each such stretch is one aligned block for each bit of its length.
    """
    backwards, lengths, total = ranks[::-1], len(ranks) - first, 0
    for bit in range(len(ranks).bit_length()):
        keys = np.sort((np.arange(len(ranks)) >> bit) * len(ranks) + backwards)
        chosen = (lengths >> bit & 1).astype(bool)
        blocks = (lengths[chosen] >> bit) - 1
        for side in ("left", "right"):
            total += int(
                (np.searchsorted(keys, blocks * len(ranks) + own[chosen], side) - (blocks << bit)).sum()
            )
    return total


@dataclass(frozen=True)
class Baseline:
    """A Cox model on the risk score alone. `hazard` is cumulative at `times`, for a score of 0.

    The last time is the end of follow-up. `labels` are as in `FollowUp`.
    """

    slope: float
    times: np.ndarray
    hazard: np.ndarray
    labels: Sequence[str] = ()

    @classmethod
    def of(cls, follow_up: FollowUp, unseen: np.ndarray) -> Self:
        """From the training samples' `unseen` scores, so that the curves are no surer than the forest is."""
        from scipy.optimize import minimize_scalar  # slow to import, and most runs do without

        scores, (_, place, _) = np.nan_to_num(unseen), follow_up.steps()
        order, events = np.argsort(-place, kind="stable"), follow_up.events
        last = np.searchsorted(-place[order], -place[events], "right") - 1

        def deviance(slope: float) -> float:
            return float(
                (np.logaddexp.accumulate(slope * scores[order])[last] - slope * scores[events]).sum()
            )

        steepest = min(_STEEPEST / scores.std(), 50 / np.abs(scores).max()) if scores.std() else 0
        slope = (
            float(minimize_scalar(deviance, bounds=(0, steepest), method="bounded").x) if steepest else 0.0
        )
        times, _, hazards = follow_up.steps(np.exp(slope * scores))
        kept = np.union1d(np.flatnonzero(hazards), len(times) - 1)
        kept = np.unique(kept[np.linspace(0, len(kept) - 1, min(len(kept), _MOST_TIMES)).round().astype(int)])
        return cls(slope, times[kept].astype(float), hazards.cumsum()[kept], follow_up.labels)

    def survival(self, scores: np.ndarray, times: np.ndarray) -> np.ndarray:
        """[samples, times]: the chance of no event until then."""
        hazard = np.append(0, self.hazard)[np.searchsorted(self.times, times, "right")]
        return np.exp(-np.exp(np.minimum(self.slope * scores, 100))[:, None] * hazard)

    def arrays(self) -> dict[str, np.ndarray]:
        labels = np.frombuffer(json.dumps(list(self.labels)).encode(), np.uint8)
        return {"slope": np.array([self.slope]), "times": self.times, "hazard": self.hazard, "labels": labels}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        slope, times, hazard = (arrays[name].astype(float) for name in ("slope", "times", "hazard"))
        fits = slope.shape == (1,) and times.ndim == 1 and len(times) and times.shape == hazard.shape
        if not (fits and np.isfinite([*slope, *times, *hazard]).all() and (np.diff(times) > 0).all()):
            raise ValueError("its baseline hazard is inconsistent")
        return cls(float(slope[0]), times, hazard, list(map(str, json.loads(arrays["labels"].tobytes()))))
