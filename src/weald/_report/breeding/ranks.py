"""The best individuals, how sure their ranks are, and how steady their values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from weald._breeding.reading.plots import ALL, INDEX
from weald._study.breeding.findings import BlupFindings

_GRID, _MOST_COMPARED = 400, 5000
Z90 = 1.645


def best_rows(findings: BlupFindings, count: int) -> np.ndarray:
    return np.argsort(-findings.values.values[:, findings.goal], kind="stable")[:count]


@dataclass(frozen=True)
class Ranks:
    """For the best `rows`: the ends of a 90% interval for the rank, and the chance of the top tenth.

    They take the individuals' errors as independent, which overstates the doubt between close relatives.
    """

    rows: np.ndarray
    ends: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, findings: BlupFindings, count: int) -> Self:
        values, errors = (
            findings.values.values[:, findings.goal],
            findings.values.errors[:, findings.goal] + 1e-30,
        )
        rows, some = best_rows(findings, count), np.s_[:: -(-len(values) // _MOST_COMPARED)]
        grid = np.linspace((values - 3 * errors).min(), (values + 3 * errors).max(), _GRID)
        above = len(values) * ndtr((values[some, None] - grid) / errors[some, None]).mean(axis=0)
        ends = np.interp(values[rows, None] + [Z90, -Z90] * errors[rows, None], grid, above)
        edge = np.interp(-len(values) / 10, -above, grid)
        return cls(
            rows,
            np.rint(np.add(ends, [1, 0.5])).clip(1, len(values)).astype(int),
            ndtr((values[rows] - edge) / errors[rows]),
        )


def steadiness(findings: BlupFindings) -> tuple[int, np.ndarray] | None:
    """One trait's output over all environments, and each individual's standard deviation between them."""
    trait = findings.traits[0] if findings.trait == INDEX else findings.trait
    own = [at for at, (name, place) in enumerate(findings.outputs) if name == trait and place != ALL]
    if len(own) < 2:
        return None
    return list(findings.outputs).index((trait, ALL)), findings.values.values[:, own].std(axis=1, ddof=1)
