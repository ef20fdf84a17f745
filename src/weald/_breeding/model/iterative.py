"""P for a large trial or pedigree: by conjugate gradients, with traces from simulated records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from weald._breeding.model.blocks import indicators
from weald._breeding.model.cell_means import CellMeans
from weald._breeding.model.exact import inverted
from weald._breeding.model.records import Layout, mixed, related
from weald._breeding.relationships import Relationship, signs
from weald._errors import RunError
from weald._random import draw, stream

_MOST_STEPS = 2000
_EIGENVECTORS, _UNKNOWNS, _CELLS = 256, 2400, 1 << 23  # bounds on the preconditioner
_PROBES, _PROBE_WORK = (3, 64), 1e9


def root(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T


@dataclass(frozen=True)
class Noise:
    """What it takes to simulate records at any covariances. `additive` is everyone's, and covaries by K."""

    additive: np.ndarray
    own: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, layout: Layout, relationship: Relationship, key: np.ndarray, count: int) -> Self:
        additive = relationship.drawn(draw(key, 0), layout.count * count).reshape(-1, layout.count, count)
        own = signs(draw(key, 1), len(layout.rows) * layout.is_replicated, layout.count, count)
        return cls(additive, own, signs(draw(key, 2), len(layout.y), count))

    def records(self, layout: Layout, covariances: np.ndarray) -> np.ndarray:
        grid = mixed(root(covariances[0]), self.additive[layout.rows])
        if layout.is_replicated:
            grid += mixed(root(covariances[1]), self.own)
        factor = layout.errors.each(np.linalg.cholesky, layout.error_matrix(covariances[-1]))
        return layout.from_grid(grid) + factor @ self.errors


class _Preconditioner:
    """V^-1, as if K were its leading eigenvectors plus a multiple of the identity."""

    def __init__(self, layout: Layout, leading: np.ndarray, rest: float, covariances: np.ndarray) -> None:
        self.covariances, self._leading, self._root = covariances, leading, root(covariances[0])
        self._means = means = CellMeans(layout)
        means.update(covariances)
        self._own = means.individuals.each(np.linalg.inv, means.own + means.within(rest * covariances[0]))
        count, rank, pairs = layout.count, leading.shape[1], means.individuals
        self._cells = indicators(layout.cell_row * count + layout.cell_column, len(leading) * count)
        blocks, columns = np.zeros((len(leading), count, count)), layout.cell_column
        blocks[layout.cell_row[pairs.first], columns[pairs.first], columns[pairs.second]] = self._own.data
        blocks, inner = self._root @ blocks @ self._root, np.zeros((rank, count, rank, count))
        for a, b in zip(*np.tril_indices(count), strict=True):
            inner[:, a, :, b] = inner[:, b, :, a] = leading.T @ (blocks[:, a, b, None] * leading)
        self._inner = inverted(inner.reshape(rank * count, -1) + np.eye(rank * count))

    def serves(self, covariances: np.ndarray) -> bool:
        floor = 0.05 * np.eye(covariances.shape[1])
        pairs = zip(covariances + floor, self.covariances + floor, strict=True)
        return all(np.abs(np.log(eigh(*pair, eigvals_only=True))).max() < 0.7 for pair in pairs)

    def _by_means(self, means: np.ndarray) -> np.ndarray:
        solved, (rows, rank), count = self._own @ means, self._leading.shape, means.shape[1]
        sums = mixed(
            self._root,
            (self._leading.T @ (self._cells.T @ solved).reshape(rows, -1)).reshape(rank, -1, count),
        )
        effects = mixed(self._root, (self._inner @ sums.reshape(-1, count)).reshape(sums.shape))
        solved -= self._own @ (self._cells @ (self._leading @ effects.reshape(rank, -1)).reshape(-1, count))
        return solved

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return self._means.solve(self._by_means, vectors)


class Iterative:
    """As the solvers of `exact.py`. With s simulations, the estimates' variance is larger by 1 / s."""

    def __init__(self, layout: Layout, relationship: Relationship) -> None:
        self._layout, self._relationship = layout, relationship
        self.work = layout.count * relationship.work + 500 * len(layout.y)
        """Of one step for one vector."""
        self._preconditioner: _Preconditioner | None = None
        self._last: dict[str, np.ndarray] = {}

    def times(self, columns: np.ndarray) -> np.ndarray:
        found, rows = self._relationship.from_some(self._layout.rows, columns), self._layout.rows
        return found if len(rows) == len(found) else found[rows]

    @cached_property
    def _leading(self) -> tuple[np.ndarray, float]:
        """Eigenvectors times the roots of their values, and the mean of the other values."""
        rows = self._layout.rows
        rank = max(
            min(_EIGENVECTORS, _UNKNOWNS // self._layout.count, _CELLS // len(rows), len(rows) // 2), 1
        )
        product = self.times(signs(stream(0, "eigenvectors"), len(rows), rank))
        for _ in range(3):
            product = self.times(basis := np.linalg.qr(product)[0])
        values, turn = np.linalg.eigh(basis.T @ product)
        rest = max(self._relationship.diagonal[rows].sum() - values.sum(), 0) / (len(rows) - rank)
        return basis @ turn * np.sqrt((values - rest).clip(0)), rest

    @cached_property
    def _probes(self) -> Noise:
        count = int(np.clip(_PROBE_WORK // self.work, *_PROBES))
        return Noise.of(self._layout, self._relationship, stream(0, "traces"), count)

    def update(self, covariances: np.ndarray) -> None:
        self._covariances, self._errors = covariances, self._layout.error_matrix(covariances[-1])
        if self._preconditioner is None or not self._preconditioner.serves(covariances):
            self._preconditioner = _Preconditioner(self._layout, *self._leading, covariances)

    def _covary(self, vectors: np.ndarray) -> np.ndarray:
        layout, grid = self._layout, self._layout.to_grid(vectors)
        found = mixed(self._covariances[0], related(self.times, grid))
        if layout.is_replicated:
            found += mixed(self._covariances[1], grid)
        return layout.without_fixed(layout.from_grid(found) + self._errors @ vectors)

    def project(self, vectors: np.ndarray, tolerance: float = 1e-4, like: str = "") -> np.ndarray:
        """It starts from the last solution for vectors `like` these."""
        assert self._preconditioner is not None
        left, found = self._layout.without_fixed(vectors), self._last.get(like, np.zeros_like(vectors))
        wanted = tolerance**2 * np.einsum("ij,ij->j", left, left)
        if like in self._last:
            left -= self._covary(found)
        direction, before = np.zeros_like(left), np.ones(left.shape[1])
        for _ in range(_MOST_STEPS):
            if not (is_open := np.einsum("ij,ij->j", left, left) > wanted).any():
                self._last |= {like: found} if like else {}
                return found
            guess = self._layout.without_fixed(self._preconditioner(left))
            now = np.where(is_open, np.einsum("ij,ij->j", left, guess), 1)
            direction = guess + now / before * is_open * direction
            product, before = self._covary(direction), now
            steps = is_open * now / np.where(is_open, np.einsum("ij,ij->j", direction, product), 1)
            found = found + steps * direction
            left -= steps * product
        raise RunError("The equations did not converge. Leave out a trait that nearly repeats another.")

    def traces(self) -> np.ndarray:
        solved = self.project(self._probes.records(self._layout, self._covariances), like="probes")
        return self._layout.squares(solved, self.times) / solved.shape[1]
