"""How a user wants variants tested and gathered."""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from weald._errors import InputError
from weald._files import StrPath
from weald._genetics.kinship.files import KinshipFile, is_named_as_matrix
from weald._genetics.loci import R2, WINDOW
from weald._genotypes.formats.finding import is_genotype_file
from weald._inputs.cohort import Cohort
from weald._inputs.notes import Notes
from weald._stats.normalizing import quantile_normalized


@dataclass(frozen=True, kw_only=True)
class TestPlan:
    """Each field is a flag."""

    kinship: StrPath = "auto"
    condition: Sequence[str] = ()
    quantile_normalize: bool = False
    coverage: float = 0.95
    locus_kb: float = WINDOW // 1000
    locus_r2: float = R2
    genes: StrPath | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kinship, str | os.PathLike):
            raise InputError(f"--kinship is auto, none or a file, not a {type(self.kinship).__name__}.")
        if not (isinstance(self.locus_kb, numbers.Real) and 0 <= self.locus_kb <= 2e9):
            raise InputError(f"--locus-kb is a distance in kilobases, from 0 up, not {self.locus_kb!r}.")
        if not (isinstance(self.locus_r2, numbers.Real) and 0 <= self.locus_r2 <= 1):
            raise InputError(f"--locus-r2 is from 0 to 1, not {self.locus_r2!r}.")
        if not (isinstance(self.coverage, numbers.Real) and 0 < self.coverage < 1):
            raise InputError(
                f"--coverage is a probability between 0 and 1, such as 0.95, not {self.coverage!r}."
            )
        names = [self.condition] if isinstance(self.condition, str) else self.condition
        object.__setattr__(
            self, "condition", tuple(dict.fromkeys(n for name in names for n in name.split(",") if n))
        )
        _ = self.kinship_file  # so that a mistyped name is found before the genotypes are parsed

    def applied_to(self, cohort: Cohort, notes: Notes) -> Cohort:
        """With the variants to condition on, and the trait as it is to be tested."""
        cohort = replace(cohort, condition=self.condition)
        if not self.quantile_normalize:
            return cohort
        if cohort.task.name != "regression":
            raise InputError(
                f"--quantile-normalize is for a measurement, and {cohort.trait!r} has "
                f"{'classes. See --task' if cohort.task.classes else 'events. Leave it out'}."
            )
        notes.add_method("The trait was quantile-normalized, so its unit is the standard deviation.")
        return replace(cohort, values=quantile_normalized(cohort.values), is_normalized=True)

    @property
    def is_unrelated(self) -> bool:
        return str(self.kinship).lower() == "none"

    @property
    def is_auto(self) -> bool:
        """Whether it is taken from genotypes: the tested ones, or the `kinship_genotypes`."""
        return str(self.kinship).lower() == "auto" or self.kinship_genotypes is not None

    @cached_property
    def kinship_genotypes(self) -> StrPath | None:
        if str(self.kinship).lower() in ("auto", "none") or is_named_as_matrix(self.kinship):
            return None
        return self.kinship if is_genotype_file(self.kinship) else None

    @cached_property
    def kinship_file(self) -> KinshipFile | None:
        return None if self.is_auto or self.is_unrelated else KinshipFile.open(self.kinship)

    @property
    def window(self) -> int:
        return round(1000 * self.locus_kb)
