"""The samples that a model is fitted on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from weald._forest.spec import Features
from weald._genetics.linkage import places
from weald._genotypes.chromosomes import autosomal
from weald._genotypes.cohort import Genotypes
from weald._inputs.interaction import Modifier
from weald._runtime.checkpoint import fingerprint
from weald._stats.survival import FollowUp
from weald._tables.bins import BinnedTable
from weald._tasks import Task


@dataclass(frozen=True)
class Background:
    """The genotypes that show kinship and ancestry, with or without a trait. The cohort is their `rows`."""

    genotypes: Genotypes
    rows: np.ndarray
    is_other_file: bool = False


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """Every part has the samples in the same order. `families` are numbers from 0.

    `condition` names the variants that count as covariates. With `follow_up`, the `values` are its scores.
    `cv_groups`, also numbers from 0, are kept whole by cross-validation. Variants are tested for interaction
    with the `modifier`.
    """

    trait: str
    task: Task
    values: np.ndarray
    genotypes: Genotypes | None = None
    table: BinnedTable | None = None
    covariates: pa.Table | None = None
    families: np.ndarray | None = None
    weights: np.ndarray | None = None
    background: Background | None = None
    condition: Sequence[str] = ()
    follow_up: FollowUp | None = None
    cv_groups: np.ndarray | None = None
    is_normalized: bool = False
    modifier: Modifier | None = None

    def select(self, rows: np.ndarray) -> Self:
        """Some samples, to fit on. A covariate that is constant among them is dropped."""
        follow_up = None if self.follow_up is None else self.follow_up[rows]
        covariates = None if self.covariates is None else self.covariates.take(rows)
        if covariates is not None:
            varying = [name for name in covariates.column_names if len(covariates[name].unique()) > 1]
            covariates = covariates.select(varying) if varying else None
        return replace(
            self,
            values=self.values[rows] if follow_up is None else follow_up.scores(),
            genotypes=None if self.genotypes is None else self.genotypes[rows],
            table=self.table and replace(self.table, codes=self.table.codes.take(rows, axis=1)),
            covariates=covariates,
            families=None
            if self.families is None
            else np.unique(self.families[rows], return_inverse=True)[1],
            weights=None if self.weights is None else self.weights[rows],
            background=self.background and replace(self.background, rows=self.background.rows[rows]),
            follow_up=follow_up,
            cv_groups=None,
        )

    @cached_property
    def whole_genome(self) -> Genotypes:
        """The cohort's own samples, at the variants of the background."""
        assert self.genotypes is not None
        if self.background is None or (
            self.background.genotypes.shape[1] == self.genotypes.shape[1] and not self.has_other_genotypes
        ):
            return self.genotypes
        return self.background.genotypes[self.background.rows]

    @property
    def has_other_genotypes(self) -> bool:
        """Whether the background is from another file."""
        return self.background is not None and self.background.is_other_file

    def features(self) -> Features:
        if self.table is None:
            return Features(self.genotypes)
        if self.genotypes is None:
            return self.table.bins.features(self.table.codes)
        return Features(self.genotypes, self.table.bins.columns(self.table.codes))

    def fingerprints(self, pcs: int) -> dict[str, str | None]:
        """Hashes of all the data that decides the trees. Components depend on where the variants lie."""
        weights = {"the weights": None if self.weights is None else fingerprint(self.weights)}
        if (genotypes := self.genotypes) is None:
            assert self.table is not None
            table = fingerprint(self.table.codes, self.table.bins.columns(self.table.codes).categorical)
            return {"the table": table, "the label": fingerprint(self.values)} | weights
        covariates = None if self.covariates is None else repr(self.covariates.to_pydict()).encode()
        if self.condition:
            covariates = repr((covariates, self.condition)).encode()
        whole = self.whole_genome
        return weights | {
            "the rest of the genome": whole.stats().fingerprint if pcs and whole is not genotypes else None,
            "the genotypes": genotypes.stats().fingerprint,
            "the trait": f"{self.task.classes} {fingerprint(self.values)}",
            "the covariates": None if covariates is None else hashlib.sha256(covariates).hexdigest(),
            "the families": None if self.families is None else fingerprint(self.families),
            "the variants' places": fingerprint(places(genotypes.variants), autosomal(genotypes))
            if pcs
            else None,
        }
