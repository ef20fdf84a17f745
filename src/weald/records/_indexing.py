"""Making the index that a query needs."""

import os
from pathlib import Path

import pysam
import pysam.bcftools

from weald._errors import InputError
from weald._files import StrPath, staged
from weald._opening import content_head, is_bgzf, is_gzip
from weald.records._htslib import opening
from weald.records._paths import local_file

_CSI_SHIFT = 14


def build_index(path: StrPath, *, csi: bool = False) -> Path:
    """Index a sorted BGZF VCF, a BCF, BAM or CRAM, or a FASTA, and give the index's path.

    With `csi`, VCF and BAM get the kind of index that reaches past 512 Mb, as wheat's chromosomes do.
    """
    local, head = Path(local_file(path)), content_head(path, 16)
    if not is_bgzf(path) and (is_gzip(path) or not head.startswith((b">", b"CRAM"))):
        raise InputError(f"{path}: only BGZF, CRAM and plain FASTA can be indexed. Compress it with bgzip.")
    problem = "cannot index it. It must be whole and sorted, and needs csi=True if a contig is over 512 Mb"
    with staged(local.parent) as place, opening(path, problem):
        index = place(local.name + _index_suffix(path, head, csi))
        try:
            _write_index(str(local), head, str(index), csi)
        except pysam.SamtoolsError:
            raise ValueError from None
    return Path(path).with_name(index.name)


def _index_suffix(path: StrPath, head: bytes, csi: bool) -> str:
    suffixes = {
        b"##fileformat=VCF": ".csi" if csi else ".tbi",
        b"BCF\2": ".csi",
        b"BAM\1": ".csi" if csi else ".bai",
        b"CRAM": ".crai",
        b">": ".fai",
    }
    for start, suffix in suffixes.items():
        if head.startswith(start):
            return suffix
    raise InputError(f"{path}: only VCF, BCF, BAM, CRAM and FASTA are indexed, and this is none of them.")


def _write_index(path: str, head: bytes, index: str, csi: bool) -> None:
    if head.startswith(b"##"):
        pysam.tabix_index(path, preset="vcf", index=index, csi=csi, min_shift=_CSI_SHIFT if csi else -1)
    elif head.startswith(b"BCF"):
        pysam.bcftools.index("-o", index, path, catch_stdout=False)
    elif head.startswith(b">"):
        pysam.faidx(path, "--fai-idx", index, "--gzi-idx", f"{os.path.splitext(index)[0]}.gzi")
    else:
        pysam.index(*["-c"] * csi, "-o", index, path, catch_stdout=False)
