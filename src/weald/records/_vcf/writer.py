"""Writing VCF and BCF."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pysam
import pysam.bcftools

from weald._errors import InputError
from weald._files import StrPath, whole
from weald.records._dispatch import DispatchingWriter
from weald.records._htslib import HTSLIB_ERRORS, discard, opening, silence
from weald.records._messages import Variant
from weald.records._paths import format_suffix
from weald.records._text.lines import TextWriter, header_text, text_output
from weald.records._vcf.header import vcf_header_text
from weald.records._vcf.text import VariantFormatter, name_set
from weald.records._vcf.trimming import Trimmer
from weald.records._writer import Writer


class _BcfWriter(Writer):
    """pysam parses VCF only from a file, so the text goes to one, which htslib turns into BCF on closing."""

    def __init__(self, path: StrPath, render: Callable[[Any], str], preamble: str) -> None:
        super().__init__(path)
        self._render = render
        staged = self._resources.enter_context(whole(path))
        text = self._resources.enter_context(self._through_text(staged.absolute()))
        self._emit = self._resources.enter_context(text_output(text, compressed=True))
        self._emit(preamble)

    def put(self, record: Any) -> None:
        self._emit(self._render(record))

    @contextmanager
    def _through_text(self, target: Path) -> Iterator[Path]:
        text = target.with_name(f"{target.name}.vcf.gz")
        yield text
        silence()
        try:
            # pysam's own writer would add END to symbolic alleles, even where the header lacks it.
            pysam.bcftools.view("--no-version", "-Ob", "-o", str(target), str(text), catch_stdout=False)
        except pysam.SamtoolsError as error:
            self._raise_for_bad_record(text)
            raise OSError(f"{self.path}: htslib could not write it ({error}).") from None
        text.unlink()

    def _raise_for_bad_record(self, text: Path) -> None:
        with opening(self.path, "htslib refuses the header. Check its names, and that no sample comes twice"):
            source = pysam.VariantFile(str(text))
        number = 1
        try:
            for _ in source:
                number += 1
        except HTSLIB_ERRORS:
            raise InputError(
                f"{self.path}: cannot write record {number:,}: a value does not have the header's Type."
            ) from None
        finally:
            discard(source)


class VcfWriter(DispatchingWriter):
    """The name picks the format: `.bcf` or `.bcf.gz`, `.gz` for BGZF, `.tfrecord`, or else plain VCF.

    Likelihoods go to GL and to PL, whichever the header declares, with PL relative to the likeliest genotype
    and truncated. With `exact_likelihoods` they go, unshifted, to the one that gives the same numbers back.
    """

    record_type = Variant

    def __init__(
        self,
        path: StrPath,
        header: Any = None,
        *,
        round_qualities: bool = False,
        excluded_info_fields: Collection[str] | None = None,
        excluded_format_fields: Collection[str] | None = None,
        retrieve_gl_and_pl_from_info_map: bool = False,
        exact_likelihoods: bool = False,
        exclude_header: bool = False,
        compression_type: str | None = None,
    ) -> None:
        self._exclude_header, self._round = exclude_header, round_qualities
        self._excluded_info = name_set(excluded_info_fields)
        self._excluded_format = name_set(excluded_format_fields)
        self._in_info, self._exact = retrieve_gl_and_pl_from_info_map, exact_likelihoods
        self._trim = Trimmer(header, self._excluded_info, self._excluded_format, in_info=False)
        super().__init__(path, header, compression_type=compression_type)

    def native_writer(self, path: StrPath) -> Writer:
        if self.header is None:
            raise InputError(f"{path}: writing VCF or BCF needs a VcfHeader.")
        render = VariantFormatter(
            self.header,
            strict=True,
            round_qualities=self._round,
            excluded_info=self._excluded_info,
            excluded_format=self._excluded_format,
            likelihoods_in_info=self._in_info,
            exact_likelihoods=self._exact,
        )
        preamble = header_text(path, vcf_header_text, self.header)
        if format_suffix(path) != "bcf":
            return TextWriter(path, render, "" if self._exclude_header else preamble)
        if self._exclude_header:
            raise InputError(f"{path}: BCF cannot be written without its header.")
        return _BcfWriter(path, render, preamble)

    def put(self, record: Any) -> None:
        if not self.is_native and (self._round or self._excluded_info or self._excluded_format):
            record = Variant.FromString(record.SerializeToString())
            record.quality = round(record.quality, 1) if self._round else record.quality
            self._trim(record)
        super().put(record)
