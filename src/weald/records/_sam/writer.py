"""Writing SAM, BAM and CRAM."""

from typing import Any

import pysam

from weald._errors import InputError, a_few
from weald._files import StrPath, whole
from weald.records._dispatch import DispatchingWriter
from weald.records._htslib import opening
from weald.records._messages import Read
from weald.records._paths import format_suffix, local_file
from weald.records._sam import decoding
from weald.records._sam.cram import reference_lengths
from weald.records._sam.header import sam_header_text
from weald.records._text.lines import TextWriter, header_text, tab_line
from weald.records._wire import INT32_MAX, float32_text, plain_values
from weald.records._writer import Writer

# A message keeps no tag's type. These are the common tags whose type their values would not give.
_ARRAY_TAGS = ("ML", "FZ")
_CHARACTER_TAGS = ("TS", "XS", "XT", "tp", "ts")
_INTEGER_TYPES = [("C", 0, 2**8), ("c", -(2**7), 2**7), ("S", 0, 2**16), ("s", -(2**15), 2**15)]
_INTEGER_TYPES += [("i", -(2**31), 2**31), ("I", 0, 2**32)]
_HIGHEST_QUALITY = 93
_PHRED_33 = bytes((quality + 33) % 256 for quality in range(256))


def _flag(read: Any) -> int:
    flag = sum(bit for name, bit in decoding.FLAG_FIELDS.items() if getattr(read, name))
    flag |= (
        decoding.REVERSE * read.alignment.position.reverse_strand
        if read.HasField("alignment")
        else decoding.UNMAPPED
    )
    if read.number_reads > 1:
        flag |= decoding.PAIRED | (decoding.SECOND if read.read_number else decoding.FIRST)
        mate = read.next_mate_position
        flag |= (
            decoding.MATE_REVERSE * mate.reverse_strand
            if read.HasField("next_mate_position")
            else decoding.MATE_UNMAPPED
        )
    return flag


def _tag(key: str, values: list[Any]) -> str:
    if any(isinstance(value, str) for value in values):
        text = ",".join(map(str, values))
        return f"{key}:{'A' if key in _CHARACTER_TAGS and len(text) == 1 else 'Z'}:{text}"
    # An unsigned number too large for `int_value` is held as a `number_value`.
    whole = [int(v) for v in values if isinstance(v, int) or (INT32_MAX < v < 2**32 and v.is_integer())]
    low, high = min(whole, default=0), max(whole, default=0)
    fitting = [kind for kind, start, stop in _INTEGER_TYPES if start <= low and high < stop]
    kind = fitting[0] if fitting and len(whole) == len(values) else "f"
    numbers = [float32_text(value) for value in values] if kind == "f" else list(map(str, whole))
    if len(values) == 1 and key not in _ARRAY_TAGS:
        return f"{key}:{'f' if kind == 'f' else 'i'}:{numbers[0]}"
    return ",".join([f"{key}:B:{kind}", *numbers])


def _tag_values(list_value: Any) -> list[Any]:
    """Unlike VCF, SAM has no missing number: -2**31 is a value, and null stands for NaN."""
    pairs = zip(plain_values(list_value), list_value.values, strict=True)
    return [held if held is not None else value.int_value or float("nan") for held, value in pairs]


def _qualities(read: Any) -> str:
    qualities = list(read.aligned_quality)
    if qualities and not 0 <= min(qualities) <= max(qualities) <= _HIGHEST_QUALITY:
        raise ValueError(f"its qualities must be from 0 to {_HIGHEST_QUALITY}")
    return bytes(qualities).translate(_PHRED_33).decode() or "*"


def sam_line(read: Any) -> str:
    alignment, place, mate = read.alignment, read.alignment.position, read.next_mate_position
    if not all(0 < unit.operation < len(decoding.CIGAR_LETTERS) for unit in alignment.cigar):
        raise ValueError("its CIGAR has an operation that SAM lacks")
    mate_contig = "=" if mate.reference_name == place.reference_name != "" else mate.reference_name
    cells = [
        read.fragment_name or "*",
        str(_flag(read)),
        place.reference_name or "*",
        str(place.position + 1 if place.reference_name else 0),
        str(alignment.mapping_quality),
        "".join(
            [f"{unit.operation_length}{decoding.CIGAR_LETTERS[unit.operation]}" for unit in alignment.cigar]
        )
        or "*",
        mate_contig or "*",
        str(mate.position + 1 if mate_contig else 0),
        str(read.fragment_length),
        read.aligned_sequence or "*",
        _qualities(read),
    ]
    return tab_line(cells + [_tag(key, _tag_values(read.info[key])) for key in sorted(read.info)])


class _Parser:
    """Has htslib parse, and so check, each line that is written."""

    def __init__(self, path: StrPath, header: Any) -> None:
        self.text = header_text(path, sam_header_text, header)
        self._contigs = {"", *(contig.name for contig in header.contigs)}
        with opening(path, "htslib refuses the header. Check that no contig or ID comes twice"):
            self.header = pysam.AlignmentHeader.from_text(self.text)

    def parse(self, read: Any) -> tuple[str, Any]:
        for name in (read.alignment.position.reference_name, read.next_mate_position.reference_name):
            if name not in self._contigs:
                raise ValueError(f"the contig {name!r} is not in the header")
        line = sam_line(read)
        try:
            return line, pysam.AlignedSegment.fromstring(line[:-1], self.header)
        except ValueError:
            raise ValueError("it is not valid SAM. Check that CIGAR, bases and qualities agree") from None


class _BinaryWriter(Writer):
    def __init__(self, path: StrPath, parser: _Parser, mode: str, **options: Any) -> None:
        super().__init__(path)
        self._parser = parser
        staged = str(self._resources.enter_context(whole(path)).absolute())
        self._file = self._resources.enter_context(
            pysam.AlignmentFile(staged, mode, header=parser.header, **options)
        )

    def put(self, record: Any) -> None:
        self._file.write(self._parser.parse(record)[1])


class SamWriter(DispatchingWriter):
    """The name picks the format: `.bam`, `.cram`, `.tfrecord`, or else SAM.

    CRAM needs `ref_path`. With `embed_ref` it holds the reference, and can be read without it.
    """

    record_type = Read

    def __init__(
        self,
        path: StrPath,
        header: Any = None,
        *,
        ref_path: StrPath | None = None,
        embed_ref: bool = False,
        compression_type: str | None = None,
    ) -> None:
        self._ref_path, self._embed_ref = ref_path, embed_ref
        super().__init__(path, header, compression_type=compression_type)

    def native_writer(self, path: StrPath) -> Writer:
        if self.header is None:
            raise InputError(f"{path}: writing SAM, BAM or CRAM needs a SamHeader.")
        parser = _Parser(path, self.header)
        if format_suffix(path) == "bam":
            return _BinaryWriter(path, parser, "wb")
        if format_suffix(path) == "cram":
            options = [b"store_md=1", b"store_nm=1", b"embed_ref=%d" % self._embed_ref]
            reference = self._checked_reference(path)
            return _BinaryWriter(path, parser, "wc", reference_filename=reference, format_options=options)
        return TextWriter(path, lambda read: parser.parse(read)[0], parser.text)

    def _checked_reference(self, path: StrPath) -> str:
        if self._ref_path is None:
            raise InputError(f"{path}: writing CRAM needs the reference FASTA (--reference, or ref_path).")
        lengths = reference_lengths(self._ref_path)
        if wrong := [
            contig.name for contig in self.header.contigs if lengths.get(contig.name) != contig.n_bases
        ]:
            raise InputError(
                f"{self._ref_path}: it lacks {a_few(wrong)}, or has other lengths than the header. "
                "Give the reference that the reads were aligned to."
            )
        return local_file(self._ref_path)
