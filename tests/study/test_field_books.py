"""Trial sheets and clinical tables as people keep them."""

import zipfile

import numpy as np
import openpyxl
import pytest
import xlwt
from sheets import read_trait

import weald
from weald import InputError
from weald._genotypes.source import Samples
from weald._inputs.notes import Notes
from weald._inputs.trials import read_trial
from weald._traits import reading
from weald._traits.amounts import events_of
from weald._traits.options import TextOptions, TraitCoding, TraitInput
from weald._traits.source import SheetSource

RNG = np.random.default_rng(0)
LINES, WORTH = Samples([f"L{at}" for at in range(60)]), RNG.normal(20, 2, 60)
HEADER = ["line", "trial", "y"]
PLOTS = [
    [line, trial, round(worth + shift + RNG.normal(), 2)]
    for trial, shift in (("North", 0), ("South", 3), ("East", -2))
    for line, worth in zip(LINES.ids, WORTH, strict=True)
    if RNG.random() < 0.7 or trial == "North"
]


def means(source, environment=("trial",)):
    if isinstance(source, list):
        source = dict(zip(source[0], zip(*source[1:], strict=True), strict=True))
    traits = TraitInput(pheno_name="y", replicates=True, environment=environment)
    found = read_trial(SheetSource.of(source, "pheno"), traits, TraitCoding(), LINES, TextOptions(), Notes())
    return found.trait.values


RIGHT = means([HEADER, *PLOTS])


@pytest.mark.parametrize(
    ("trials", "factor"), [("South", 1000), ("East", 0.001), ("South", 10), ("East", 100)]
)
def test_a_trial_in_another_unit_is_brought_to_the_others(trials, factor):
    plots = [[line, trial, y * factor if trial in trials else y] for line, trial, y in PLOTS]
    assert means([HEADER, *plots]) == pytest.approx(RIGHT)


@pytest.mark.parametrize(("factor", "centre"), [(2.54, 0), (14.87, 0), (1000, 20)])
def test_so_is_one_in_inches_or_bushels_or_about_zero(factor, centre):
    plots = [[line, trial, (y - centre) * (factor if trial == "South" else 1)] for line, trial, y in PLOTS]
    assert np.corrcoef(means([HEADER, *plots]), RIGHT)[0, 1] > 0.99


def test_a_trial_that_is_only_far_better_is_left_as_it_is():
    plots = [[line, trial, y + 200 * (trial == "South")] for line, trial, y in PLOTS]
    assert np.ptp(means([HEADER, *plots]) - RIGHT) < 1e-3


@pytest.mark.parametrize("name", ["trial", "Env", "Location", "YEAR", "experiment_id"])
def test_replicates_fit_out_a_column_that_is_named_for_trials(name):
    assert means([["line", name, "y"], *PLOTS], ()) == pytest.approx(RIGHT)


def test_replicates_ask_about_a_column_that_acts_as_trials_do():
    with pytest.raises(InputError, match="give --environment 'Ort'"):
        means([["line", "Ort", "y"], *PLOTS], ())
    colours = [[line, "red" if at % 2 else "blue", y] for at, (line, _, y) in enumerate(PLOTS)]
    assert means([["line", "tag", "y"], *colours], ())[0] == pytest.approx(
        np.mean([y for line, _, y in PLOTS if line == "L0"])
    )


def test_rows_that_sum_up_a_trial_are_no_checks():
    sums = [[name, trial, y] for name in ("Total", "LSD (5%)") for trial, y in (("North", 900), ("East", 5))]
    assert means([HEADER, *PLOTS, *sums]) == pytest.approx(RIGHT)


def runs(rows, column):
    """The first and the last row of each run of one value, below a title and the header."""
    starts = [at for at in range(len(rows)) if not at or rows[at][column] != rows[at - 1][column]]
    return [(a + 2, b + 1) for a, b in zip(starts, [*starts[1:], len(rows)], strict=True) if b - a > 1]


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_merged_cells_hold_their_value_in_each_row(tmp_path, name, column):
    rows = sorted(PLOTS, key=lambda row: row[column])
    if name == "a.xls":
        sheet = (book := xlwt.Workbook()).add_sheet("plots")
        for at, row in enumerate([["Yields"], HEADER, *rows]):
            for place, cell in enumerate(row):
                if place != column or not any(top < at <= last for top, last in runs(rows, column)):
                    sheet.write(at, place, cell)
        for top, last in runs(rows, column):
            sheet.merge(top, last, column, column)
    else:
        sheet = (book := openpyxl.Workbook()).active
        for row in [["Yields"], HEADER, *rows]:
            sheet.append(row)
        sheet.merge_cells("A1:C1")
        for top, last in runs(rows, column):
            sheet.merge_cells(None, top + 1, column + 1, last + 1, column + 1)
    book.save(tmp_path / name)
    assert means(tmp_path / name) == pytest.approx(RIGHT)


@pytest.mark.parametrize(("column", "cause"), [(0, "write it in each row"), (1, "fill them in")])
def test_merged_cells_that_were_saved_as_text_are_refused(column, cause):
    rows = sorted(map(list, PLOTS), key=lambda row: row[column])
    for top, last in runs(rows, column):
        for row in rows[top - 1 : last - 1]:
            row[column] = None
    with pytest.raises(InputError, match=cause):
        means([HEADER, *rows])


@pytest.mark.parametrize(
    ("saved", "kind"), [("<v></v>", ""), ("<v>0</v>", ""), ("<v>7</v>", ""), ("<v/>", "str")]
)
def test_a_formula_without_a_value_is_refused_where_it_is_used(tmp_path, saved, kind):
    book = openpyxl.Workbook()
    for row in (["id", "x", "y"], ["L0", 1, 1.5], ["L1", 2, "=B3*3.5"], ["L2", 3, 2.5], ["L3", 4, 3.5]):
        book.active.append(row)
    book.save(tmp_path / "b.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "b.xlsx") as old,
        zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new,
    ):
        for member in old.namelist():
            text = old.read(member).decode().replace("<v></v>", "<v />").replace("<v />", saved)
            new.writestr(member, text.replace('r="C3"', f'r="C3" t="{kind or "n"}"'))
    assert len(read_trait(path, "x", LINES).rows) == 4
    if kind or "7" in saved:
        assert read_trait(path, "y", LINES).values.tolist() == [1.5, *[7] * (not kind), 2.5, 3.5]
        return
    for read in (lambda: read_trait(path, "y", LINES), lambda: weald.read_frame(path)):
        with pytest.raises(InputError, match=r"line 3.*a formula has no saved value"):
            read()


def events(save, name, labels, **how):
    path = save(f"id,{name}\n" + "".join(f"L{at},{label}\n" for at, label in enumerate(labels.split())))
    return reading.read_trait(path, name, LINES, TraitCoding(**how), TextOptions(), events_of).values.tolist()


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("censored", "0 1"),
        ("CNSR", "0 1"),
        ("is_alive", "no yes"),
        ("Survived", "FALSE TRUE"),
        ("cens", "1 2"),
    ],
)
def test_a_column_named_for_no_event_is_asked_about(save, name, labels):
    with pytest.raises(InputError, match=r"may mean censored.*--case-label"):
        events(save, name, labels)
    assert events(save, name, labels, case_label=labels.split()[0]) == [1, 0]


@pytest.mark.parametrize(
    ("name", "labels"), [("uncensored", "0 1"), ("censored", "alive dead"), ("survival_status", "0 1")]
)
def test_a_plain_event_is_not(save, name, labels):
    assert events(save, name, labels) == [0, 1]


def test_a_tables_total_is_left_out(save):
    rows = "".join(f"s{at},{at % 3},{at}\n" for at in range(12))
    assert weald.fit(save(f"id,x,y\n{rows}Total,12,66\n"), label="y", trees=2).summary["samples"] == 12
