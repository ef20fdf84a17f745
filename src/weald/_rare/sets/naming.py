"""Finding the variants that a file names."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._genotypes.cohort import Genotypes
from weald._genotypes.regions import contigs_of, plain_contig
from weald._inputs.notes import Notes
from weald._log import log

_PLACE = r"^(?P<chrom>.+)[:_-](?P<pos>\d+)[:_-](?P<ref>[A-Za-z*]+)[:_/>-](?P<alt>[A-Za-z*]+|<.+>)$"


def site_keys(sites: pa.Table) -> pa.Array:
    """One text for each `chrom`, `pos`, `ref` and `alt`, however the contig and the bases are spelt."""
    contigs = pa.array(list(filter(None, contigs_of(sites))), pa.string())
    plain = pa.array(list(map(plain_contig, contigs.to_pylist())), pa.string())
    chrom, alleles = (
        plain.take(pc.index_in(sites["chrom"], contigs)),
        map(pc.utf8_upper, (sites["ref"], sites["alt"])),
    )
    return pc.binary_join_element_wise(chrom, sites["pos"].cast(pa.string()), *alleles, " ").combine_chunks()


def matches(wanted: pa.Array, known: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """All the pairs of a place among the `wanted` and one among the `known` that hold the same value."""
    first, own = (pc.index_in(x, known, skip_nulls=True).fill_null(-1).to_numpy() for x in (wanted, known))
    order = np.argsort(own, kind="stable")
    starts, stops = (np.searchsorted(own[order], first, side) for side in ("left", "right"))
    places, steps = ranges(starts, np.where(first < 0, starts, stops))
    return places, order[steps]


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers in these ranges, each after the number of its range."""
    which = np.repeat(np.arange(len(starts)), stops - starts)
    return which, np.arange(len(which)) - (np.cumsum(stops - starts) - stops)[which]


def find_variants(
    path: StrPath, names: pa.Array, genotypes: Genotypes, notes: Notes
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of a place among the `names` and a variant: by its ID, or else as CHROM:POS:REF:ALT.

    The names that are left over are counted, and it is an error if all are.
    """
    places, rows = matches(names, genotypes.names)
    if len(left := np.flatnonzero(np.bincount(places, minlength=len(names)) == 0)):
        parts = pc.extract_regex(names.take(left), _PLACE)
        left, parts = left[parts.is_valid().to_numpy(zero_copy_only=False)], parts.drop_null()
    if len(left):
        more = matches(site_keys(pa.Table.from_struct_array(parts)), site_keys(genotypes.variants))
        places, rows = np.append(places, left[more[0]]), np.append(rows, more[1])
    unknown = names.filter(np.bincount(places, minlength=len(names)) == 0)
    examples = a_few(unknown[:4].to_pylist(), 3) or "nothing"
    if not len(places):
        raise InputError(
            f"{path}: it names no variant in use. It has {examples}, and the genotypes have "
            f"{a_few(genotypes.names[:4].to_pylist(), 3)}. Name them by ID, or as CHROM:POS:REF:ALT in the "
            "same assembly."
        )
    if len(unknown):
        notes.filtered.append((len(unknown), f"of the variants named in {path} are unknown or were filtered"))
        notes.details["unknown_variants"] = max(notes.details.get("unknown_variants", 0), len(unknown))
        say = log.warning if 2 * len(unknown) > len(names) else log.info
        say(
            f"{path}: {len(unknown):,} of the {len(names):,} variants that it names are unknown or were "
            f"filtered: {examples}."
        )
    return places, rows
