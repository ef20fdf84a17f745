"""What several files must agree on, and the order in which they join."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from weald._errors import InputError, a_few
from weald._genotypes.regions import plain_contig
from weald._genotypes.source import Samples
from weald._log import log

_AFTER_NUMBERS = ("X", "Y", "XY", "PAR1", "PAR2", "MT")


def file_order(chrom: str, pos: int, path: str) -> tuple[Any, ...]:
    """A sort key from a file's first variant: 1, 2, 10, X, Y, MT, and then other contigs by name."""
    name = plain_contig(chrom)
    group = 0 if name[:1].isdigit() else 1 + (*_AFTER_NUMBERS, name).index(name)
    return group, _natural(name), pos, _natural(path)


def warn_of_overlap(firsts: Mapping[str, tuple[str, int]]) -> None:
    """A pattern may have caught a merged file along with its pieces, or one cohort in two formats."""
    earliest: dict[tuple[str, int], str] = {}
    for path, (chrom, pos) in firsts.items():
        other = earliest.setdefault((plain_contig(chrom), pos), path)
        if other != path and pos > 0:
            log.warning(
                "%s and %s both start at %s:%d. Variants that are in both count twice; if so, leave one out.",
                *(other, path, chrom, pos),
            )


def _natural(text: str) -> list[Any]:
    return [(len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"0*([0-9]+)", text))]


def check_samples(files: Sequence[tuple[str, Samples]]) -> None:
    """Refuse a file with no samples or with one twice, and files whose samples are not the same."""
    for path, samples in files:
        if not samples.ids:
            raise InputError(f"{path}: it has no samples, and so no genotypes.")
        if repeated := _repeated(samples):
            raise InputError(f"{path}: duplicate sample IDs: {a_few(repeated)}. Give each sample its own ID.")
        _check_same(*files[0], path, samples.ids)
    with_families = [(path, samples) for path, samples in files if _has_families(samples)]
    for path, samples in with_families[1:]:
        if list(samples.families or ()) != list(with_families[0][1].families or ()):
            raise InputError(
                f"{path} and {with_families[0][0]}: the samples differ in their family IDs. "
                "All files must list the same samples in the same order."
            )


def _repeated(samples: Samples) -> list[str]:
    if len(set(samples.ids)) == len(samples.ids):  # as nearly always, and without a pair for each sample
        return []
    people = Counter(zip(samples.families or samples.ids, samples.ids, strict=True))
    return [sample for (_, sample), count in people.items() if count > 1]


def _has_families(samples: Samples) -> bool:
    return any(
        family not in ("0", sample)
        for family, sample in zip(samples.families or (), samples.ids, strict=False)
    )


def _check_same(first_path: str, first: Samples, path: str, ids: Sequence[str]) -> None:
    if list(ids) == list(first.ids):
        return
    ours, theirs = Counter(first.ids), Counter(ids)
    sides = [(name, only) for name, only in ((first_path, ours - theirs), (path, theirs - ours)) if only]
    cause = "; ".join(f"only {name} has {a_few(only)}" for name, only in sides) or "they are in another order"
    raise InputError(
        f"{path} and {first_path}: the samples differ ({cause}). All files must list the same samples in the "
        "same order. To choose and order them, use `bcftools view -S` or `plink2 --keep --indiv-sort`."
    )


def merged_samples(every: Sequence[Samples]) -> Samples:
    """The samples that files share, with family IDs and sexes from a file that has them."""
    named = [samples for samples in every if _has_families(samples)] if len(every) > 1 else []
    families = next((samples.families for samples in [*named, *every] if samples.families), None)
    sexes = next((samples.sexes for samples in every if any(samples.sexes or ())), every[0].sexes)
    return Samples(every[0].ids, families, sexes)
