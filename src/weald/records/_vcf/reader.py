"""Reading VCF and BCF."""

import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import pysam

from weald._errors import InputError
from weald._files import StrPath
from weald._opening import DAMAGE, content_head, is_bgzf, is_gzip, open_bytes, raw_tail
from weald.records import _htslib
from weald.records._dispatch import DispatchingReader
from weald.records._messages import Variant
from weald.records._paths import local_file
from weald.records._reader import Reader
from weald.records._regions import Region
from weald.records._vcf.decoding import VariantDecoder
from weald.records._vcf.header import header_from_htslib, vcf_header_text
from weald.records._vcf.text import name_set
from weald.records._vcf.trimming import Trimmer

_VCF_START = b"##fileformat=VCF"
_LONGEST_LAST_LINE = 1 << 26


class _NativeVcfReader(_htslib.HtsReader):
    _header_mark = "#"

    def __init__(self, path: StrPath, header: Any, decoder: Callable[[Any], VariantDecoder]) -> None:
        # htslib follows the links in some other formats, so it sees only what starts as VCF or BCF.
        head = content_head(local_file(path), 32)
        super().__init__(path, is_text=not head.startswith(b"BCF\2"))
        self._copy: Any = None
        if head.startswith(BOM_UTF8 + _VCF_START):
            self._use_copy(b"", skip=len(BOM_UTF8))
        elif self._is_text and not head.startswith(_VCF_START):
            if header is None or head.startswith(b"#"):
                raise InputError(
                    f"{path}: it does not start with '##fileformat=VCF', nor as BCF. Check that it is VCF, "
                    "in UTF-8. If it holds only records, give a header (--header)."
                )
            self._use_copy(vcf_header_text(header).encode(), skip=0)
        handle = self._open(indexed=False)
        with _htslib.opening(path, "its header is malformed"):
            self.header = header_from_htslib(handle.header)
        _htslib.discard(handle)
        self._lengths = {contig.name: contig.n_bases for contig in self.header.contigs}
        self._decode = decoder(self.header)

    def _use_copy(self, header: bytes, skip: int) -> None:
        """htslib needs the header in the file, from its first byte."""
        self._copy = tempfile.NamedTemporaryFile(prefix="weald-", suffix=".vcf")  # noqa: SIM115
        self._copy.write(header)
        with open_bytes(self._local) as original:
            try:
                original.read(skip)
                shutil.copyfileobj(original, self._copy)
            except DAMAGE as error:
                raise InputError(f"{self._path}: it is damaged or cut ({error}). Copy it again.") from None
        self._copy.flush()
        self._local = self._copy.name

    def _open(self, indexed: bool) -> Any:
        if indexed:
            return self._open_indexed()
        problem = (
            "its header is malformed or cut. Check that it ends with a #CHROM line, separated by tabs, that "
            "has FORMAT only if it has samples, and no sample twice"
        )
        # Given a name, pysam tries to seek, which plain gzip cannot.
        with open(self._local, "rb") as file, _htslib.opening(self._path, problem):
            return pysam.VariantFile(file, ignore_truncation=True)

    def _open_indexed(self) -> Any:
        if not is_bgzf(self._local):
            raise _htslib.no_index(
                self._path, "bcftools sort -Oz -o sorted.vcf.gz FILE; bcftools index sorted.vcf.gz"
            )
        index = _htslib.find_index(self._path, (".csi", ".tbi") if self._is_text else (".csi",))
        if index is None:
            raise _htslib.no_index(self._path, "bcftools index FILE")
        with _htslib.opening(index, "the index is damaged. Make it again with `bcftools index -f`"):
            handle = pysam.VariantFile(self._local, index_filename=index, ignore_truncation=True)
            if handle.index is None:
                raise OSError
            self._lengths = dict.fromkeys(map(str, handle.index), 0) | self._lengths
        return handle

    def _fetch(self, handle: Any, region: Region | None) -> Iterable[Any]:
        if region is None:
            return _failing_at_last(handle) if self._ends_inside_line() else handle
        if region.reference_name not in handle.index:
            return ()
        start, end = min(region.start, _htslib.LAST_POSITION - 1), min(region.end, _htslib.LAST_POSITION)
        return handle.fetch(region.reference_name, start, end)

    def _ends_inside_line(self) -> bool:
        """Whether plain text stops, with no line break, where a whole record could not."""
        if not self._is_text or is_gzip(self._local) or raw_tail(self._local, 1) in b"\r\n":
            return False
        cells = raw_tail(self._local, _LONGEST_LAST_LINE).rpartition(b"\n")[2].split(b"\t")
        if len(cells) < 8 or cells[-1][-1:] in b"/|:,;=":
            return True
        return len(cells) > 9 and not cells[0].startswith(b"#") and _is_part_of_call(cells)

    def read_region(self, region: Region) -> Iterator[Any]:
        # htslib also counts SVLEN towards a record's length.
        found = super().read_region(region)
        return (
            variant
            for variant in found
            if region.overlaps(variant.reference_name, variant.start, variant.end)
        )

    def close(self) -> None:
        super().close()
        if self._copy:
            self._copy.close()


def _is_part_of_call(cells: list[bytes]) -> bool:
    """The last call has fewer fields than FORMAT, or is one allele where no other call is."""
    fewer_fields = cells[-1].count(b":") < cells[8].count(b":") and not cells[-1].startswith(b".")
    others = cells[9:-1]
    is_half = cells[8] == b"GT" and len(cells[-1]) == 1 and min(map(len, others), default=0) > 1
    return fewer_fields or is_half


def _failing_at_last(records: Iterator[Any]) -> Iterator[Any]:
    yield from _htslib.all_but_last(records)
    raise InputError("the file ends inside it. Copy it again or, if it is whole, end it with a line break")


class VcfReader(DispatchingReader):
    """`Variant`s from VCF (plain, gzip or BGZF), BCF or TFRecords. `header` serves a file that has none."""

    record_type = Variant

    def __init__(
        self,
        path: StrPath,
        *,
        excluded_info_fields: Collection[str] | None = None,
        excluded_format_fields: Collection[str] | None = None,
        store_gl_and_pl_in_info_map: bool = False,
        header: Any = None,
        **options: Any,
    ) -> None:
        self._excluded_info, self._excluded_format = (
            name_set(excluded_info_fields),
            name_set(excluded_format_fields),
        )
        self._in_info, self._given_header = store_gl_and_pl_in_info_map, header
        super().__init__(path, **options)

    def native_reader(self, path: StrPath) -> Reader:
        def decoder(header: Any) -> VariantDecoder:
            return VariantDecoder(header, self._excluded_info, self._excluded_format, self._in_info)

        return _NativeVcfReader(path, self._given_header, decoder)

    def after_open(self) -> None:
        if self._given_header is not None and not self.is_native:
            self.header = self._given_header

    def select(self, records: Iterable[Any]) -> Iterable[Any]:
        if self.is_native or not (self._excluded_info or self._excluded_format or self._in_info):
            return records
        return map(Trimmer(self.header, self._excluded_info, self._excluded_format, self._in_info), records)
