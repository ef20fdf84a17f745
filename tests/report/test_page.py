import re
from html import unescape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.made_up import findings, ranking, table_findings
from sklearn.metrics import roc_auc_score

from weald._report.drawing.thinning import visible
from weald._report.formatting import number
from weald._report.measures import Scored, best
from weald._report.page import write_report


@pytest.fixture
def page(tmp_path):
    def write(found):
        write_report(found, tmp_path / "page.html")
        html = (tmp_path / "page.html").read_text(encoding="utf-8")
        html = re.sub(r'"data:image[^"]*"', "", html)
        assert not re.search(r"\b(nan|inf)\b|https?:", html)
        return unescape(re.sub("</?span>", "", html))

    return write


def figures(html):
    return re.findall(r'<figure id="(\w+)"', html)


def test_a_study_of_classes_starts_with_its_findings_and_has_every_part(page):
    found = findings()
    html = page(found)
    assert figures(html) == ["manhattan", "importance", "curve", "roc", "qq", "components"]
    right = np.mean(found.forest.out_of_bag.argmax(axis=1) == found.observed)
    parts = [
        "3 loci are significant across the genome",
        "The most important locus in the forest is led by rs2407, at 10:6,018,500 (genes: EDAR, CCDC138).",
        f"{right:.1%} of the samples are classified correctly",
        f"The AUC is {roc_auc_score(found.observed, found.forest.out_of_bag[:, 1]):.3f}",
        "adjusted for age, sex and 2 principal components",
        found.notes.warnings[0],
        "<svg",
        "1,234 variants had a minor allele frequency below 0.01",
        "cannot be below 1/101",
        found.notes.command,
    ]
    places = [html.index(part) for part in parts]
    assert places == sorted(places)
    assert "samples were absent" not in html


def test_a_regression_shows_observed_against_predicted(page):
    found = findings(classes=0)
    html = page(found)
    explained = 1 - np.mean((found.forest.out_of_bag[:, 0] - found.observed) ** 2) / found.observed.var()
    assert figures(html) == ["manhattan", "importance", "curve", "observed", "qq", "components"]
    assert f"explain {explained:.1%} of the trait's variance" in html


def test_a_table_gets_the_parts_that_apply(page):
    html = page(table_findings(["petal", "sepal"], classes=12))
    assert figures(html) == ["bars", "curve", "roc"]
    assert "The most important columns are sepal and petal." in html
    assert "ranked but not tested" in html
    assert "variant" not in html[html.index("<body>") : html.index("What was filtered")]


def test_it_claims_no_more_than_the_tests_allow(page):
    found = findings()
    assert "With only 10 shuffled traits, no locus can reach" in page(findings(permutations=10))
    unremarkable = found.loci.slice(3)
    assert "No locus is significant" in page(findings(ranking=found.ranking, loci=unremarkable))
    assert "no better than the trait's mean" in page(findings(classes=0, out_of_bag=np.zeros((600, 1))))


@pytest.mark.filterwarnings("error")
def test_studies_with_next_to_nothing_in_them(page):
    flat = ranking(100).slice(0, 1).drop_columns(["p", "q"]).set_column(6, "importance", pa.array([0.0]))
    html = page(findings(ranking=flat, out_of_bag=np.full((600, 2), np.nan), components=np.ones((600, 1))))
    assert "No variant has any importance" in html
    assert "the accuracy is unknown" in html
    assert figures(html) == ["manhattan"]
    one_class = findings(observed=np.zeros(600, int), curve=[(1, 0.5)])
    assert figures(page(one_class)) == ["manhattan", "importance", "qq", "components"]


def test_chromosomes_are_in_natural_order_whatever_the_order_of_rows(page):
    ranked = ranking(100).slice(0, 4).set_column(1, "chrom", pa.array(["chrX", "chr10", "chr2", "chr1"]))
    html = page(findings(ranking=ranked))
    labels = re.findall(r">(\w+)</text>", html[: html.index(">Chromosome<") + 1])
    assert labels == ["1", "2", "10", "X"]


def test_a_million_variants_on_many_contigs_stay_under_five_megabytes(tmp_path):
    ranked = ranking(1_000_000, chromosomes=5000)
    long_names = pc.binary_join_element_wise(ranked["variant"], "ACGT" * 15, "_")
    # Importances that fill the plot hide the fewest points.
    ranked = ranked.set_column(0, "variant", long_names).set_column(6, "importance", ranked["maf"])
    write_report(findings(ranking=ranked, classes=0, samples=200_000), tmp_path / "page.html")
    assert 200_000 < (tmp_path / "page.html").stat().st_size < 5_000_000


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=40))
def test_the_area_under_the_curve_is_scikit_learns_with_ties(pairs):
    observed, score = np.array([(False, 2), (True, 2), *pairs], int).T
    scores = np.c_[1 - score / 5, score / 5]
    area = Scored(table_findings(["a"], observed=observed, out_of_bag=scores)).roc(1).area
    assert area == pytest.approx(roc_auc_score(observed, score))


@given(st.lists(st.integers(-3, 3), min_size=1), st.integers(1, 9))
def test_the_best_rows_are_those_of_a_stable_sort(scores, count):
    table = pa.table({"row": range(len(scores)), "importance": scores})
    assert (
        best(table, count)["row"].to_pylist() == sorted(range(len(scores)), key=lambda i: -scores[i])[:count]
    )


def test_thinning_leaves_every_point_within_reach_of_a_drawn_one():
    x, y = np.random.default_rng(0).normal(100, 8, (2, 3000))
    shown = visible(x, y, 30, 30)
    assert len(shown) < 600
    assert y.argmax() in shown
    assert np.hypot(x[:, None] - x[shown], y[:, None] - y[shown]).min(axis=1).max() < 3


def test_numbers_are_rounded_for_readers():
    written = [number(value) for value in (1234567.8, 999.7, 0.012345, 3e-12, -0.0, None, 2.5e12)]
    assert written == ["1,234,568", "1,000", "0.0123", "3e\N{MINUS SIGN}12", "0", "NA", "2.5e12"]
