import base64
import re
import shutil

import pyarrow as pa
import pytest
from report.chromium import Chromium
from report.made_up import findings, loci, peaks, ranking, table_findings

from weald._report.page import write_report

MARKUP = "</script><img src=x>\"'&lt;{{7*7}}<!--"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs Chromium")
    chromium = Chromium(program, tmp_path_factory.mktemp("profile"))
    yield chromium
    chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, and check afterwards that it raised no error and asked for nothing but itself."""
    path = tmp_path / "report.html"

    def opened(found, **size):
        write_report(found, path)
        browser.open(path, **size)
        return browser

    yield opened
    assert browser.seen("Runtime.exceptionThrown", "Log.entryAdded") == []
    asked = [sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:image/png")] == [path.as_uri()]


def point_at_best_lead(page):
    """At the best lead's own point, which is the highest."""
    x, y = page.evaluate("""(() => {
        const svg = document.querySelector("#manhattan svg");
        const [x, y] = JSON.parse(document.querySelector("#manhattan script").textContent)[0];
        const at = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
        return [at.x, at.y];
    })()""")
    drawn = page.evaluate(f"document.elementFromPoint({x}, {y}).outerHTML")
    assert "#d55e00" in drawn, drawn
    page.point_at(x, y)


def test_pointing_at_a_variant_names_it(show):
    page = show(findings())
    assert page.box("#tip")["width"] == 0
    point_at_best_lead(page)
    assert page.texts("#tip")[0].startswith("rs2407\n10:6,018,500 A/G\nmaf ")
    assert page.box("#tip")["width"] > 0
    page.point_at(5, 5)
    assert page.box("#tip")["width"] == 0


def test_the_loci_sort_by_value_in_both_directions(show):
    found = findings()
    page = show(found)
    heads = page.texts("#ranked th")

    def sorted_by(head, read):
        page.click(f"#ranked th:nth-child({heads.index(head) + 1}) button")
        return page.texts(f"#ranked td:nth-child({heads.index(read) + 1})")

    ascending = found.loci.sort_by("importance")["variant"].to_pylist()
    assert sorted_by("Importance", "Variant") == ascending
    assert sorted_by("Importance", "Variant") == ascending[::-1]
    assert sorted_by("Chr", "Chr")[-3:] == ["2", "7", "10"]
    assert sorted_by("Genes", "Genes")[:3] == ["EDAR, CCDC138", "OCA2", ""]


def test_names_from_files_stay_text(show):
    ranked = ranking(3000)
    names = ranked["variant"].to_pylist()
    names[peaks(3000)[0]] = MARKUP
    ranked = ranked.set_column(0, "variant", pa.array(names)).set_column(1, "chrom", pa.repeat("<u>", 3000))
    page = show(
        findings(
            ranking=ranked,
            loci=loci(ranked).set_column(7, "genes", pa.repeat(MARKUP, 33)),
            trait=MARKUP,
            labels=["<u>", MARKUP],
            covariates=[MARKUP],
            warnings=[MARKUP],
            methods=[MARKUP],
            filtered=[(1, MARKUP)],
            command=MARKUP,
            inputs={MARKUP: MARKUP},
        )
    )
    point_at_best_lead(page)
    assert page.texts("#tip")[0].startswith(f"{MARKUP}\n<u>:")
    for place in ("h1", "title", "pre", "dd", ".warning", "#ranked td", "#classes td", "#filtered li"):
        assert any(MARKUP in text for text in page.texts(place)), place
    assert page.texts("img, u") == []


def test_a_tables_column_names_stay_text(show):
    page = show(table_findings(["plain", MARKUP[:30]]))
    assert MARKUP[:30] in page.texts("#bars text")
    assert page.texts("img") == []


@pytest.mark.parametrize("width", [400, 1100])
def test_nothing_spills_out_of_the_page_or_a_plot(show, width):
    page = show(findings(classes=0), width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    spilled = """[...document.querySelectorAll("svg text")].filter(text => {
        const a = text.getBoundingClientRect(), b = text.ownerSVGElement.getBoundingClientRect();
        return a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1;
    }).map(text => text.textContent)"""
    assert page.evaluate(spilled) == []


def test_it_prints_on_a_few_pages(show):
    page = show(table_findings([f"column {i}" for i in range(500)]))
    pdf = base64.b64decode(page.send("Page.printToPDF")["data"])
    assert 1 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 3
