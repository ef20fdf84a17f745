"""From a path to the reader of its format. Each reader is imported only when a file needs it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from weald._errors import InputError
from weald._files import StrPath
from weald._genotypes.formats import Format, find_files
from weald._genotypes.joining import check_samples
from weald._genotypes.panel import Panel
from weald._genotypes.plink1 import BedPanel
from weald._genotypes.source import ROUNDED, Source
from weald._genotypes.store import StorePanel


@dataclass(frozen=True)
class Options:
    """See `read_genotypes`. With `empty_sites`, a site without an ALT allele is kept, as one row."""

    dosages: bool = False
    bgen_sample: StrPath | None = None
    bgen_ref: Literal["first", "last"] | None = None
    empty_sites: bool = False

    def __post_init__(self) -> None:
        if self.bgen_ref not in (None, "first", "last"):
            raise InputError(f"bgen_ref must be 'first' or 'last', not {self.bgen_ref!r}.")


def open_files(paths: StrPath | Iterable[StrPath], options: Options) -> dict[str, Panel | Source]:
    """Open each file, and check that they have the same samples. A source has still to be parsed."""
    files = {path: _open(path, kind, options) for path, kind in find_files(paths)}
    check_samples([(path, file.samples) for path, file in files.items()])
    return files


def _open(path: str, kind: Format, options: Options) -> Panel | Source:
    match kind:
        case Format.STORE:
            store = StorePanel(path, empty=None if options.empty_sites else False)
            if options.dosages and store.notes[ROUNDED]:
                raise InputError(
                    f"{path}: its dosages were rounded to calls when it was made, so --dosages cannot have "
                    "them. Run `weald import` again with --dosages, or leave the flag out."
                )
            return store
        case Format.BED | Format.BED_BY_SAMPLE:
            return BedPanel(path, by_variant=kind is Format.BED)
        case Format.PGEN:
            from weald._genotypes.plink2 import PgenPanel

            return PgenPanel(path, options.dosages)
        case Format.BGEN:
            from weald._genotypes.bgen import open_bgen

            return open_bgen(
                os.path.abspath(path),
                options.dosages,
                options.bgen_sample,
                options.bgen_ref,
                options.empty_sites,
            )
        case Format.VCF:
            from weald._genotypes.vcf import open_vcf

            return open_vcf(os.path.abspath(path), dosages=options.dosages, empty_sites=options.empty_sites)
        case Format.TFRECORDS:
            from weald._genotypes.tfrecords import open_tfrecords

            return open_tfrecords(
                os.path.abspath(path), dosages=options.dosages, empty_sites=options.empty_sites
            )
