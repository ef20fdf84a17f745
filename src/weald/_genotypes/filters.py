"""PLINK 2's sample and variant filters, in PLINK 2's order."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genotypes.chromosomes import chromosomes_of, lying_on
from weald._genotypes.cohort import Genotypes
from weald._genotypes.contig_names import Kind
from weald._genotypes.equilibrium import equilibrium_p
from weald._genotypes.formats.quality import KEYS
from weald._genotypes.statistics import missing_by_sample
from weald._log import log
from weald.imru import Engine

# A rate that equals its threshold but for rounding passes.
_SLACK = 2.0**-44


@dataclass(frozen=True, kw_only=True)
class Filters:
    """`keep` and `remove` are masks over the samples, and `extract` and `exclude` hold variant names."""

    keep: np.ndarray | None = None
    remove: np.ndarray | None = None
    extract: Collection[str] | None = None
    exclude: Collection[str] | None = None
    mind: float | None = None
    geno: float | None = None
    maf: float | None = None
    mac: float | None = None
    hwe: float | None = None
    min_info: float | None = None


@dataclass(frozen=True)
class Removal:
    """What one filter did. `what` is "samples" or "variants"."""

    flag: str
    what: str
    removed: int
    left: int

    def __str__(self) -> str:
        return f"{self.flag} removed {self.removed:,} of {self.removed + self.left:,} {self.what}."


def apply_filters(
    genotypes: Genotypes, filters: Filters, engine: Engine | None = None
) -> tuple[Genotypes, np.ndarray, list[Removal]]:
    """Filter by `min_info` and the lists, by `mind`, and then by the rest among the samples left.

    Give what is left, the numbers of its samples, and what each filter did.
    """
    variants, samples = _Sieve("variants", genotypes.shape[1]), _Sieve("samples", genotypes.shape[0])
    if filters.min_info is not None:
        variants.at_least("--min-info", filters.min_info, _quality(genotypes, filters.min_info))
    if filters.extract is not None:
        listed, there = a_few(filters.extract, 3) or "nothing", a_few(genotypes.names[:4].to_pylist(), 3)
        hint = f"It lists {listed}, and the variants are {there}."
        variants.keep("--extract", _named(genotypes, filters.extract), hint)
    if filters.exclude is not None:
        variants.keep("--exclude", ~_named(genotypes, filters.exclude))
    if filters.keep is not None:
        samples.keep("--keep", filters.keep)
    if filters.remove is not None:
        samples.keep("--remove", ~filters.remove)
    if filters.mind is not None:
        view = genotypes.select(samples=samples.left, variants=variants.left)
        rate = samples.spread(_missing_rate_of_samples(view, engine))
        samples.at_most("--mind", filters.mind, rate)
    view = genotypes.select(samples=samples.left, variants=variants.left)
    if {filters.geno, filters.hwe, filters.maf, filters.mac} != {None}:
        stats, counted = view.stats(engine), variants.left.copy()
        rate = variants.spread(_missing_rate_of_variants(view, engine))
        maf, mac = variants.spread(stats.maf), variants.spread(stats.minor_count)
        variants.at_most("--geno", filters.geno, rate)
        if filters.hwe is not None:
            p = np.ones(len(counted))
            p[counted] = _equilibrium_p(view, engine)
            hint = "Inbred lines and haploids are never in equilibrium: for them, leave it out."
            variants.keep(f"--hwe {filters.hwe:g}", p >= filters.hwe, hint)
        variants.at_least("--maf", filters.maf, maf)
        variants.at_least("--mac", filters.mac, mac)
        view = view.select(variants=variants.left[counted])
    return view, np.flatnonzero(samples.left), samples.removals + variants.removals


def _without_y(genotypes: Genotypes) -> tuple[np.ndarray, np.ndarray]:
    """The samples that have no Y or W, and the variants that lie there. Such a call is not missing."""
    decided = chromosomes_of(genotypes)
    return decided.sexes == decided.diploid_sex, lying_on(genotypes, Kind.Y)


def _missing_rate_of_samples(genotypes: Genotypes, engine: Engine | None) -> np.ndarray:
    missing, (lacking, on_y) = missing_by_sample(genotypes, engine), _without_y(genotypes)
    if lacking.any() and on_y.any():
        missing[lacking] -= missing_by_sample(genotypes.select(samples=lacking, variants=on_y), engine)
    return missing / np.maximum(len(on_y) - lacking * on_y.sum(), 1)


def _missing_rate_of_variants(genotypes: Genotypes, engine: Engine | None) -> np.ndarray:
    rate, (lacking, on_y) = genotypes.stats(engine).missing / len(genotypes), _without_y(genotypes)
    if on_y.any() and not lacking.all():
        own = genotypes.select(samples=~lacking, variants=on_y)
        rate[on_y] = own.stats(engine).missing / len(own)
    return rate


def _quality(genotypes: Genotypes, limit: float) -> np.ndarray:
    """A variant without a value was most likely typed and not imputed, so it passes."""
    quality = genotypes.quality()
    if quality is None or np.isnan(quality).all():
        raise InputError(
            f"--min-info: the genotypes give no quality of imputation. It is read from the INFO key "
            f"{', '.join(KEYS[:-1])} or {KEYS[-1]} of a VCF, BCF or .pvar whose header declares it, and from "
            "a store that this release made of one. Otherwise list the good variants for --extract."
        )
    if lacking := int(np.isnan(quality).sum()):
        log.info("--min-info: %s variants have no quality of imputation, and are kept.", f"{lacking:,}")
    return np.where(np.isnan(quality) | (quality == np.float32(limit)), limit, quality.astype(float))


def _equilibrium_p(genotypes: Genotypes, engine: Engine | None) -> np.ndarray:
    p = equilibrium_p(genotypes, engine)
    if untested := int(np.isnan(p).sum()):
        log.info(
            "--hwe: %s variants on sex chromosomes or MT cannot be tested, and are kept.", f"{untested:,}"
        )
    return np.nan_to_num(p, nan=1.0)


class _Sieve:
    """The samples, or the variants, that have passed every filter so far."""

    def __init__(self, what: str, count: int) -> None:
        self._what = what
        self.left = np.ones(count, bool)
        self.removals: list[Removal] = []

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each that is left to a value for each of all."""
        out = np.zeros(len(self.left))
        out[self.left] = values
        return out

    def keep(self, flag: str, passing: np.ndarray, hint: str = "Loosen it, or leave it out.") -> None:
        before = int(self.left.sum())
        self.left = self.left & passing
        after = int(self.left.sum())
        if not after:
            earlier = "".join(f" Before it, {removal}" for removal in self.removals[-1:])
            raise InputError(f"No {self._what} left: {flag} removed all {before:,}. {hint}{earlier}")
        self.removals.append(Removal(flag, self._what, before - after, after))

    def at_most(self, flag: str, limit: float | None, values: np.ndarray) -> None:
        if limit is not None:
            hint = f"The lowest missing rate among them is {values[self.left].min():.3g}."
            self.keep(f"{flag} {limit:g}", values <= limit * (1 + _SLACK), hint)

    def at_least(self, flag: str, limit: float | None, values: np.ndarray) -> None:
        if limit is not None:
            hint = f"The highest among them is {values[self.left].max():g}."
            self.keep(f"{flag} {limit:g}", values >= limit * (1 - _SLACK), hint)


def _named(genotypes: Genotypes, names: Collection[str]) -> np.ndarray:
    return pc.is_in(genotypes.names, pa.array(list(names), pa.string())).to_numpy()
