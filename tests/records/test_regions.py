import subprocess
import sys

import pytest

from weald._errors import InputError
from weald.records._regions import OPEN_END, parse_region, parse_regions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr1:1,001-2,000", [("chr1", 1000, 2000)]),
        ("chr1:5", [("chr1", 4, 5)]),
        ("1:7-, X", [("1", 6, OPEN_END), ("X", 0, OPEN_END)]),
        ("1:1,000-2,000,2:5,22", [("1", 999, 2000), ("2", 4, 5), ("22", 0, OPEN_END)]),
        ("1:5,100:20", [("1", 4, 5), ("100", 19, 20)]),
        ("{HLA:01}:3-4,{HLA:02}", [("HLA:01", 2, 4), ("HLA:02", 0, OPEN_END)]),
    ],
)
def test_regions(text, expected):
    assert parse_regions(text) == expected


def test_a_known_contig_may_hold_a_colon():
    assert parse_region("HLA:01", {"HLA:01"}) == ("HLA:01", 0, OPEN_END)


@pytest.mark.parametrize("text", ["", ",", "1:", ":5", "1:9-5", "1:0", "1:a-b", "1:1.5-2", "1:" + "9" * 5000])
def test_bad_regions(text):
    with pytest.raises(InputError, match="chr1:500-900"):
        parse_regions(text)


def test_regions_load_no_heavy_library():
    code = "import sys, weald.records._regions; print({'pysam', 'google.protobuf'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
