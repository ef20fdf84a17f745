"""PLINK 1 file sets. As in PLINK 2, the first allele of the .bim is ALT."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._genotypes.formats.sidecars import companion, read_sample_table, read_variant_table, with_quality
from weald._genotypes.packing import from_plink, pack, row_bytes
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.source import Samples
from weald._genotypes.stamps import Stamp, read_into
from weald._opening import raw_head

_HEADER_BYTES = 3
_ROWS_CHECKED = 256


@dataclass(frozen=True)
class _ByVariant:
    file: Stamp
    samples: int
    count: int
    scale: int = 0
    ceiling: int = 2
    states_ploidy: bool = True

    def fill(self, start: int, out: np.ndarray) -> None:
        self.file.check()
        self._read(start, out)
        from_plink(out, self.samples)

    def _read(self, start: int, out: np.ndarray) -> None:
        read_into(self.file.path, _HEADER_BYTES + start * out.shape[1], out)


class _BySample(_ByVariant):
    """The layout of early PLINK versions, with a row for each sample."""

    def _read(self, start: int, out: np.ndarray) -> None:
        variants = np.arange(start, start + len(out))
        rows = np.memmap(
            self.file.path, np.uint8, "r", _HEADER_BYTES, (self.samples, row_bytes(self.count, 0))
        )
        out[:] = pack(((rows[:, variants // 4] >> (2 * (variants % 4)).astype(np.uint8)) & 3).T)


def _check_spare_bits(path: str, samples: int, variants: int) -> None:
    """A .fam that lost up to three lines still fits the size, and would give calls to the wrong samples.

    Writers fill the end of each row with a constant, so bits that vary there are someone's calls.
    """
    width, spare = row_bytes(samples, 0), set()
    with open(path, "rb", buffering=0) as file:
        for row in range(0, variants, max(1, variants // _ROWS_CHECKED)):
            file.seek(_HEADER_BYTES + (row + 1) * width - 1)
            spare.add(file.read(1)[0] >> 2 * (samples % 4))
    if len(spare) > 1:
        raise InputError(
            f"{path}: it has calls for more than the {samples:,} samples of its .fam, so lines seem to have "
            "been removed from that. Restore the .fam, and drop samples with --remove."
        )


class PlinkReader(RandomAccessReader):
    keeps_empty_sites = True

    def __init__(self, path: str) -> None:
        bed, by_variant = Stamp.of(path), raw_head(path, _HEADER_BYTES)[-1] == 1
        self._bim = Stamp.of(companion(path, ".bim", ".bim.zst", ".bim.gz", ".pvar"))
        self._fam = Stamp.of(companion(path, ".fam", ".psam"))
        samples, variants = len(self.samples.ids), len(self.variants)
        rows, columns = (variants, samples) if by_variant else (samples, variants)
        expected = _HEADER_BYTES + rows * row_bytes(columns, 0)
        if bed.size != expected:
            raise InputError(
                f"{path}: it has {bed.size:,} bytes, but the {samples:,} samples of its .fam and the "
                f"{variants:,} variants of its .bim need {expected:,}. One of the three files is cut short, "
                "or they do not belong together."
            )
        if by_variant and samples % 4:
            _check_spare_bits(path, samples, variants)
        self.files = [bed.path, self._bim.path, self._fam.path]
        self.pieces = [(_ByVariant if by_variant else _BySample)(bed, samples, variants)]
        self.notes = Counter()

    def read_samples(self) -> Samples:
        self._fam.check()
        return read_sample_table(self._fam.path)

    def read_variants(self) -> pa.Table:
        self._bim.check()
        records = read_variant_table(self._bim.path)
        return with_quality(records, np.zeros(len(records), np.int64))
