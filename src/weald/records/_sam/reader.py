"""Reading SAM, BAM and CRAM."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, islice
from typing import Any

import pysam

from weald._errors import InputError, a_few
from weald._files import StrPath
from weald._opening import content_head, is_bgzf, raw_head
from weald.records._dispatch import DispatchingReader
from weald.records._htslib import LAST_POSITION, HtsReader, discard, find_index, log, no_index, opening
from weald.records._in_memory import InMemorySamReader
from weald.records._messages import Read, SamHeader
from weald.records._paths import format_suffix, local_file
from weald.records._reader import Reader
from weald.records._regions import Region
from weald.records._sam import cram
from weald.records._sam.decoding import ReadDecoder
from weald.records._sam.header import header_from_text

READS_BEFORE_KERNEL = 10_000
_HEADER_START = re.compile(rb"@(HD|SQ|RG|PG|CO)\t")
_FIRST_RECORD = re.compile(rb"[!-?A-~]+\t\d+\t([!-~]+)\t\d+\t\d+\t")


@dataclass(frozen=True, kw_only=True)
class ReadRequirements:
    """Which reads to keep. The defaults drop all six doubtful kinds."""

    keep_duplicates: bool = False
    keep_failed_vendor_quality_checks: bool = False
    keep_secondary_alignments: bool = False
    keep_supplementary_alignments: bool = False
    keep_unaligned: bool = False
    keep_improperly_placed: bool = False
    min_mapping_quality: int = 0

    def accepts(self, read: Any) -> bool:
        if (
            (read.duplicate_fragment and not self.keep_duplicates)
            or (read.failed_vendor_quality_checks and not self.keep_failed_vendor_quality_checks)
            or (read.secondary_alignment and not self.keep_secondary_alignments)
            or (read.supplementary_alignment and not self.keep_supplementary_alignments)
        ):
            return False
        if not read.HasField("alignment"):
            return self.keep_unaligned
        alignment, mate_contig = read.alignment, read.next_mate_position.reference_name
        is_improper = not read.proper_placement and mate_contig not in ("", alignment.position.reference_name)
        return alignment.mapping_quality >= self.min_mapping_quality and (
            self.keep_improperly_placed or not is_improper
        )


def is_sam_text(head: bytes) -> bool:
    return bool(_HEADER_START.match(head) or _FIRST_RECORD.match(head))


class _NativeSamReader(HtsReader):
    _header_mark = "@"

    def __init__(
        self, path: StrPath, ref_path: StrPath | None, with_tags: bool, block_size: int | None
    ) -> None:
        # htslib follows the links in some other formats, so it sees only what starts as SAM, BAM or CRAM.
        head = content_head(local_file(path), 1024)
        self._start = len(BOM_UTF8) if raw_head(path, 4) == BOM_UTF8 + b"@" else 0
        head = head[self._start :]
        self._is_cram = head.startswith(b"CRAM") and head[4:5] < b"\t"
        super().__init__(path, is_text=not (self._is_cram or head.startswith(b"BAM\1")))
        if self._is_text and not is_sam_text(head):
            raise InputError(
                f"{path}: it does not start with a header of SAM, BAM or CRAM. Check its format."
            )
        if self._is_text and (first := _FIRST_RECORD.match(head)) and first[1] != b"*":
            raise InputError(f"{path}: it has no header. Write it with one, as by `samtools view -h`.")
        self._ref_path = ref_path if self._is_cram else None
        self._at_hand = cram.reference_lengths(self._ref_path) if self._ref_path else {}
        self._options = [f"block_size={block_size}".encode()] if block_size else None
        handle = self._open(indexed=False)
        with opening(path, "its header is malformed"):
            text, self._contigs = str(handle.header), list(handle.references)
            self._lengths = dict(zip(self._contigs, handle.lengths, strict=True))
        discard(handle)
        if self._is_cram:
            cram.refuse_remote_references(path, text, self._at_hand)
            self._is_cut = cram.lacks_cram_end(path)
        self.header = header_from_text(text, self._lengths)
        self._decode = ReadDecoder(self._contigs, with_tags)
        self._has_kernel = head.startswith(b"BAM\1") and is_bgzf(self._local) and not with_tags

    def _open(self, indexed: bool) -> Any:
        index = self._find_index() if indexed else None
        problem = "its header is malformed, damaged or cut. Copy it again, or check it with `samtools head`"
        with opening(index or self._path, "the index is damaged. Make it again" if index else problem):
            options: dict[str, Any] = {
                "check_sq": False,
                "ignore_truncation": True,
                "reference_filename": self._ref_path and local_file(self._ref_path),
                "format_options": self._options,
            }
            if index:
                return pysam.AlignmentFile(self._local, index_filename=index, require_index=True, **options)
            # Given a name, pysam would load the index, and try to seek, which plain gzip cannot.
            with open(self._local, "rb", buffering=0) as file:
                file.seek(self._start)
                return pysam.AlignmentFile(file, **options)

    def _find_index(self) -> str:
        if self._is_text or not (self._is_cram or is_bgzf(self._local)):
            raise no_index(self._path, "samtools sort -o sorted.bam FILE; samtools index sorted.bam")
        index = find_index(self._path, (".crai",) if self._is_cram else (".csi", ".bai"))
        if index is None:
            raise no_index(self._path, "samtools index FILE")
        return index

    def _fetch(self, handle: Any, region: Region | None) -> Iterable[Any]:
        if region is None:
            records = handle.fetch(until_eof=True)
        elif region.start < LAST_POSITION:
            records = handle.fetch(region.reference_name, region.start, min(region.end, LAST_POSITION))
        else:
            records = ()
        if self._is_text:
            return self._noting_lost_places(records)
        return cram.decoded_locally(records) if self._is_cram else records

    def _decoded(self, handle: Any, region: Region | None) -> Iterator[Any]:
        if region is None and self._has_kernel:
            return chain.from_iterable(self._stretches(handle))
        return super()._decoded(handle, region)

    def _stretches(self, handle: Any) -> Iterator[Iterable[Any]]:
        """htslib reads the first of a BAM, and the kernel the rest, as far as it can."""
        segments = iter(self._fetch(handle, None))
        yield map(self._decode, islice(segments, READS_BEFORE_KERNEL))
        if (following := next(segments, None)) is None:
            return
        yield [self._decode(following)]
        from weald.records._sam import bam  # Numba takes longer to load than a short pass does

        done = 0
        try:
            for reads in bam.batches(self._local, READS_BEFORE_KERNEL + 1, self._contigs):
                yield map(Read.FromString, reads)
                done += len(reads)
        except bam.Unusual:
            yield map(self._decode, islice(segments, done, None))

    def _noting_lost_places(self, segments: Iterable[Any]) -> Iterator[Any]:
        """htslib takes a read on a contig that the header lacks as unmapped."""
        warned = False
        for number, segment in enumerate(segments, 1):
            if (
                not warned
                and segment.reference_id < 0
                and segment.reference_start >= 0
                and segment.cigarstring
            ):
                log.warning(
                    f"{self._path}: record {number:,} is on no contig of the header: read as unmapped."
                )
                warned = True
            yield segment

    def _why_unreadable(self) -> str:
        if not self._is_cram or self._is_cut:
            return super()._why_unreadable()
        if self._ref_path is None:
            return (
                "the CRAM needs its reference, or else is damaged. Give the FASTA that it was made with "
                "(--reference, or ref_path). Weald never downloads one"
            )
        absent = [name for name in self._contigs if name not in self._at_hand]
        fault = f"lacks {a_few(absent)}" if absent else "is not the one that it was made with"
        return f"either the reference {self._ref_path} {fault}, or the CRAM is damaged"


class SamReader(DispatchingReader):
    """`Read`s from SAM, BAM, CRAM or TFRecords.

    `parse_aux_fields` is off for a native file unless set. TFRecords keep their tags unless it is False.
    Downsampling goes by a hash of the seed and the read's name, so mates share one fate in every pass.
    """

    record_type = Read

    def __init__(
        self,
        path: StrPath,
        *,
        ref_path: StrPath | None = None,
        read_requirements: ReadRequirements | None = None,
        parse_aux_fields: bool | None = None,
        downsample_fraction: float | None = None,
        random_seed: int = 2928130004,
        use_original_base_quality_scores: bool = False,
        hts_block_size: int | None = None,
        **options: Any,
    ) -> None:
        if not 0 <= (downsample_fraction or 0) <= 1:
            raise InputError(f"downsample_fraction is {downsample_fraction}, but must be from 0 to 1.")
        self._ref_path, self._block_size, self._requirements = ref_path, hts_block_size, read_requirements
        self._tags, self._original = parse_aux_fields, use_original_base_quality_scores
        self._fraction, self._seed = downsample_fraction or 1, f"{random_seed} ".encode()
        super().__init__(path, **options)

    def native_reader(self, path: StrPath) -> Reader:
        if format_suffix(path) == "sam" and not os.path.getsize(local_file(path)):
            return InMemorySamReader([], SamHeader())  # valid, though pysam will not open it
        return _NativeSamReader(path, self._ref_path, self._tags or self._original, self._block_size)

    def select(self, records: Iterable[Any]) -> Iterable[Any]:
        if self._requirements:
            records = filter(self._requirements.accepts, records)
        if self._fraction < 1:
            records = filter(self._is_sampled, records)
        if self._original:
            records = map(self._with_original_qualities, records)
        has_unwanted_tags = (self._original and not self._tags) if self.is_native else self._tags is False
        return map(_without_tags, records) if has_unwanted_tags else records

    def _is_sampled(self, read: Any) -> bool:
        digest = blake2b(self._seed + read.fragment_name.encode(), digest_size=8).digest()
        return int.from_bytes(digest) < self._fraction * 2**64

    def _with_original_qualities(self, read: Any) -> Any:
        if "OQ" in read.info:
            qualities = [
                ord(letter) - 33 for value in read.info["OQ"].values for letter in value.string_value
            ]
            if len(qualities) != len(read.aligned_sequence):
                raise InputError(f"{self.path}: read {read.fragment_name!r}: OQ and SEQ differ in length.")
            read.aligned_quality[:] = qualities
        return read


def _without_tags(read: Any) -> Any:
    read.ClearField("info")
    return read
