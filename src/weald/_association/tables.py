"""Arrays as the columns of result tables."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from weald._genotypes.cohort import Genotypes


def table_of(columns: Mapping[str, object]) -> pa.Table:
    """NaN becomes null, and the arrays are not copied."""
    return pa.table(
        {
            name: pa.array(x, from_pandas=True) if isinstance(x, np.ndarray) else x
            for name, x in columns.items()
        }
    )


def sites_of(genotypes: Genotypes) -> dict[str, pa.ChunkedArray]:
    return {"variant": genotypes.names} | {
        name: genotypes.variants[name] for name in ("chrom", "pos", "ref", "alt")
    }


def with_column(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    """In the place of the column of that name."""
    return table.set_column(table.column_names.index(name), name, pa.array(values, from_pandas=True))
