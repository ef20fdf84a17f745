import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import boxplot_stats
from matplotlib.image import imread
from report.made_up import findings

from weald._report.drawing.plots import Plot, new_axes
from weald._report.drawing.scales import Scale
from weald._report.drawing.thinning import stacks
from weald._report.figures.loci import _box_and_whiskers
from weald._report.page import write_report


@given(st.floats(-1, 1), st.floats(1e-6, 2), st.integers(-12, 12))
def test_each_tick_is_labelled_with_its_own_place(start, length, power):
    scale = Scale("x", start * 10.0**power, (start + length) * 10.0**power).ticked(6)
    assert 2 <= len(scale.ticks) <= 7
    raised = scale.title.partition("10")[2].rstrip(")").translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789"))
    for place, text in scale.ticks:
        read = float(text.replace(",", "").replace("\N{MINUS SIGN}", "-")) * 10.0 ** int(raised or 0)
        assert scale.share(read) == pytest.approx(scale.share(place), abs=1e-6)
        assert -1e-6 <= scale.share(place) <= 1 + 1e-6


@pytest.mark.parametrize("values", [[], [np.nan], [0, 0], [1e300, 1e300], [3, np.inf]])
def test_a_scale_around_next_to_nothing_has_a_length(values):
    scale = Scale.around("", values)
    assert scale.start < scale.end
    assert scale.ticked(6).ticks


def test_stacks_cover_their_dots_and_no_gaps():
    places = np.random.default_rng(0).exponential(8, (3000, 2))
    ends = stacks(places, 3)
    assert len(ends) < 800
    along = (ends[:, :1] + np.linspace(0, 1, 30)[:, None] * (ends[:, 1:] - ends[:, :1])).reshape(-1, 2)
    along = np.unique(along, axis=0)
    distances = np.hypot(*(places[:, None] - along).T)
    assert distances.min(axis=0).max() < 1.5
    assert distances.min(axis=1).max() < 1.5


@given(st.lists(st.integers(-50, 50), min_size=1))
def test_a_box_and_its_whiskers_are_matplotlibs(values):
    (theirs,) = boxplot_stats(np.array(values, float))
    names = ("whislo", "q1", "med", "q3", "whishi")
    assert _box_and_whiskers(np.array(values, float)) == pytest.approx([theirs[name] for name in names])


def test_a_dot_is_at_the_same_place_in_every_kind_of_file(tmp_path):
    axes = new_axes(Scale("$a<b$", 0, 10), Scale("y", 0, 10))
    axes.dots([2], [7], "#ff0000", 6)
    for kind in ("svg", "png", "pdf"):
        Plot("dot", "A & B", "", axes.figure).save(tmp_path, kind)
    x, y = 72 * (0.8 + 0.2 * 3.55), 72 * (0.15 + 0.3 * 2.7)
    red = np.argwhere((imread(tmp_path / "dot.png")[..., :3] == [1, 0, 0]).all(axis=2))
    assert (red.mean(axis=0) + 0.5) * 72 / 300 == pytest.approx([y, x], abs=0.3)
    parts = list(ElementTree.parse(tmp_path / "dot.svg").getroot())
    assert parts[-1].get("d").startswith(f"M{x:.1f} {y:.1f}")
    assert "$a<b$" in [part.text for part in parts]
    assert b"/FontFile2" in (tmp_path / "dot.pdf").read_bytes()


def test_threads_write_the_pages_that_one_does(tmp_path):
    def page(classes, name):
        write_report(findings(classes=classes), tmp_path / f"{name}{classes}")
        return (tmp_path / f"{name}{classes}").read_bytes()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(page, [0, 2, 3, 5], "tttt"))
    assert together == [page(classes, "alone") for classes in (0, 2, 3, 5)]


def test_a_page_needs_no_matplotlib():
    code = "import sys, weald._api.fit, weald._api.blup; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
