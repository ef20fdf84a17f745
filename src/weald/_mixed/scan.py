"""One pass over the variants, for the sums that their tests need.

A variant has a few columns. The first is its ALT count. Each other marks one genotype, beyond its two
commonest, so that together they give every genotype a mean of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from weald._blas import one_blas_thread
from weald._genetics.centring import allele_counts, centred, code_counts, means_of
from weald._genotypes.cohort import Genotypes
from weald._kernels.expanding import expand
from weald._kernels.lookups import sums_by_code
from weald._lapack import solve_lower

_COLLINEAR = 2e-4  # a column with less than this share of its variance left adds nothing


@dataclass(frozen=True)
class Design:
    """How variants become columns. With a genotype of fewer than `fewest` samples, only the first is used."""

    genotypes: Genotypes
    roots: np.ndarray
    fewest: int

    @property
    def width(self) -> int:
        return self.genotypes.ploidy

    def columns(self, variants: np.ndarray) -> np.ndarray:
        """The weighted columns [width, variants, samples]."""
        calls, tables, _ = self.read(variants)
        return self.expanded(calls, tables)

    def expanded(self, calls: np.ndarray, tables: np.ndarray) -> np.ndarray:
        out = np.empty((len(tables), len(calls), len(self.roots)), np.float32)
        for cells, table in zip(out, tables, strict=True):
            expand(calls, table, self.roots, out=cells.reshape(-1))
        return out

    def read(self, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The calls; each code's value in each column [width, variants, codes]; and where the genotypic test
        applies.
        """
        calls = self.genotypes.select(variants=variants).calls(0, len(variants))
        counts, values = code_counts(calls, self.genotypes), allele_counts(self.genotypes)
        genotype = np.minimum(np.rint(values), self.width)[:, None] == np.arange(self.width + 1)
        sizes = counts[:, :-1] @ genotype
        is_testable = ((sizes == 0) | (sizes >= self.fewest)).all(axis=1) | (
            np.count_nonzero(sizes, axis=1) < 3
        )
        marked = genotype.T[np.argsort(-sizes, axis=1, kind="stable")[:, 2:].T] & is_testable[:, None]
        marked &= counts[:, :-1] > 0
        varies = np.count_nonzero(counts[:, :-1], axis=1) > 1
        tables = [centred(worth, means_of(worth, counts)) for worth in (values * varies[:, None], *marked)]
        return calls, np.array(tables), is_testable


@dataclass(frozen=True)
class Scan:
    """What the columns x of one segment's variants are multiplied by. All are float32 but for `factor`.

    With a Cholesky `factor` of the covariance, x is whitened first. Its score is then x'`residual`. Its
    variance has a part a'`inverse` a along the orthonormal `basis`, where a = `basis`'x, and a part in the
    rest of the space. `nulls` are residuals without any effect, which are orthogonal to the basis.
    """

    residual: np.ndarray
    basis: np.ndarray
    inverse: np.ndarray
    nulls: np.ndarray
    factor: np.ndarray | None = None

    def cells(self, design: Design) -> int:
        """How many to take at once: whitening wants many, and expanded dosages should stay in the cache."""
        return 1 << (21 if self.factor is not None else 19 if design.genotypes.scale else 25)


@dataclass
class Sums:
    """`scores` and `floors` are [variants, width]; `along` and `rest` are [variants, width, width].

    A column counts only while more than its floor of variance is left. `null_p` [2, nulls] is each null's
    least p among variants with one test, and among those with two.
    """

    scores: np.ndarray
    along: np.ndarray
    rest: np.ndarray
    floors: np.ndarray
    is_testable: np.ndarray
    null_p: np.ndarray

    @classmethod
    def empty(cls, variants: int, width: int, nulls: int) -> "Sums":
        flat, square = (variants, width), (variants, width, width)
        arrays = [np.zeros(shape, np.float32) for shape in (flat, square, square, flat)]
        return cls(*arrays, np.zeros(variants, bool), np.ones((2, nulls)))  # type: ignore[call-arg]

    def take_in(self, variants: np.ndarray, arrays: Sequence[np.ndarray]) -> None:
        *by_variant, null_p = arrays
        for whole, part in zip(
            (self.scores, self.along, self.rest, self.floors, self.is_testable), by_variant, strict=True
        ):
            whole[variants] = part
        np.minimum(self.null_p, null_p, out=self.null_p)


def pieces_of(variants: np.ndarray, samples: int, cells: int) -> Iterator[np.ndarray]:
    """As many variants at a time as have about so many `cells`, a sample each."""
    step = int(np.clip(cells // samples, 32, 1024))
    return (variants[start : start + step] for start in range(0, len(variants), step))


def scan_pieces(design: Design, work: Sequence[tuple[Scan, np.ndarray]]) -> list[Any]:
    with one_blas_thread():
        return [(variants, _scan(design, scan, variants)) for scan, variants in work]


def _scan(design: Design, scan: Scan, variants: np.ndarray) -> list[np.ndarray]:
    calls, tables, is_testable = design.read(variants)
    width = design.width
    used = width if tables[1:].any() else 1  # inbred lines have only two genotypes
    products = np.zeros((len(variants), width, 1 + scan.basis.shape[1] + scan.nulls.shape[1]))
    rest = np.zeros((len(variants), width, width))
    products[:, :used], rest[:, :used, :used] = _products(design, scan, calls, tables[:used])
    scores, loads, null_scores = np.split(products, [1, 1 + scan.basis.shape[1]], axis=2)
    floors = _COLLINEAR * np.diagonal(rest, axis1=1, axis2=2) + 1e-30
    rest -= loads @ loads.swapaxes(1, 2)
    along = np.tensordot(loads, scan.inverse, 1) @ loads.swapaxes(1, 2)
    null_p = _least_p(*standardised(null_scores, rest, floors), is_testable)
    by_variant = scores[:, :, 0], along, rest, floors
    return [*(array.astype(np.float32) for array in by_variant), is_testable, null_p]


def _products(
    design: Design, scan: Scan, calls: np.ndarray, tables: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's columns times the residual, the basis and the nulls, and times one another."""
    if scan.factor is None and not design.genotypes.scale:
        parts = np.column_stack([design.roots, scan.residual, scan.basis]), scan.nulls
        sums = np.concatenate([sums_by_code(calls, part, design.roots) for part in parts], axis=2)
        values = tables.swapaxes(0, 1).astype(float)
        return values @ sums[:, :, 1:], values @ (sums[:, :, :1] * values.swapaxes(1, 2))
    flat = design.expanded(calls, tables).reshape(-1, len(design.roots))
    if scan.factor is not None:
        flat = solve_lower(scan.factor, flat)
    products = np.column_stack([flat @ part for part in (scan.residual, scan.basis, scan.nulls)])
    columns, products = (
        array.reshape(len(tables), len(calls), -1).swapaxes(0, 1) for array in (flat, products)
    )
    return products, np.vecdot(columns[:, :, None], columns[:, None])


def standardised(
    scores: np.ndarray, variances: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Independent scores of variance 1 [variants, width, traits], each given the columns before it.

    Also the variance that each column then has left, which is 0 where it does not count.
    """
    scores, variances, left = scores.astype(float), variances.astype(float), np.zeros(floors.shape)
    for at in range(scores.shape[1]):
        counts = variances[:, at, at] > floors[:, at]
        left[:, at] = np.where(counts, variances[:, at, at], 0)
        scale = np.divide(1, np.sqrt(left[:, at]), out=np.zeros(len(left)), where=counts)
        scores[:, at] *= scale[:, None]
        shared = variances[:, at + 1 :, at] * scale[:, None]
        scores[:, at + 1 :] -= shared[:, :, None] * scores[:, None, at]
        variances[:, at + 1 :, at + 1 :] -= shared[:, :, None] * shared[:, None]
    return scores, left


def _least_p(scores: np.ndarray, left: np.ndarray, is_testable: np.ndarray) -> np.ndarray:
    least, squares, freedom = np.ones((2, scores.shape[2])), scores**2, np.count_nonzero(left, axis=1)
    has_two = is_testable & (freedom > 1)
    for tests, chosen in enumerate((~has_two, has_two)):
        least[tests] = chdtrc(1, squares[chosen, 0].max(axis=0, initial=0))
    for count in range(2, scores.shape[1] + 1):
        highest = squares[freedom == count].sum(axis=1).max(axis=0, initial=0)
        least[1] = np.minimum(least[1], chdtrc(count, highest))
    return least
