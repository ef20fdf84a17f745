"""The table of genotype formats. A new one needs a reader, and a row in `FORMATS`.

A reader is imported only when a file needs it, so `--help` can use the table.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from weald._errors import InputError
from weald._files import StrPath

STORE_INDEX = "index.weald"


@dataclass(frozen=True)
class KnownNames:
    """Names from a run's other inputs, which show whether a matrix has its samples in its rows."""

    samples: frozenset[str] = frozenset()
    markers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ReadOptions:
    """See `read_genotypes`. With `empty_sites`, a site without an ALT allele is kept, as one row.

    What `is_read_once` need not be kept. That, `memory` and `scratch` change no call, so they are left out of
    the text that identifies an import.
    """

    dosages: bool = False
    bgen_sample: StrPath | None = None
    bgen_ref: Literal["first", "last"] | None = None
    empty_sites: bool = False
    map: StrPath | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] = ()
    known: KnownNames = KnownNames()
    memory: int | None = field(default=None, repr=False)
    scratch: StrPath | None = field(default=None, repr=False)
    is_read_once: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if self.bgen_ref not in (None, "first", "last"):
            raise InputError(f"bgen_ref must be 'first' or 'last', not {self.bgen_ref!r}.")


def as_texts(values: str | Iterable[object]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(str(value).strip() for value in values)


@dataclass(frozen=True)
class Format:
    """`recognises` takes a path and its first bytes, decompressed. `companions` are files that lie beside it.

    `reader`, as "module:name" under `weald._genotypes`, takes the path and the `options` that it names. It
    gives a `RandomAccessReader`, or a `StreamingReader`, which has still to be parsed.
    """

    name: str
    recognises: Callable[[str, bytes], bool]
    reader: str
    options: tuple[str, ...] = ("dosages", "empty_sites")
    suffixes: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()

    def open(self, path: str, given: ReadOptions) -> Any:
        module, name = self.reader.split(":")
        reader = getattr(import_module(f"weald._genotypes.{module}"), name)
        return reader(path, **{option: getattr(given, option) for option in self.options})


def _is_vcf(path: str, head: bytes) -> bool:
    return head.startswith((b"BCF\x02", b"BCF\x04")) or b"##fileformat=VCF" in head[:32]


def _is_plink(*modes: int) -> Callable[[str, bytes], bool]:
    return lambda _, head: head.startswith(tuple(bytes([0x6C, 0x1B, mode]) for mode in modes))


def _is_bgen(path: str, head: bytes) -> bool:
    offset, header = (int.from_bytes(head[at : at + 4], "little") for at in (0, 4))
    is_table = head.startswith((b"PK\x03\x04", b"PAR1"))  # a workbook, or Parquet
    return head[16:20] == b"bgen" or (head[16:20] == bytes(4) and 20 <= header <= offset and not is_table)


def _is_tfrecords(path: str, head: bytes) -> bool:
    if len(head) < 12 or head[4:8] != bytes(4):
        return False
    from weald.records._tfrecord.framing import starts_frame

    return starts_frame(head)


def _is_hapmap(path: str, head: bytes) -> bool:
    """By its header, in any delimiter or encoding and below any title, or else by its name."""
    return bool(
        _HAPMAP_HEADER.search(head.replace(b"\0", b""))
        or (re.search(r"(?i)\.hmp(\.(txt|csv|tsv|gz|xlsx))*$", path) and head)
    )


def _is_ped(path: str, head: bytes) -> bool:
    return bool(head and re.search(r"(?i)\.ped(\.(gz|bz2|xz|zst|zip))?$", path))


def _is_store(path: str, head: bytes) -> bool:
    return any(Path(path, name).is_file() for name in (STORE_INDEX, "000000.calls"))


_HAPMAP_HEADER = re.compile(rb"(?im)^(?=.*\balleles\b)(?=.*\bchr)(?=.*\bpos)(?=.*\b(strand\b|rs#))")
_PGEN = _is_plink(0x02, 0x03, 0x04, 0x10, 0x11, 0x20, 0x21)
_BGEN_OPTIONS = ("dosages", "bgen_sample", "bgen_ref", "empty_sites")
VCF = Format(
    "VCF, BCF",
    _is_vcf,
    "formats.vcf.source:open_vcf",
    ("dosages", "empty_sites", "memory"),
    (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf"),
)
TFRECORDS = Format("TFRecords of variants", _is_tfrecords, "formats.tfrecords:open_tfrecords")
HAPMAP = Format(
    "HapMap", _is_hapmap, "formats.text.hapmap:open_hapmap", ("sheet", "na_values", "empty_sites")
)
PED = Format(
    "PLINK .ped", _is_ped, "formats.text.ped:open_ped", ("map", "na_values", "empty_sites", "scratch")
)
MATRIX = Format(
    "a matrix of numbers with --map FILE or --map none",
    lambda path, head: False,  # nothing tells it from any other table
    "formats.text.matrix:open_matrix",
    ("map", "sheet", "na_values", "known", "dosages", "scratch"),
)
FORMATS = (
    VCF,
    Format("PLINK .bed", _is_plink(0, 1), "formats.plink1:PlinkReader", (), (".bed",), (".bim", ".fam")),
    Format("PLINK .pgen", _PGEN, "formats.plink2:PgenReader", ("dosages",), (".pgen",), (".pvar", ".psam")),
    Format("BGEN", _is_bgen, "formats.bgen.source:open_bgen", _BGEN_OPTIONS, (".bgen",), (".sample",)),
    TFRECORDS,
    PED,
    HAPMAP,
    MATRIX,
    Format("a store from `weald import`", _is_store, "store.layout:open_store"),
)
KNOWN = ", ".join(kind.name for kind in FORMATS[:-1]) + f", or {FORMATS[-1].name}"
