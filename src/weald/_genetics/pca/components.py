"""Principal components by randomised block Lanczos iteration (Musco and Musco 2015), as one IMRU job.

Each round multiplies a thin block of vectors by the samples' relationship matrix, which is never formed.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from weald._blas import one_blas_thread
from weald._errors import InputError
from weald._files import StrPath
from weald._genetics.linkage import places
from weald._genetics.pca.loadings import Loadings
from weald._genetics.pca.room import choose_room
from weald._genetics.pca.stripes import MIN_MAF, STRIPE, Mapper, StripeRange, add
from weald._genetics.pca.tall import TallMatrix
from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes
from weald._random import draw, stream
from weald.imru import Continue, Done, Engine, Job

PRUNE_R2 = 0.2
MOST_COMPONENTS = 100
MOST_VARIANTS = 200_000
MOST_ROUNDS = 12
_EXTRA_COLUMNS = 6
_TOLERANCE = 1e-3  # of a component's residual, against its eigenvalue
_NOISE = 1e-5  # what single precision can resolve, against the first eigenvalue


@dataclass(frozen=True)
class Components:
    """`scores` [samples, components] has columns of length 1, and `eigenvalues` are on PLINK's scale.

    `explained` is each component's share of the variance of the variants in `loadings`.
    """

    scores: np.ndarray
    eigenvalues: np.ndarray
    explained: np.ndarray
    loadings: Loadings

    def describe(self) -> str:
        count = len(self.eigenvalues)
        return (
            f"{count} principal component{'s' * (count > 1)} of {len(self.loadings.variants):,} common "
            f"variants explain{'s' * (count == 1)} {self.explained.sum():.1%} of their variance."
        )


def random_block(rows: int, columns: int) -> np.ndarray:
    """Uniform numbers around 0. They are always the same, so components depend on no seed."""
    return (draw(stream(0, "components"), np.arange(rows * columns)) / 2.0**64 - 0.5).reshape(rows, columns)


class _Lanczos:
    """`basis` has orthonormal columns, and `images` holds their products with the relationship matrix."""

    def __init__(
        self, samples: int, count: int, scale: int, unit: float, rounds: int, file: IO[bytes] | None
    ) -> None:
        self._samples, self._count, self._scale, self._unit = samples, count, max(scale, 1), unit
        self._basis, self._images = TallMatrix(samples, file), TallMatrix(samples, file)
        self._rounds_left = rounds
        self._eigenvalues: np.ndarray | None = None

    def start(self) -> Continue:
        columns = min(self._samples, self._count + _EXTRA_COLUMNS)
        return self._with(np.linalg.qr(random_block(self._samples, columns))[0])

    def _with(self, block: np.ndarray) -> Continue:
        self._basis.add(block)
        return Continue({"basis": block.astype(np.float32), "last": False})

    def update(self, reduced: dict[str, Any]) -> Continue | Done:
        product = reduced.pop("product") * self._unit
        if self._eigenvalues is not None:
            return Done(self._components(product, self._eigenvalues, reduced))
        if reduced["variants"] < self._count:
            raise InputError(
                f"{self._count} components were asked for, but only {reduced['variants']} variants are "
                f"unlinked and have a minor allele frequency of {MIN_MAF} or more. Lower --pcs."
            )
        self._images.add(product.copy())
        self._rounds_left -= 1
        values, vectors = np.linalg.eigh(
            reduce(np.add, (basis.T @ images for basis, images in self._pairs()))
        )
        values, vectors = values[::-1][: self._count], vectors[:, ::-1][:, : self._count]
        squares = sum(
            ((images @ vectors - basis @ vectors * values) ** 2).sum(axis=0)
            for basis, images in self._pairs()
        )
        settled = (np.sqrt(squares) <= _TOLERANCE * values + _NOISE * values[0]).all()
        if not settled and self._rounds_left and (block := self._next_block(product, values[0])).size:
            return self._with(block)
        return self._last_round(values, np.vstack([basis @ vectors for _, basis in self._basis.stripes()]))

    def _pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for (_, basis), (_, images) in zip(self._basis.stripes(), self._images.stripes(), strict=True):
            yield basis, images

    def _next_block(self, product: np.ndarray, largest: float) -> np.ndarray:
        """The directions in `product` that the basis lacks. It overwrites `product`."""
        for _ in range(2):
            known = reduce(np.add, (basis.T @ product[rows] for rows, basis in self._basis.stripes()))
            for rows, basis in self._basis.stripes():
                product[rows] -= basis @ known
        directions, lengths, _ = np.linalg.svd(product, full_matrices=False)
        return directions[:, lengths > _NOISE * largest / 10]

    def _last_round(self, values: np.ndarray, estimates: np.ndarray) -> Continue:
        rank = np.count_nonzero(values > _NOISE * values[0])
        if rank < self._count:
            raise InputError(
                f"{self._count} components were asked for, but the genotypes vary in only {rank} directions, "
                "as when samples are duplicates. Lower --pcs."
            )
        self._eigenvalues = values
        signs = np.sign(estimates[np.abs(estimates).argmax(axis=0), np.arange(self._count)])
        return Continue({"basis": (estimates * signs).astype(np.float32), "last": True})

    def _components(self, product: np.ndarray, values: np.ndarray, reduced: dict[str, Any]) -> Components:
        """The scores are the last product, so projecting the cohort by its loadings gives them again."""
        variants, means, weights = map(np.concatenate, zip(*reduced["loadings"], strict=True))
        lengths = np.linalg.norm(product, axis=0)
        loadings = Loadings(
            variants, means / self._scale, (weights * self._scale / lengths).astype(np.float32)
        )
        explained = values / (reduced["squares"] * self._unit)
        return Components(product / lengths, values / len(variants), explained, loadings)


def principal_components(
    genotypes: Genotypes,
    count: int,
    engine: Engine,
    *,
    partitions: int | None = None,
    memory: int | None = None,
    r2: float = PRUNE_R2,
    rounds: int = MOST_ROUNDS,
    scratch: StrPath | None = None,
) -> Components:
    """The first `count` components of the common autosomal variants, pruned for linkage above `r2`.

    The engine, `partitions` and `memory` (bytes that one process may use) change no bit of the result.
    What does not fit waits in a temporary file in `scratch`. Too little `memory` even so is refused.
    """
    samples, variants = genotypes.shape
    if count >= samples:
        raise InputError(
            f"{count} components were asked for, but {samples} samples have at most {samples - 1}. "
            "Lower --pcs."
        )
    if not 0 < count <= MOST_COMPONENTS:
        raise InputError(f"--pcs must be from 1 to {MOST_COMPONENTS}, not {count}.")
    place = np.where(autosomal(genotypes), places(genotypes.variants), -1)
    stripes = -(-variants // STRIPE)
    quota = -(-MOST_VARIANTS // stripes)
    parts = min(stripes, partitions or engine.workers)
    parts, resident, spills = choose_room(
        genotypes, count + _EXTRA_COLUMNS, rounds, stripes * quota, parts, engine, memory
    )
    # No sum can exceed the trace, which is at most 2 for each call.
    unit = 2.0 ** ((samples * variants).bit_length() - 60)
    edges = [part * stripes // parts * STRIPE for part in range(parts + 1)]
    shares = [
        StripeRange(genotypes, a, place[a:b], float(r2), quota, resident, unit) for a, b in pairwise(edges)
    ]
    with one_blas_thread(), TemporaryFile(dir=scratch) if spills else nullcontext() as file:
        update = _Lanczos(samples, count, genotypes.scale, unit, rounds, file)
        job = Job(
            name="components",
            partitions=shares,
            load=Mapper,
            reduce=add,
            update=update,
            files=genotypes.files,
        )
        (components,) = engine.run(job)
    return components
