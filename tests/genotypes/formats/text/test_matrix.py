"""Matrices of numbers: their codings, which way round they are, and their maps."""

import math
from decimal import Decimal

import numpy as np
import pytest
from genotypes.formats.text.writing import matrix_rows, plain, text_of
from hypothesis import given
from hypothesis import strategies as st

from weald import InputError, read_genotypes
from weald._genotypes.formats.text.numbers import Coding, Seen, read_numbers
from weald._genotypes.formats.text.rows import PADDING, WRONG_CELL, keys_of
from weald._genotypes.source import ROUNDED

_ = None
MAP = "SNP,Chromosome,Position\nv1,2,70\nother,9,9\nv0,1,50\n"
TWO = [[0, 1, 2], [2, 2, 1]]


def matrix(save, values, by_marker=False, corner="taxa", delimiter="\t"):
    return save(text_of(matrix_rows(values, by_marker, corner), delimiter), "a.txt")


def counts(genotypes):
    return [row for _site, row in plain(genotypes)]


@pytest.mark.parametrize("by_marker", [False, True])
@pytest.mark.parametrize(
    ("cells", "options", "expected", "ploidy"),
    [
        ("0|1|2.0|NA", {}, [0, 1, 2, _], 2),
        ("-1|0|1|", {}, [0, 1, 2, _], 2),
        ("0|0.5|1|NaN", {}, [0, 1, 2, _], 2),
        ("0|1|2|-1", {}, [0, 1, 2, _], 2),
        ("9|1|2|-9", {}, [_, 1, 2, _], 2),
        ("0|5|2|-999", {}, [0, _, 2, _], 2),
        ("0|3|2|gone", {"na_values": ["3", "gone", "0"]}, [0, _, 2, _], 2),
        ("0.49|1,5|2.001|1e-3", {}, [0, 2, 2, 0], 2),
        ("0.126|1.5|2|-", {"dosages": True}, [0.13, 1.5, 2, _], 2),
        ("-0.75|0.2|1|-1", {"dosages": True}, [0.25, 1.2, 2, 0], 2),
        ("0|3|4|9", {}, [0, 3, 4, _], 4),
        ("6|5|4|0.5", {"dosages": True}, [6, 5, 4, 0.52], 6),
    ],
)
def test_codings(save, by_marker, cells, options, expected, ploidy):
    genotypes = read_genotypes(matrix(save, [cells.split("|")] * 2, by_marker), map=save(MAP), **options)
    assert (counts(genotypes), genotypes.ploidy) == ([expected] * 2, ploidy)
    assert genotypes.notes == ({ROUNDED: 2} if "0.49" in cells else {})


@given(
    st.text("0123456789.-+eE", min_size=1, max_size=7)
    | st.floats(-3, 3).map(repr)
    | st.floats(0, 2).map("{:.25f}".format)
)
def test_a_number_is_read_as_python_reads_it(cell):
    line, values = f"id\t{cell}\n".encode(), np.zeros((1, 1), np.float32)
    data = np.frombuffer(line + bytes(PADDING), np.uint8)
    fault = read_numbers(keys_of([]), data, len(line), 9, np.zeros((1, 1, 2), np.int64), values)[1]
    try:
        expected = float(cell)
    except ValueError:
        expected = None
    if expected is None or Decimal(cell).as_tuple().exponent > 30:
        assert fault == WRONG_CELL
    elif not fault or abs(Decimal(cell).as_tuple().exponent) < 1000:
        assert (fault, values[0, 0]) == (0, np.float32(expected))


@given(
    st.lists(st.floats(0, 4, width=32) | st.sampled_from([0.5, 1, 2, -9, math.nan]), min_size=1),
    st.booleans(),
)
def test_codes_equal_their_plain_twin(values, dosages):
    array, seen = np.array([[*values, 2]], np.float32), Seen()
    seen.add(array)
    coding, known = Coding.of(seen.values(), [], str), [value for value in values if value >= 0]
    top = max(2, math.ceil(max(known, default=0) - 0.05))
    unit = (100 if top == 2 else 50) if dosages and any(value % 1 for value in known) else 1
    codes, fractions = coding.codes(array, dosages)
    assert codes[0, :-1].tolist() == [
        int(min(value, top) * unit + 0.5) if value >= 0 else 255 for value in values
    ]
    assert fractions[0, :-1].tolist() == [value >= 0 and value % 1 > 0 for value in values]


@pytest.mark.parametrize(
    "text",
    [
        MAP,
        "v0 1 50\nv1 2 70\n",
        "1 v0 0 50\n2 v1 0.5 70\n",
        "1\tv0\t0\t50\tA\tG\n2\tv1\t0\t70\tC\tT\n",
        '"","pos","chr","Probe"\n"1",5e+01,1,"v0"\n"2",70.0,2,"v1"\n',
        "marker;cM;LG;bp\nv0;0,5;1;50\nv1;2;2;70\n",
    ],
)
def test_maps(save, text):
    variants = read_genotypes(matrix(save, TWO), map=save(text)).variants.to_pydict()
    assert variants == {
        "chrom": ["1", "2"],
        "pos": [50, 70],
        "id": ["v0", "v1"],
        "ref": ["?"] * 2,
        "alt": ["?"] * 2,
    }


def test_a_map_in_centimorgans_that_lacks_a_marker(save, caplog):
    genotypes = read_genotypes(matrix(save, TWO), map=save("marker,chr,pos\nv0,1,12.5\nV-1,1,20\n"))
    assert genotypes.variants.select(["chrom", "pos"]).to_pydict() == {
        "chrom": ["1", "0"],
        "pos": [12_500_000, 0],
    }
    assert "look like centimorgans" in caplog.text and "'v1' beside 'V-1'" in caplog.text


@pytest.mark.parametrize(
    ("text", "marker_map"),
    [
        ("marker,chrom,pos,REF,ALT,S0,S1\nv0,1,50,A,G,0,2\nv1,1,70,T,C,1,NA\n", None),
        (
            ""
            ""
            ""
            "CHR\tSNP\t(C)M\tPOS\tCOUNTED\tALT\tS0\tS1\n1\tv0\t0\t50\tG\tA\t0\t2\n1\tv1\t0\t70\tC\tT\t1\tNA\n",
            None,
        ),
        (
            "FID IID PAT MAT SEX PHENOTYPE v0_G v1_C\nf S0 0 0 1 -9 0 1\nf S1 0 0 2 -9 2 NA\n",
            "1 v0 0 50 G A\n1 v1 0 70 T C\n",
        ),
        (
            '"","line","v0","v1"\n"1","S0",0,1\n"2","S1",2,NA\n',
            "id,chr,pos,ref,alt\nv0,1,50,A,G\nv1,1,70,T,C\n",
        ),
    ],
)
def test_columns_that_describe_the_rows_and_name_the_counted_allele(save, text, marker_map):
    genotypes = read_genotypes(save(text, "a.txt"), map=save(marker_map) if marker_map else "none")
    assert (plain(genotypes), genotypes.samples.ids) == (
        [("v0 A G", [0, 2]), ("v1 T C", [1, _])],
        ["S0", "S1"],
    )
    assert genotypes.variants["pos"].to_pylist() == [50, 70]


@pytest.mark.parametrize(
    ("corner", "by_marker", "warned"), [("taxa", False, False), ("SNP", True, False), ("", False, True)]
)
def test_without_a_map_the_header_says_which_way_round_it_is(save, caplog, corner, by_marker, warned):
    assert counts(read_genotypes(matrix(save, TWO, by_marker, corner, ","), map="none")) == TWO
    assert ("nothing says whether its rows" in caplog.text) == warned


@pytest.mark.parametrize(
    ("text", "marker_map", "cause"),
    [
        ("id,v0,v1\na,0,1\nb,2,171.5\n", MAP, r"line 3, column 3 \('v1'\): 171.5 is not a count"),
        ("id,v0,v1\na,2,1\nb,2,1\nTotal,4,2\n", MAP, "the last row, 'Total', seems to sum up"),
        ("id,v0,v1\na,0,1\n", MAP.replace("70", "70.000"), "'70.000' is not a whole number.*thousands"),
        ("id,v0,v1\na,-2,1\nb,2,0\n", MAP, "-2 is not a count"),
        ("id,v0,v1\na,0,1\nb,AG,1\n", MAP, "line 3, column 2 .*'AG' is not a call"),
        ("id,v0,v1\na,0,1\nb,2\nc,1,1\n", MAP, "line 3: the line has fewer"),
        ("id,v0,v1\na,0,1\n,2,1\n", MAP, "the row has no name"),
        ("v0,v1\n" + "0,1\n" * 5, MAP, "column 1 must name the rows"),
        ("id,V.0,V.1\na,0,1\n", MAP, "none of its markers is in .*'V.0' beside 'v0'"),
        ("id,v0,v1\na,0,1\n", MAP + "v0,3,3\n", "has 'v0' more than once"),
        ("id,v0,v1\na,0,1\n", "v0 50 1\nv1 70 1\n", "Head them marker, chrom and pos"),
        ("id,v0,v1\na,0,1\n", None, "not a genotype file.*--map FILE or --map none"),
    ],
)
def test_refusals(save, text, marker_map, cause):
    with pytest.raises(InputError, match=cause):
        read_genotypes(save(text, "a.txt"), map=marker_map and save(marker_map))
