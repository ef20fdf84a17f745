"""A BGEN file's dosages, decoded only when they are asked for. That suits a run that reads each just once."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from weald._errors import InputError
from weald._genotypes.formats.bgen.source import Bgen
from weald._genotypes.packing import dosage_scale
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.source import VARIANTS, Samples


@dataclass(frozen=True)
class _Records:
    """`places` has a row for each variant: its record's number, offset, size and alleles, and which ALT it
    is.
    """

    file: Bgen
    places: np.ndarray
    scale = dosage_scale(2)
    ceiling = 2
    states_ploidy = True

    @property
    def count(self) -> int:
        return len(self.places)

    def fill(self, start: int, out: np.ndarray) -> None:
        with open(self.file.path, "rb") as file:
            for row, (number, offset, size, alleles, alt) in enumerate(
                self.places[start : start + len(out)].tolist()
            ):
                file.seek(offset)
                try:
                    decoded = self.file.decoded(file.read(size), alleles)
                except ValueError as error:
                    raise self.file.damaged(number, error) from None
                if decoded.ploidy > 2:
                    raise InputError(
                        f"{self.file.path}, variant {number + 1:,}: its ploidy is above 2. Run `weald import "
                        "--dosages` on the file, and give the store."
                    )
                out[row] = decoded.codes[alt]


class BgenReader(RandomAccessReader):
    def __init__(self, file: Bgen) -> None:
        self.files, self.notes, self._samples = [file.path], Counter(), file.samples
        places, rows, tables = list[Any](), list[Any](), []
        for number, _, site, offset in file.sites():
            try:
                for alt, row in file.rows_of(site, self.notes):
                    places += number, offset, site.data_bytes, len(site.alleles), alt
                    rows.append(row)
            except ValueError as error:
                raise file.damaged(number, error) from None
            if rows and (len(rows) >= 1 << 16 or number == file.header.variants - 1):
                tables.append(pa.table(list(map(list, zip(*rows, strict=True))), schema=VARIANTS))
                rows.clear()
        self.pieces = [_Records(file, np.array(places, np.int64).reshape(-1, 5))]
        self._table = pa.concat_tables([VARIANTS.empty_table(), *tables])

    def read_samples(self) -> Samples:
        return self._samples

    def read_variants(self) -> pa.Table:
        return self._table
