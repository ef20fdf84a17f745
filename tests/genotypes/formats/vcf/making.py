"""Writing small VCF and BCF files, and reading them into plain values."""

import gzip
import struct
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pysam

from weald._genotypes.formats.vcf.header import htslib_reading
from weald._genotypes.formats.vcf.source import open_vcf
from weald._opening import BGZF_END

META = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=chr2A>
##contig=<ID=007>
##contig=<ID=X>
##FILTER=<ID=q10,Description="Low quality">
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=END,Number=1,Type=Integer,Description="End">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">
##FORMAT=<ID=PID,Number=1,Type=String,Description="Phase set">
"""
FIRST_LINE = META.count("\n") + 2


def header(samples):
    names = "\t".join(f"s{number}" for number in range(samples))
    return f"{META}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}\n".encode()


def line(calls, alt="C", keys="GT", chrom="1", pos=5, name="."):
    return (
        "\t".join([chrom, str(pos), name, "A", alt, ".", ".", ".", keys, *calls.split(" ")]).encode() + b"\n"
    )


def block(content):
    packed = zlib.compress(content, 1, wbits=-15)
    size, footer = struct.pack("<H", len(packed) + 25), struct.pack("<II", zlib.crc32(content), len(content))
    return BGZF_END[:16] + size + packed + footer


def bgzf(content, block_size=60_000):
    starts = range(0, len(content), block_size)
    return b"".join(block(content[start : start + block_size]) for start in starts) + BGZF_END


def plain_bcf(text, folder):
    """The uncompressed BCF that htslib makes of a VCF."""
    path = folder / "converted.bcf"
    with htslib_reading([text]) as source, pysam.VariantFile(str(path), "wb", header=source.header) as target:
        for record in source:
            target.write(record)
    return gzip.decompress(path.read_bytes())


def plain_values(chunks, samples):
    """Each variant's site and counts (None for missing), and the notes, however they were chunked."""
    rows, notes = [], Counter()
    for chunk in chunks:
        codes, missing = chunk.calls, 255
        if not chunk.scale:
            assert codes.shape[1] == (samples + 3) // 4
            codes = (codes[:, :, None] >> np.arange(0, 8, 2) & 3).reshape(len(codes), 4 * codes.shape[1])
            assert not codes[:, samples:].any()
            codes, missing = codes[:, :samples], 3
        for site, row in zip(chunk.variants.to_pylist(), codes.tolist(), strict=True):
            counts = [None if code == missing else code / max(chunk.scale, 1) for code in row]
            rows.append((tuple(site.values()), counts))
        notes += chunk.notes
    return rows, dict(notes)


def read(path, dosages=False, **cutting):
    source = replace(open_vcf(path, dosages=dosages), **cutting)
    chunks = (chunk for part in source.parts() for chunk in source.read(part))
    return plain_values(chunks, len(source.samples.ids))
