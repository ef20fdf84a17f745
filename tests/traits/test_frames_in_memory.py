"""Traits in pandas and Polars, given as they are or through Parquet."""

import pandas as pd
import polars as pl
import pytest
from sheets import read_trait

from weald import InputError
from weald._genotypes.source import Samples
from weald._traits.source import SheetSource

Y, PEN = [1.5, 2.5, 4.0], [3, 1, 2]
NUMBERED, NAMED = Samples(["1", "2", "3"]), Samples(["a", "b", "c"])
POLARS = pl.DataFrame({"note": ["x", None, "y"], "IID": list("abc"), "y": Y})


def values(frame, samples):
    return read_trait(SheetSource.of(frame, "pheno").source(), "y", samples).values.tolist()


@pytest.mark.parametrize(
    ("index", "samples"),
    [
        (pd.RangeIndex(1, 4, name="sample"), NUMBERED),
        (pd.RangeIndex(30, 0, -10, name="animal"), Samples(["30", "20", "10"])),
        (pd.Index([1, 2, 3], name="line"), NUMBERED),
        (pd.Index([20230000001.0, 2, 3], name="id"), Samples(["20230000001", "2", "3"])),
        (pd.CategoricalIndex(list("abc"), name="Sorte"), NAMED),
        (
            pd.MultiIndex.from_arrays([[7, 7, 8], [1, 2, 1]], names=["FID", "IID"]),
            Samples([*"121"], [*"778"]),
        ),
    ],
)
def test_an_index_holds_the_ids(tmp_path, index, samples):
    frame = pd.DataFrame({"pen": PEN, "y": Y}, index)
    frame.to_parquet(tmp_path / "a")
    assert values(frame, samples) == values(frame["y"], samples) == values(tmp_path / "a", samples) == Y


def test_unnamed_numbers_that_could_be_the_ids_are_asked_about():
    with pytest.raises(InputError, match="the sample IDs could be"):
        values(pd.DataFrame({"pen": PEN, "y": Y}, [1, 2, 3]), NUMBERED)
    assert values(pd.DataFrame({"line": [1, 2, 3], "y": Y}, PEN), NUMBERED) == Y


@pytest.mark.parametrize(
    "frame",
    [
        POLARS,
        POLARS.lazy(),
        POLARS.cast({"IID": pl.Categorical, "y": pl.Float32}),
        POLARS.cast({"IID": pl.Enum(list("cba")), "y": pl.Decimal(5, 2)}),
        POLARS.with_columns(day=pl.date(2024, 1, 2), none=None),
        pd.DataFrame({"id": ["a", "b", "c", 7], "y": [*Y, "NA"]}),
        pd.DataFrame({"id": list("abc"), "y": Y}).convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_any_kind_of_column(frame):
    assert values(frame, NAMED) == Y
