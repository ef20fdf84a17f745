"""What several files must agree on, and the order in which they join."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._genotypes.regions import contigs_of, plain_contig
from weald._genotypes.source import UNKNOWN_ALLELE, Samples

_AFTER_NUMBERS = ("X", "Y", "XY", "PAR1", "PAR2", "MT")


def file_order(chrom: str, pos: int, path: str) -> tuple[Any, ...]:
    """A sort key from a file's first variant: 1, 2, 10, X, Y, MT, and then other contigs by name."""
    name = plain_contig(chrom)
    group = 0 if name[:1].isdigit() else 1 + (*_AFTER_NUMBERS, name).index(name)
    return group, _natural(name), pos, _natural(path)


def repeats(variants: pa.Table, files: np.ndarray) -> np.ndarray:
    """Mark the variants that an earlier one of the `files`, which are numbers, has too.

    A pattern may have caught a merged file along with its pieces, and imputed pieces often overlap.
    """
    contigs, repeated = contigs_of(variants), np.zeros(len(variants), bool)
    plain = np.unique(list(map(plain_contig, contigs)), return_inverse=True)[1]
    contig = plain[pc.index_in(variants["chrom"], pa.array(contigs, pa.string())).to_numpy()]
    if len(np.unique(contig * (files.max() + 1) + files)) == plain.max() + 1:
        return repeated
    is_unplaced = pc.or_(pc.less_equal(variants["pos"], 0), pc.equal(variants["ref"], UNKNOWN_ALLELE))
    parts = [pa.array(contig), variants["pos"], variants["ref"], variants["alt"]]
    parts.append(pc.if_else(is_unplaced, variants["id"], ""))
    keys = pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), "\t")
    first = pc.index_in(keys, keys, skip_nulls=True).to_numpy()
    known = np.flatnonzero(~np.isnan(first))
    repeated[known] = files[first[known].astype(int)] != files[known]
    return repeated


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
