"""What a reader of one genotype format provides."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from weald.records._regions import Region

MISSING_CALL = 3
MISSING_CODE = 255
PLACEHOLDERS = ("", ".", "<*>", "<NON_REF>")  # in ALT, these name no allele
EMPTY_ALTS = (*PLACEHOLDERS, "0")  # with PLINK's, which some files use as a real allele
NO_ALT = "records skipped for having no ALT allele"
NO_ALT_VARIANTS = "variants without an ALT allele were skipped"
NO_ALT_STORED = "sites without an ALT allele are kept for `predict` alone"
ROUNDED = "records whose dosages were rounded to calls"
MIXED_PLOIDY = "records of mixed ploidy had their calls scaled to the highest"
HALF_CALLS = "half-calls read as missing"
NEGATIVE_POSITION = "variants with a negative position were skipped, as PLINK does"
REPEATED = "variants that an earlier file has too were skipped"
OUTSIDE_REGION = "variants lay outside --region"
NO_CONTIG = "0"  # of a marker without a place, as in PLINK
UNKNOWN_ALLELE = "?"  # for a matrix of numbers whose map names no alleles
UNSTATED = 0  # a ploidy that the file does not give, as when it holds only dosages
VARIANTS = pa.schema(
    [
        ("chrom", pa.string()),
        ("pos", pa.int64()),
        ("id", pa.string()),
        ("ref", pa.string()),
        ("alt", pa.string()),
    ]
)
QUALITY = pa.field("quality", pa.float32())
"""A further column of a reader's variants, if its file gives the quality of imputation."""


@dataclass(frozen=True)
class Samples:
    """IDs as text, with family IDs and sexes (1 male, 2 female, 0 unknown) where the file has them."""

    ids: Sequence[str]
    families: Sequence[str] | None = None
    sexes: Sequence[int] | None = None


@dataclass(frozen=True)
class Chunk:
    """Consecutive variants, one for each ALT allele, and their calls.

    `variants` has the `VARIANTS` schema; an ID is null where the file gives none. `calls` is uint8 with
    one row a variant. Where `scale` is 0 a byte holds four samples, the first in the low bits, each an
    ALT count or `MISSING_CALL`, and spare bits are zero. Otherwise a byte is one sample's ALT count or
    dosage times `scale`, or `MISSING_CODE`. `notes` counts what was skipped or changed, by a phrase
    that reads well after a number in the log. An `empty` chunk has a row for each of some sites without an
    ALT allele, which only `predict` uses. They are kept apart so as not to change the scale of the variants.
    `ploidy` is the count of a sample that has only the ALT allele, or `UNSTATED`.
    """

    variants: pa.Table
    calls: np.ndarray
    scale: int = 0
    notes: Counter[str] = field(default_factory=Counter)
    empty: bool = False
    ploidy: int = 2


class StreamingReader(Protocol):
    """One open file. It holds no handle and no calls, so it can be sent to a worker."""

    @property
    def path(self) -> str: ...

    @property
    def samples(self) -> Samples: ...

    def parts(self) -> Sequence[Any]:
        """Small descriptions of pieces that can be read apart, in order. They depend on the file alone."""

    def read(self, part: Any) -> Iterator[Chunk]:
        """The piece's variants, in chunks of a bounded size."""


@runtime_checkable
class Indexed(Protocol):
    """A source that may have an index."""

    def parts_in(self, regions: Sequence[Region]) -> tuple[Sequence[Any], list[str]] | None:
        """Parts that hold at least the regions, and all the file's contigs. None without an index."""


def sample_names(samples: Samples) -> list[str]:
    """The IDs or, where families repeat one, FID_IID as PLINK writes it."""
    if samples.families is None or len(set(samples.ids)) == len(samples.ids):
        return list(samples.ids)
    return [f"{family}_{name}" for family, name in zip(samples.families, samples.ids, strict=True)]
