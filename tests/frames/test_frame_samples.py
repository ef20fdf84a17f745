"""The public sample files."""

import csv

import numpy as np
import pytest
from sheets import read_trait

from weald import InputError, detect_schema, read_frame
from weald._genotypes.source import Samples


@pytest.mark.parametrize(
    ("name", "shape", "nulls"),
    [
        ("datasets/homes/homes.csv", (200, 9), 57),
        ("datasets/homes/homesAllMissing.csv", (200, 9), 239),
        ("datasets/homes/homesNAN.csv", (200, 9), 57),
        ("datasets/homes2/homes.csv", (200, 9), 57),
        ("datasets/homes3/homes.csv", (148, 9), 0),
        ("datasets/iris/iris.csv", (150, 6), 0),
        ("datasets/csv_mix/quotes1.csv", (30, 3), 0),
        ("docs/data.csv", (9, 9), 10),
        ("io/frame_1.csv", (2, 4), 0),
        ("io/frame_2.csv", (2, 4), 0),
        ("io/frame_3.csv", (2, 4), 3),
        ("io/nan_integers_4.csv", (8, 4), 2),
        ("io/nan_integers_5.csv", (8, 4), 14),
        ("io/nan_integers_6.csv", (8, 4), 21),
        ("io/sparse_7.csv", (13, 4), 48),
        ("io/sparse_8.csv", (2, 30), 58),
        ("io/transfusion_3.csv", (748, 5), 0),
        ("io/transfusion_3.single.csv", (748, 5), 0),
        ("schema/FrameA.csv", (3, 4), 0),
        ("schema/FrameB.csv", (2, 3), 0),
    ],
)
def test_systemds_files(shared_data, name, shape, nulls):
    path = shared_data / "formats/systemds" / name
    frame = read_frame(path)
    assert (frame.shape, sum(column.null_count for column in frame.table.columns)) == (shape, nulls)
    assert detect_schema(path) == frame.schema


def test_systemds_values(shared_data):
    def rows(name):
        return [
            tuple(row.values())
            for row in read_frame(shared_data / "formats/systemds" / name).table.to_pylist()
        ]

    assert rows("io/frame_3.csv") == [(None, 1, "five", None), (None, 2, "four", "new york")]
    assert rows("schema/FrameB.csv") == [("Str12", 13.0, True), ("Str25", 26.0, False)]
    assert rows("io/transfusion_3.csv") == rows("io/transfusion_3.single.csv")
    with (shared_data / "formats/systemds/datasets/csv_mix/quotes1.csv").open() as file:
        assert rows("datasets/csv_mix/quotes1.csv") == [
            tuple(map(str.strip, row)) for row in csv.reader(file)
        ]


def test_the_original_rice_table_gives_the_clean_one_s_traits(shared_data):
    folder = shared_data / "cohorts/rice_44k"
    families, ids = zip(
        *(line.split()[:2] for line in (folder / "rice.fam").read_text().splitlines()), strict=True
    )
    samples, clean, original = Samples(ids, families), folder / "pheno.csv", folder / "sativas413.pheno"
    for ours, theirs in zip(read_frame(clean).names[2:], read_frame(original).names[2:], strict=True):
        a, b = read_trait(clean, ours, samples), read_trait(original, theirs, samples, id_column="NSFTVID")
        np.testing.assert_equal((a.rows, a.values, a.labels), (b.rows, b.values, b.labels))
    with pytest.raises(InputError, match="try --id-column 'NSFTVID'"):
        read_trait(original, "amylose_content", samples)
