"""The header of a VCF or BCF file."""

import codecs
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pysam

from weald._errors import InputError, a_few
from weald._genotypes.formats.quality import declared_keys, quality_key
from weald._genotypes.formats.vcf.bgzf import Container, DamageError
from weald.records._htslib import HTSLIB_ERRORS

LARGEST_HEADER = 1 << 28
COLUMNS = (b"#CHROM", b"POS", b"ID", b"REF", b"ALT", b"QUAL", b"FILTER", b"INFO", b"FORMAT")
QUOTES = (
    "the line has quotes around a column, as a spreadsheet or R adds them. A spreadsheet also turns calls "
    "such as 1/1 into dates, so go back to the original VCF, or write it again without quotes."
)
_BCF_MAGIC = b"BCF\2\2"
_BCF_TEXT = len(_BCF_MAGIC) + 4
_TEXT_MAGIC = b"##fileformat=VCF"
_LAST_LINE = re.compile(rb"\n(?!##)[ \t\r]*\S")
_FORMAT_LINE = re.compile(rb"^##FORMAT=.*?(?=[ \t\r]*$)", re.MULTILINE)
# htslib keeps the first definition of a key, so these hold whatever the file's own header says or omits.
_OWN_FORMATS = (
    b'##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    b'##FORMAT=<ID=DS,Number=.,Type=Float,Description="Dosage">',
)
_QUIET = threading.Lock()


@dataclass(frozen=True)
class Header:
    """What reading the records needs.

    `size` counts the uncompressed bytes before the first record, and those lie before byte `end` of the
    file. `preamble` is what htslib must be given before any of the records. `formats` has each FORMAT
    key's type; `keys` and `contigs` relate names to the numbers that stand for them in BCF.
    `quality_key` is the INFO key that gives the quality of imputation.
    """

    binary: bool
    size: int
    end: int
    samples: list[str]
    preamble: bytes
    formats: dict[str, str]
    filters: list[str]
    infos: list[str]
    keys: dict[str, int]
    contigs: dict[int, str]
    quality_key: str | None


@contextmanager
def htslib_reading(content: Iterable[bytes]) -> Iterator[pysam.VariantFile]:
    """Open `content` with htslib, which takes only files, and keep its remarks off standard error."""
    with _QUIET, tempfile.TemporaryDirectory(prefix="weald-") as folder:
        path = Path(folder, "records")
        path.write_bytes(b"".join(content))
        verbosity = pysam.set_verbosity(0)
        try:
            with pysam.VariantFile(str(path)) as file:
                yield file
        finally:
            pysam.set_verbosity(verbosity)


def read_header(container: Container) -> Header:
    """Read and check the header. Whether the file is VCF or BCF is told by its content."""
    path = container.path
    try:
        content, end = _header_bytes(container)
    except DamageError as error:
        raise InputError(f"{path}, in the header: {error}. Copy or download it again.") from None
    binary = content.startswith(_BCF_MAGIC)
    text = content[_BCF_TEXT:].partition(b"\0")[0] if binary else content
    samples = _samples(path, text.rstrip())
    preamble = content if binary else _text_preamble(text, len(samples))
    try:
        with htslib_reading([preamble]) as file:
            parsed: Any = file.header
            formats = {name: entry.type for name, entry in parsed.formats.items()}
            tables = (parsed.filters, parsed.info, parsed.formats)
            keys = {name: entry.id for table in tables for name, entry in table.items()}
            filters, infos = list(parsed.filters), list(parsed.info)
            contigs = {entry.id: name for name, entry in parsed.contigs.items()}
    except HTSLIB_ERRORS:
        raise InputError(f"{path}: htslib cannot parse the header. Check its ## lines.") from None
    key = quality_key(declared_keys(text.decode("latin-1")))
    return Header(binary, len(content), end, samples, preamble, formats, filters, infos, keys, contigs, key)


def _header_bytes(container: Container) -> tuple[bytes, int]:
    content, place, searched = bytearray(), 0, 0
    with closing(container.pieces()) as pieces:
        for place, data in pieces:
            content += data
            if 1 << 20 < len(content) < 1.25 * searched:
                continue  # a huge header is searched only now and then, to stay linear
            searched = len(content)
            if size := _header_size(container.path, content):
                return bytes(content[:size]), size if container.compression == "none" else place + 1
    if not content.strip():
        raise InputError(f"{container.path}: the file is empty. Check the step that wrote it.")
    binary = content.startswith(_BCF_MAGIC)
    if size := _header_size(container.path, content if binary else content + b"\n"):
        return bytes(content[:size]), size if container.compression == "none" else place + 1
    raise InputError(
        f"{container.path}: ends inside the header, with no whole #CHROM line. It is truncated, or its lines "
        "do not end with LF or CRLF."
    )


def _header_size(path: str, content: bytearray) -> int:
    """The length of the header, or 0 if `content` does not hold all of it."""
    if content.startswith(_BCF_MAGIC):
        size = _BCF_TEXT + int.from_bytes(content[len(_BCF_MAGIC) : _BCF_TEXT], "little")
    elif _TEXT_MAGIC in content[:1024] and _opening(content).startswith(_TEXT_MAGIC):
        last = _LAST_LINE.search(content)
        size = (content.find(b"\n", last.end()) + 1 if last else 0) or len(content) + 1
    elif _opening(content).startswith(b'"' + _TEXT_MAGIC):
        raise InputError(f"{path}, line 1: {QUOTES}")
    elif b"\n" in content.lstrip() or len(content) > 1024:
        raise InputError(
            f"{path}, line 1: this is neither BCF 2.2 nor VCF, which is UTF-8 text that begins with "
            "##fileformat=VCFv4. Check the file's format."
        )
    else:
        return 0
    if size > LARGEST_HEADER:
        raise InputError(f"{path}: the header is over {LARGEST_HEADER >> 20} MiB, so it is probably damaged.")
    return size if size <= len(content) else 0


def _opening(text: bytes | bytearray) -> bytes:
    return bytes(text[:1024]).removeprefix(codecs.BOM_UTF8).lstrip()


def _samples(path: str, text: bytes) -> list[str]:
    number = text.count(b"\n") + 1
    place = f"{path}, line {number:,}"
    columns = text.rpartition(b"\n")[2].split(b"\t")
    if columns[0].startswith(b'"'):
        raise InputError(f"{place}: {QUOTES}")
    if tuple(columns[: len(COLUMNS)]) not in (COLUMNS, COLUMNS[:-1]):
        names = b" ".join(COLUMNS).decode()
        raise InputError(f"{place}: after the ## lines must come {names} and the samples, separated by tabs.")
    try:
        samples = [name.decode() for name in columns[len(COLUMNS) :]]
    except UnicodeDecodeError:
        raise InputError(f"{place}: a sample ID is not UTF-8 text. Save the file as UTF-8.") from None
    if not samples:
        raise InputError(f"{place}: the file lists sites but has no samples. Use one with genotypes.")
    if any("\0" in name for name in samples):
        raise InputError(f"{place}: a sample ID holds a zero byte. Remove it.")
    if "" in samples:
        raise InputError(f"{place}: sample {samples.index('') + 1:,} has no ID. Look for a doubled tab.")
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        raise InputError(
            f"{place}: duplicate sample IDs: {a_few(repeated)}. Rename them, as with bcftools reheader."
        )
    return samples


def _text_preamble(text: bytes, samples: int) -> bytes:
    """Only the version and the FORMAT lines bear on how calls are parsed."""
    columns = b"\t".join([*COLUMNS, *(b"%d" % sample for sample in range(samples))])
    version = _opening(text).split(maxsplit=1)[0]
    return b"\n".join([version, *_OWN_FORMATS, *_FORMAT_LINE.findall(text), columns, b""])
