"""A trait's results for some of the variants, in a file: for `gather`, and for a run that goes block by
block.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from weald._archived_records import RecordFile
from weald._association.views import LocusView
from weald._study.findings import Findings
from weald._study.loci import Tables
from weald._study.saved.traits import IN_FINDINGS

SUFFIX = "part"


@dataclass(frozen=True)
class Part:
    """What `assoc --null` found. The trait has that `number` in its null model, and that `digest`.

    `contigs` are the chromosomes of its kinship. The run read so many `variants`, and its regions left some
    `outside`.
    """

    described: Findings
    tables: Tables
    number: int
    digest: str
    contigs: Sequence[str]
    variants: int
    outside: int


PART_FILE = RecordFile("part of a scan", 1, Part, (Tables, LocusView, *IN_FINDINGS))
BLOCK_FILE = RecordFile("block of a scan", 1, Tables, (LocusView,))
