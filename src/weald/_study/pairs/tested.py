"""Pairs that have been tested."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from weald._stats.significance import LEVEL

CELLS = [f"{first}{second}" for first, second in product(range(3), repeat=2)]
"""The ALT alleles at each of the two variants, as the columns' names end."""


@dataclass(frozen=True)
class Pairs:
    """`table` is as in `pairs.tsv`, and `rows` has the numbers of each row's two variants.

    `p_genome` allows for so many `tested` pairs.
    """

    table: pa.Table
    rows: np.ndarray
    tested: int

    @property
    def is_significant(self) -> np.ndarray:
        return self.table["p_genome"].to_numpy() <= LEVEL

    @property
    def tag_a_cause(self) -> np.ndarray:
        """Those that are linked, and would otherwise be significant."""
        return (self.table["linked"].to_numpy() == 1) & (self.table["p"].to_numpy() * self.tested <= LEVEL)

    def summary(self) -> list[dict[str, Any]]:
        return self.table.select(["variant_a", "variant_b", "p", "p_genome", "linked"]).to_pylist()
