"""Covariates that come from the genotypes: principal components, and variants to condition on.

Both are weighted sums of calls, so a model finds them again in new samples from its loadings.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genetics.pca.components import principal_components
from weald._genetics.pca.loadings import Loadings
from weald._genotypes.cohort import Genotypes
from weald._log import log
from weald._runtime.resources import Resources


@dataclass(frozen=True)
class GeneticCovariates:
    """`scores` has a column for each name, the components first.

    `loadings` number the variants of `source`.
    """

    names: Sequence[str]
    scores: np.ndarray
    loadings: Loadings
    source: Genotypes

    @classmethod
    def of(
        cls,
        source: Genotypes,
        pcs: int,
        condition: Sequence[str],
        resources: Resources,
        tested: Genotypes | None = None,
    ) -> Self | None:
        """The variants to `condition` on may be among other, `tested` genotypes. No model can use those."""
        tested = source if tested is None else tested
        parts, rows = [], _rows_named(tested, condition)
        if pcs:
            memory, partitions = resources.spare_memory(), resources.partitions
            found = principal_components(source, pcs, resources.engine, partitions=partitions, memory=memory)
            log.info("%s", found.describe())
            parts.append((found.scores, found.loadings))
        if len(rows):
            calls = tested.select(variants=rows).to_numpy().astype(float)
            means = np.nansum(calls, axis=0) / np.maximum((~np.isnan(calls)).sum(axis=0), 1)
            centred = np.nan_to_num(calls - means)
            if not centred.any(axis=0).all():
                name = condition[int(centred.any(axis=0).argmin())]
                raise InputError(
                    f"--condition {name}: every sample has the same genotype there. Leave it out."
                )
            parts.append((centred, Loadings(rows, means, np.eye(len(rows), dtype=np.float32))))
        if not parts:
            return None
        names = [*(f"PC{number + 1}" for number in range(pcs)), *condition]
        return cls(
            names,
            np.hstack([scores for scores, _ in parts]),
            _side_by_side([each for _, each in parts]),
            source,
        )


def _rows_named(genotypes: Genotypes, names: Sequence[str]) -> np.ndarray:
    if not names:
        return np.empty(0, int)
    which = pc.index_in(genotypes.names, pa.array(names, pa.string())).fill_null(-1).to_numpy()
    rows = np.flatnonzero(which >= 0)
    for name, count in zip(names, np.bincount(which[rows], minlength=len(names)), strict=True):
        if count > 1:
            raise InputError(
                f"--condition {name}: {count} variants have that ID. Give each an ID of its own."
            )
        if not count:
            raise InputError(
                f"--condition {name}: no variant that passed the filters has that ID. "
                f"The IDs are like {a_few(genotypes.names[:3].to_pylist())}."
            )
    return rows[np.argsort(which[rows])]


def _side_by_side(parts: Sequence[Loadings]) -> Loadings:
    variants = np.unique(np.concatenate([part.variants for part in parts]))
    means, blocks = np.zeros(len(variants)), []
    for part in parts:
        rows, block = (
            np.searchsorted(variants, part.variants),
            np.zeros((len(variants), part.weights.shape[1]), np.float32),
        )
        means[rows], block[rows] = part.means, part.weights
        blocks.append(block)
    return Loadings(variants, means, np.hstack(blocks))
