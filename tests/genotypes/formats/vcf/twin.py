"""The kernels' twin: the whole file in memory, and every record given to htslib."""

import gzip
import struct

from genotypes.formats.vcf.making import plain_values, read

from weald._errors import InputError
from weald._genotypes.formats.vcf.batches import RecordError
from weald._genotypes.formats.vcf.htslib import read_records
from weald._genotypes.formats.vcf.source import open_vcf

REFUSED = "refused"


def by_htslib(path, dosages=False):
    content = path.read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    try:
        header = open_vcf(path).header
        body = content[header.size :]
        lines = (line.rstrip(b" \t\r") for line in body.split(b"\n"))
        records = _binary_records(body) if header.binary else filter(None, lines)
        rows = read_records(header, list(enumerate(records)), dosages)
    except (InputError, RecordError, struct.error):
        return REFUSED
    return plain_values(rows.chunks(), len(header.samples))


def by_kernels(path, dosages=False, **cutting):
    try:
        return read(path, dosages, **cutting)
    except InputError:
        return REFUSED


def _binary_records(body):
    while body:
        length = 8 + sum(struct.unpack_from("<II", body))
        yield struct.unpack_from(f"{length}s", body)[0]
        body = body[length:]
