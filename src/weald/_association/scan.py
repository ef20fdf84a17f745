"""One pass over the variants, which tests them for every trait of a null model."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from weald._association.scores import SegmentScorer
from weald._association.tests import TESTS, Tester
from weald._blas import one_blas_thread
from weald._genotypes.chromosomes import sex_linked
from weald._genotypes.cohort import Genotypes
from weald._linalg.centring import engine_for
from weald._linalg.coding import Coding
from weald._linalg.operator import stripes_of
from weald._mixed.null_model import NullModel, TraitNull
from weald._mixed.relatedness import Relatedness
from weald._mixed.segments import Segments
from weald._mixed.solvers import has_factor
from weald._random import draw, permutation, stream
from weald._runtime.progress import Steps
from weald._runtime.resources import Resources
from weald.imru import ThreadsEngine
from weald.imru._once import once

Piece = tuple[int, bool, np.ndarray]
"""A segment, whether it is on a sex chromosome, and some of its variants."""


@dataclass(frozen=True)
class Shuffling:
    """So many traits without any effect are tested beside each real one."""

    permutations: int = 0
    seed: int = 1

    def nulls(self, samples: int, number: int) -> np.ndarray:
        values, key = (
            ndtri((np.arange(samples) + 0.5) / samples),
            stream(self.seed + (number << 32), "null traits"),
        )
        orders = [permutation(draw(key, at), samples) for at in range(self.permutations)]
        return (values / values.std())[np.array(orders, int).reshape(-1, samples)]


@dataclass(frozen=True)
class Scanned:
    """`rows` has the type `TESTS`.

    `null_p` [2, nulls] is as `Tester.test` gives it, over all the variants.
    """

    rows: np.ndarray
    null_p: np.ndarray


def _pieces(genotypes: Genotypes, segments: Segments) -> list[Piece]:
    groups = segments.grouped(genotypes.variants, sex_linked(genotypes))
    return [(segment, is_sex, some) for segment, is_sex, own in groups for some in stripes_of(own, genotypes)]


def scan(null: NullModel, genotypes: Genotypes, shuffling: Shuffling, resources: Resources) -> list[Scanned]:
    """A trait's rows for the variants that it does not serve are 0."""
    pieces = _pieces(genotypes, null.segments)
    found = [
        Scanned(np.zeros(genotypes.shape[1], TESTS), np.ones((2, shuffling.permutations)))
        for _ in null.traits
    ]
    alone = [at for at, own in enumerate(null.traits) if has_factor(own.solver)]
    together = [at for at in range(len(found)) if at not in alone]
    for numbers in filter(None, [together, *([at] for at in alone)]):
        engine = (
            engine_for(genotypes, resources.engine)
            if numbers is together
            else ThreadsEngine(resources.threads)
        )
        count = min(len(pieces), engine.workers * (1 if engine.remote else 4))
        parts = [pieces[len(pieces) * at // count : len(pieces) * (at + 1) // count] for at in range(count)]
        scanner = _Scanner(
            {at: null.traits[at] for at in numbers}, null.segments, genotypes, shuffling, resources.threads
        )
        with resources.progress("Testing variants") as report:
            scanner.steps = Steps(report, len(pieces))
            results = once(engine, "test variants", parts, scanner, operator.add, genotypes.files)
        for at, variants, rows, null_p in results:
            found[at].rows[variants] = rows
            np.minimum(found[at].null_p, null_p, out=found[at].null_p)
        del results  # before the next traits' take their room
    return found


class _Scanner:
    """Tests pieces. Threads that work on one segment share its scorer."""

    def __init__(
        self,
        traits: dict[int, TraitNull],
        segments: Segments,
        genotypes: Genotypes,
        shuffling: Shuffling,
        threads: int,
    ) -> None:
        self._traits, self._genotypes, self._shuffling, self._threads = traits, genotypes, shuffling, threads
        self._testers = {at: Tester(trait) for at, trait in traits.items()}
        self._relatedness = {at: Relatedness(trait, segments) for at, trait in traits.items()}
        self._scorers: dict[tuple[int, bool], list[Any]] = {}
        self.steps = Steps()

    def __call__(self, pieces: Sequence[Piece]) -> list[Any]:
        with one_blas_thread():
            return [result for piece in self.steps.each(pieces) for result in self._test(*piece)]

    def _test(self, segment: int, is_sex: bool, variants: np.ndarray) -> list[Any]:
        numbers = [at for at, trait in self._traits.items() if trait.sampled.serves(is_sex)]
        if not numbers:
            return []
        scorer, results = self._scorer(segment, is_sex, numbers), []
        calls, coding = (
            self._genotypes.select(variants=variants).calls(0, len(variants)),
            Coding.of(self._genotypes),
        )
        for at, own, scores in zip(numbers, scorer.scorers, scorer.scores(calls, coding), strict=True):
            columns = partial(_columns, coding, calls, len(self._genotypes), self._traits[at].sampled.rows)
            results.append((at, variants, *self._testers[at].test(scores, own.rss, columns)))
        return results

    def _scorer(self, segment: int, is_sex: bool, numbers: list[int]) -> SegmentScorer:
        entry = self._scorers.setdefault((segment, is_sex), [threading.Lock(), None])
        for key in list(self._scorers)[: -self._threads]:
            self._scorers.pop(key, None)
        with entry[0]:
            if entry[1] is None:
                traits = [self._traits[at] for at in numbers]
                nulls = [self._shuffling.nulls(len(own.fit.y), own.sampled.number) for own in traits]
                relatedness = [self._relatedness[at] for at in numbers]
                entry[1] = SegmentScorer(traits, segment, len(self._genotypes), nulls, relatedness)
        return entry[1]


def _columns(
    coding: Coding, calls: np.ndarray, samples: int, rows: np.ndarray, some: np.ndarray
) -> np.ndarray:
    return coding.columns(calls[some], samples, rows)
