"""A trait's results for some of the variants, in a file: for `gather`, and for a run that goes block by
block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from weald._archived_records import RecordFile
from weald._association.views import LocusView
from weald._files import StrPath
from weald._genotypes.regions import contigs_of, plain_contig
from weald._study.findings import Findings
from weald._study.loci import Tables
from weald._study.saved.traits import IN_FINDINGS

SUFFIX = "part"


@dataclass(frozen=True)
class Part:
    """What `assoc --null` found. The trait has that `number` in its null model, and that `digest`.

    `contigs` are the chromosomes of its kinship. The run read so many `variants`, and its regions left some
    `outside`. The first `own_counts` of the notes' `filtered` are this run's, and the rest the null model's.
    """

    described: Findings
    tables: Tables
    number: int
    digest: str
    contigs: Sequence[str]
    variants: int
    outside: int
    own_counts: int = -1

    @property
    def is_whole(self) -> bool:
        """Whether it has every chromosome, and no regions."""
        tested = set(map(plain_contig, contigs_of(self.tables.variants)))
        return tested >= set(self.contigs) and not self.described.notes.settings.get("region")


PART_FILE = RecordFile("part of a scan", 2, Part, (Tables, LocusView, *IN_FINDINGS))
BLOCK_FILE = RecordFile("block of a scan", 1, Tables, (LocusView,))


def load_part(path: StrPath) -> Part:
    part = PART_FILE.load(path)
    if part.own_counts >= 0:
        return part
    phrases = [phrase for _, phrase in part.described.notes.filtered]  # version 1 marked the others so
    return replace(part, own_counts=sum(not own.endswith(", for the null model") for own in phrases))
