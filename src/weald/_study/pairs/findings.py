"""A finished study of pairs, as its files and its report need it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weald._mixed.null_model import Heritability
from weald._study.findings import SUMMARY_VERSION, Notes
from weald._study.pairs.tested import Pairs
from weald._tasks import Task
from weald._version import __version__


@dataclass(frozen=True, kw_only=True)
class PairFindings:
    """`variants` has the `chrom` and `pos` of all of them, of which so many were `scanned`.

    `strong` names those that became covariates for their own effects. The rest is as in `Findings`.
    """

    trait: str
    task: Task
    observed: np.ndarray
    variants: pa.Table
    scanned: int
    pairs: Pairs
    strong: Sequence[str]
    has_kinship: bool
    heritability: Heritability | None
    notes: Notes
    locus_limits: tuple[float, float]
    covariates: Sequence[str]
    condition: Sequence[str]
    pcs: int

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"format": SUMMARY_VERSION, "version": __version__, "trait": self.trait}
        found |= {"task": self.task.name, "samples": len(self.observed), "features": len(self.variants)}
        found |= self.task.describe(self.observed)
        value, error = astuple(self.heritability) if self.heritability else (None, None)
        is_significant = self.pairs.is_significant
        found |= {
            "heritability": value,
            "heritability_se": error,
            "variants_scanned": self.scanned,
            "pairs_tested": self.pairs.tested,
            "significant_pairs": int(is_significant.sum()),
            "significant_unlinked_pairs": int((is_significant & ~self.pairs.is_linked).sum()),
            "main_effects": list(self.strong),
        }
        found |= self.notes.details | {"warnings": list(self.notes.warnings)}
        return found | {name: x for name, x in self.notes.settings.items() if name not in found}
