"""The folder `PREFIX.null`: an index, a file for each trait, and the kinship of a small cohort."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from weald._archived_records import RecordFile
from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._frames.text.head import plain_name
from weald._genotypes.chromosomes import MALE, sex_linked, sexes_of
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import Samples
from weald._inputs.same_cohort import CheckVariants, rows_among
from weald._study.saved.traits import FittedTrait, load_trait
from weald._traits.reading import name_parts
from weald._traits.samples import SampleIndex

INDEX = "index"
_SEX_BAR = 3.5  # the z at which a trait differs between the sexes


@dataclass(frozen=True)
class Listed:
    """A trait of the folder. Its `digest` tells this fit from any other."""

    name: str
    digest: str

    @property
    def file(self) -> str:
        return f"{self.digest[:16]}.null"


@dataclass(frozen=True)
class Index:
    """`is_used` marks the `samples` that have any of the `traits`."""

    samples: Samples
    is_used: np.ndarray
    checks: CheckVariants
    traits: Sequence[Listed]


INDEX_FILE = RecordFile("null model", 1, Index, (Samples, CheckVariants, Listed))


@dataclass(frozen=True)
class NullFolder:
    path: Path
    index: Index

    @classmethod
    def open(cls, given: StrPath) -> Self:
        """`given` is the folder, or the prefix of the run that wrote it."""
        path = Path(given if os.path.isfile(Path(given, INDEX)) else f"{os.fspath(given)}.null")
        if not (path / INDEX).is_file():
            cause = "this is not a null model" if os.path.exists(given) else "no such folder"
            raise InputError(f"--null {given}: {cause}. Give the folder PREFIX.null that `weald null` wrote.")
        return cls(path, INDEX_FILE.load(path / INDEX))

    def chosen(self, wanted: str | Sequence[str] | None) -> list[Listed]:
        """The traits that --pheno-name names, or else all."""
        traits = self.index.traits
        by_name = {plain_name(each.name): each for each in traits} | {each.name: each for each in traits}
        names = [wanted] if isinstance(wanted, str) else list(wanted or ())
        names = names if set(map(plain_name, names)) <= set(by_name) else name_parts(names)
        if unknown := [name for name in names if name not in by_name and plain_name(name) not in by_name]:
            raise InputError(
                f"--pheno-name: {self.path} has no trait {a_few(unknown)}. It has "
                f"{a_few(each.name for each in traits)}."
            )
        return list(dict.fromkeys(by_name.get(name) or by_name[plain_name(name)] for name in names) or traits)

    def has(self, samples: Samples) -> np.ndarray:
        """Mark the samples that are its own."""
        return np.isin(np.arange(len(samples.ids)), rows_among(self.index.samples, samples))

    def rows_in(self, genotypes: Genotypes) -> np.ndarray:
        """Each of its samples' rows in the genotypes. One that has no trait may be absent, and is then -1."""
        samples, is_used = self.index.samples, self.index.is_used
        rows = rows_among(samples, genotypes.samples)
        if len(absent := np.flatnonzero(is_used & (rows < 0))):
            keys = [
                (samples.families[at] if samples.families else None, samples.ids[at])
                for at in absent.tolist()
            ]
            hint = SampleIndex(genotypes.samples).near_misses(keys, set(rows.tolist()))
            raise InputError(
                f"--null {self.path}: the genotypes lack {len(absent):,} of its {is_used.sum():,} samples, "
                "such as "
                f"{a_few(name for _, name in keys)}. Theirs are {a_few(genotypes.samples.ids)}. "
                + (hint or "Run `weald null` with --keep and a list of the samples that both have.")
            )
        self.index.checks.check(genotypes, rows, f"--null {self.path}")
        return rows

    def load(self, listed: Listed) -> FittedTrait:
        return load_trait(self.path / listed.file, len(self.index.samples.ids))


def require_sex_fitted(trait: FittedTrait, genotypes: Genotypes) -> None:
    """Otherwise every variant on a sex chromosome would follow the trait. The samples are the trait's."""
    if not sex_linked(genotypes).any():
        return
    for each in (each for each in trait.null.traits if each.sampled.serves(True)):
        fit = each.fit
        sex = fit.projection((sexes_of(genotypes) == MALE) * fit.projection.sqrt_weights)
        if sex @ sex > 1 and abs(sex @ fit.residuals) > _SEX_BAR * np.linalg.norm(sex * fit.residuals):
            raise InputError(
                f"{trait.described.trait!r} differs between the sexes, which its null model did not know, "
                "and some "
                "variants are on a sex chromosome. Run `weald null` with sex as a covariate, or choose the "
                "autosomes with --region."
            )
