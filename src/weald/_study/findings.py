"""A finished study, as the report needs it. A part that does not apply is left at its default."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What was found, and how.

    `ranking` has one row a feature, in any order: `variant chrom pos ref alt maf importance` for
    genotypes or `feature importance` for a table, then `p` and `q` where computed. `loci` is the loci
    file's table, best first: `variant chrom pos start end importance`, then any of `variants` (a
    count), `p`, `q`, `p_genome` and `genes` (text).

    `observed` holds each sample's class number (an index into `labels`) or measurement. `out_of_bag`
    has one row a sample: the class probabilities, or one column of predictions; NaN where the sample
    was in every bag. `curve` pairs a number of trees with the out-of-bag error of that many.
    """

    trait: str
    labels: Sequence[str] | None
    observed: np.ndarray
    out_of_bag: np.ndarray
    ranking: pa.Table
    curve: Sequence[tuple[int, float]] = ()
    loci: pa.Table | None = None

    trees: int
    mtry: int
    max_depth: int = 0
    min_node_size: int = 1
    criterion: str = "gini"
    seed: int = 1
    importance: str = "impurity"
    permutations: int = 0
    digest: str = ""
    command: str = ""
    """The shell command that repeats the run."""

    covariates: Sequence[str] = ()
    """The names of the covariates adjusted for, without the components."""
    pcs: int = 0
    """How many principal components were adjusted for."""
    components: np.ndarray | None = None
    """The samples' first principal components, one row a sample, whether adjusted for or not."""

    filtered: Sequence[tuple[int, str]] = ()
    """Counts of what was dropped or changed, each with a phrase that reads well after the number."""
    warnings: Sequence[str] = ()
    """Whole sentences, each with its remedy."""
    methods: Sequence[str] = ()
    """Further sentences for the methods paragraph: balancing, families, chrX, why `p` is absent."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """File names by their role, such as "Genotypes" and "Trait"."""
