"""A finished study of pairs, as its files and its report need it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import pyarrow as pa

from weald._mixed.fitting import Heritability
from weald._study.findings import Studied
from weald._study.pairs.tested import Pairs


@dataclass(frozen=True, kw_only=True)
class PairFindings(Studied):
    """`variants` has the `chrom` and `pos` of all of them, of which so many were `scanned`.

    `strong` names those that became covariates for their own effects.
    """

    variants: pa.Table
    scanned: int
    pairs: Pairs
    strong: Sequence[str]
    has_kinship: bool
    heritability: Heritability | None

    def _figures(self) -> dict[str, Any]:
        value, error = astuple(self.heritability) if self.heritability else (None, None)
        is_significant = self.pairs.is_significant
        return {
            "features": len(self.variants),
            **self.task.describe(self.observed),
            "heritability": value,
            "heritability_se": error,
            "variants_scanned": self.scanned,
            "pairs_tested": self.pairs.tested,
            "significant_pairs": int(is_significant.sum()),
            "significant_unlinked_pairs": int(is_significant.sum()),
            "main_effects": list(self.strong),
        }
