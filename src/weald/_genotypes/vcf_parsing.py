"""A batch of records to rows of calls."""

from collections.abc import Iterator

from weald._genotypes.vcf_batches import Batch
from weald._genotypes.vcf_header import Header
from weald._genotypes.vcf_htslib import read_records
from weald._genotypes.vcf_rows import Rows


def parse(header: Header, batch: Batch, dosages: bool) -> Iterator[Rows]:
    content, at, records = batch.data[: batch.size].tobytes(), 0, []
    while at < len(content):
        if header.binary:
            end = at + 8 + int(batch.data[at : at + 8].view("<u4").sum())
            records.append((batch.offset + at, content[at:end]))
        else:
            end = content.index(b"\n", at) + 1
            if line := content[at:end].rstrip(b" \t\r\n"):
                records.append((batch.offset + at, line))
        at = end
    yield read_records(header, records, dosages)
