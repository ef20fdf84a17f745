"""Which pairs a user wants tested."""

import numbers
import os
from dataclasses import dataclass

from weald._errors import InputError
from weald._files import StrPath
from weald._inputs.genotypes import require_file


@dataclass(frozen=True, kw_only=True)
class PairPlan:
    """Each field is a flag."""

    prune_r2: float | None = None
    set_by_all: StrPath | None = None

    def __post_init__(self) -> None:
        r2 = self.prune_r2
        if r2 is not None and not (isinstance(r2, numbers.Real) and 0 < r2 < 1):
            raise InputError(f"--prune-r2 is above 0 and below 1, such as 0.8, not {r2!r}.")
        if not isinstance(self.set_by_all, str | os.PathLike | None):
            raise InputError(
                f"--set-by-all is a file of variants' IDs, not a {type(self.set_by_all).__name__}."
            )
        require_file("set_by_all", self.set_by_all)
