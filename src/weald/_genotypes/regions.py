"""Which variants lie in the regions that a user typed."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald.records._regions import parse_regions


def contigs_of(variants: pa.Table) -> list[str]:
    return variants["chrom"].unique().to_pylist()


def plain_contig(name: str) -> str:
    """The same text for `chr1`, `Chr01` and `1`, and for `chrM` and `MT`."""
    bare = re.sub(r"^(?:CHR(?=.))?0*(?=.)", "", unicodedata.normalize("NFKC", name).upper())
    return "MT" if bare == "M" else bare


def plain_digits(cells: Any) -> Any:
    """Arrow text with the full-width digits and letters of an East Asian keyboard as the usual ones."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    return pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))


def spelt_alike(contigs: Any) -> Any:
    """A column of contigs that people typed, with the commonest of such spellings as `chr1`, `01` and `1`."""
    counts = sorted(contigs.value_counts().to_pylist(), key=lambda row: row["counts"])
    names = [row["values"] for row in counts]
    usual = {plain_contig(name): name for name in names}
    if len(usual) == len(names):
        return contigs
    return pa.array([usual[plain_contig(name)] for name in names]).take(pc.index_in(contigs, pa.array(names)))


def with_plain_contigs(variants: pa.Table) -> pa.Table:
    return variants.set_column(variants.column_names.index("chrom"), "chrom", plain_digits(variants["chrom"]))


class Regions:
    """A comma-separated list of regions."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.each = parse_regions(text)

    def hold(self, variants: pa.Table) -> np.ndarray:
        """Mark the variants whose REF allele shares a base with a region, as `bcftools --regions` does."""
        variants = with_plain_contigs(variants)
        contigs = contigs_of(variants)
        contig = pc.index_in(variants["chrom"], pa.array(contigs, pa.string())).to_numpy()
        start = np.maximum(variants["pos"].to_numpy() - 1, 0)
        end = start + np.maximum(pc.binary_length(variants["ref"]).to_numpy(), 1)
        inside = np.zeros(len(variants), bool)
        for region in self.each:
            if region.reference_name in contigs:
                here = contig == contigs.index(region.reference_name)
                inside |= here & (start < region.end) & (end > region.start)
        return inside

    def check(self, contigs: Sequence[str], left: int) -> None:
        """Refuse regions that left nothing, or that name a contig which the files lack."""
        known = dict.fromkeys(contigs)
        unknown = list(dict.fromkeys(r.reference_name for r in self.each if r.reference_name not in known))
        start = f"--region {self._text}:" if left else f"No variants left: --region {self._text} removed all;"
        if unknown:
            spellings = {plain_contig(name): name for name in known}
            guesses = [spellings[plain] for name in unknown if (plain := plain_contig(name)) in spellings]
            advice = f"Did you mean {a_few(guesses)}?" if guesses else f"The contigs are {a_few(known, 8)}."
            raise InputError(f"{start} the genotypes have no variant on {a_few(unknown)}. {advice}")
        if not left:
            raise InputError(f"{start} none lies there. Check the positions and the genome build.")
