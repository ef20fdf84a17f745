import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from paths import DOCS
from sklearn.ensemble import RandomForestClassifier

import weald
from weald._genotypes.cohort import Genotypes
from weald._ranking import by_samples
from weald._tables import partitioning
from weald._tables.partitioning import assign_partitions

KDD = "N 3 C 2 N C 4 N C 8 N 2 C 19 N L I"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plots(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    dose, soil = rng.normal(size=rows).round(3), rng.choice(["clay", "loam", "sand", "silt"], rows)
    return pd.DataFrame(
        {
            "id": [f"{i:04}" for i in range(rows)],
            "dose": dose,
            "crop": np.where((dose > 0) == np.isin(soil, ["clay", "sand"]), "good", "poor"),
            "soil": soil,
            "wet": rng.random(rows) < 0.5,
            "rain": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(2)),
        }
    )


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"sample": str})


@pytest.fixture
def fit(cli):
    """Fit `t.csv`, written from a frame if one is given. Gives the summary, with the log under "log"."""

    def run(table, *flags, trees=20, **writing):
        if table is not None:
            table.to_csv("t.csv", **{"index": False} | writing)
        status, _, log = cli("fit", "t.csv", "--trees", trees, "--out", "t", *flags)
        assert status == 0, log
        return json.loads(Path("t.summary.json").read_text()) | {"log": log}

    return run


@pytest.fixture
def predict(cli):
    def run(table, *flags, **writing):
        table.to_csv("new.csv", **{"index": False} | writing)
        status, _, log = cli("predict", "t.model", "new.csv", "--out", "new", *flags)
        assert status == 0, log
        return read("new.predictions.tsv")

    return run


def test_a_table_is_fitted_and_new_rows_are_predicted_by_column_name(fit, predict):
    summary = fit(plots(), "--label", "crop", trees=60)
    assert [summary[key] for key in ("task", "samples", "features", "mtry")] == ["classification", 400, 4, 2]
    assert read("t.importance.tsv").columns.tolist() == ["feature", "importance"]
    assert set(read("t.importance.tsv")["feature"][:2]) == {"dose", "soil"}
    assert read("t.oob.tsv")["sample"][7] == "0007"
    assert "The most important columns are" in Path("t.html").read_text(encoding="utf-8")
    new = plots(100, seed=1)
    predicted = predict(new)
    assert np.mean(predicted["predicted"] == new["crop"]) > 0.9
    reordered = new[["rain", "wet", "soil", "id", "dose"]].rename(columns=str.upper)
    assert predict(reordered, sep=";", decimal=",").equals(predicted)
    in_memory = weald.load_model("t.model").predict(new)
    assert in_memory["predicted"].to_pylist() == predicted["predicted"].tolist()


def test_regression_leaves_out_rows_without_a_label(fit):
    table = plots()
    summary = fit(table, "--label", "rain")
    assert (summary["task"], summary["mtry"], summary["min_node_size"]) == ("regression", 1, 5)
    assert read("t.oob.tsv")["sample"].tolist() == table.dropna()["id"].tolist()


def test_other_spellings_of_a_table_give_the_same_forest(fit):
    table = plots()
    expected = fit(table, "--label", "crop")["forest_digest"]
    assert fit(table, "--label", "Crop", sep=";", decimal=",", na_rep="?")["forest_digest"] == expected
    assert fit(table.drop(columns="id"), "--label", "crop", index=True)["forest_digest"] == expected
    spaced = table.assign(gap=None)[["id", "dose", "gap", "crop", "soil", "wet", "rain"]]
    assert fit(spaced, "--label", "crop")["forest_digest"] == expected
    assert fit(spaced, *BY_SAMPLES, "--partitions", 1)["forest_digest"] == expected
    for header in (True, False):
        assert fit(table, "--descriptor", "I N L C 2 N", header=header)["forest_digest"] == expected
    assert fit(table, "--label", "crop", "--criterion", "entropy")["forest_digest"] != expected


def test_without_a_header_columns_are_found_by_place(fit, predict, cli):
    fit(plots(), "--descriptor", "I N L C 2 N", header=False)
    new = plots(50, seed=1)
    expected = predict(new, header=False)
    assert np.mean(expected["predicted"] == new["crop"]) > 0.8
    for dropped in (["crop"], ["crop", "id"]):
        assert predict(new.drop(columns=dropped), header=False).equals(expected)
    new[["dose", "soil"]].to_csv("new.csv", header=False, index=False)
    status, _, message = cli("predict", "t.model", "new.csv", "--out", "new")
    assert status == 2
    assert "give all 6 of that file's columns" in message


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_nothing_but_text_loses_no_row_to_the_header(fit, header):
    table = plots()[["id", "crop", "soil"]].assign(id=lambda t: "plot " + t["id"])
    assert fit(table, "--descriptor", "I L C", header=header)["samples"] == 400


def test_one_row_is_read_as_the_training_table_was(fit, predict):
    table = plots().assign(
        soil=lambda t: t["soil"].replace({"clay": "007", "sand": "7", "loam": "1", "silt": "2"})
    )
    table["wet"] = np.where(table["wet"], "T", "F")
    fit(table, "--label", "crop")
    row = table.index[table["soil"] == "007"][0]
    assert predict(table[row : row + 1]).iloc[0].equals(predict(table).iloc[row])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%B %d, %Y"])
def test_dates_and_mixed_letter_cases_get_a_warning(fit, form):
    table = plots().assign(sown=pd.date_range("2020-01-01", periods=400).strftime(form))
    table.loc[0, "soil"] = "Clay"
    log = fit(table, "--label", "crop", trees=2)["log"]
    assert "'sown' holds dates" in log
    assert re.search("'soil' has '[cC]lay' and '[cC]lay', which differ only in letter case", log)


def test_a_label_like_a_formula_stays_text(fit, predict):
    table = plots().replace({"crop": {"good": "=1+1"}})
    fit(table, "--label", "crop")
    assert set(predict(table)["predicted"]) == set(read("t.oob.tsv")["observed"]) == {"'=1+1", "poor"}


@pytest.mark.parametrize("how", [[], ["--partition-by", "samples"]], ids=["whole", "partitions"])
@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("high", ["--label", "crop"], r"line 12, column 2 \('dose'\): 'high' is not a number"),
        ("1,234.5", ["--label", "crop"], "line 12, column 2 .* is not a number"),
        ("high", ["--descriptor", "I N L C 2 N"], "line 12, column 2 .* is not a number"),
        ("1", ["--descriptor", "I N L 3 N"], "line 2, column 4 .* is not a number"),
        ("1", ["--descriptor", "I N L C N"], "describes 5 columns, but the first line has 6"),
        ("1", ["--descriptor", "2 I L 3 I"], "no column to predict 'crop' from"),
        ("1", ["--label", "yield"], "no column 'yield'. The columns are 'id', 'dose'"),
        ("1", ["--label", "crop", "--id-column", "crop"], "both the label and the IDs"),
    ],
)
def test_a_table_in_doubt_is_refused_with_the_place(cli, how, cell, flags, message):
    table = plots().astype({"dose": str})
    table.loc[10, "dose"] = cell
    table.to_csv("t.csv", index=False)
    status, _, errors = cli("fit", "t.csv", "--out", "t", *flags, *how)
    assert status == 2
    assert re.search(f"t.csv.*{message}", errors)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_predict_names_an_absent_column_and_counts_new_categories(fit, cli):
    fit(plots(), "--label", "crop")
    plots().drop(columns="soil").to_csv("new.csv", index=False)
    status, _, errors = cli("predict", "t.model", "new.csv", "--out", "new")
    assert (status, "needs a column 'soil'" in errors) == (2, True)
    plots(30).assign(soil="peat").to_csv("new.csv", index=False)
    status, _, errors = cli("predict", "t.model", "new.csv", "--out", "new")
    assert (status, "absent in training, in 30 of its cells" in errors) == (0, True)


@pytest.mark.parametrize("count", [2, 3, 7])
def test_dealing_is_even_for_sorted_and_for_periodic_rows(count):
    partition_of = assign_partitions(np.arange(7001), count, seed=1)
    assert np.ptp(np.bincount(partition_of)) <= 1
    assert np.ptp(np.bincount(partition_of[:500])) <= 1
    assert np.bincount(partition_of[::count], minlength=count).min() > 0.7 * 7001 / count**2


BY_SAMPLES = ("--label", "crop", "--partition-by", "samples")


def test_one_partition_gives_the_forest_of_the_whole_table(fit):
    whole = fit(plots(), "--label", "crop")
    partial = fit(None, *BY_SAMPLES, "--partitions", 1)
    assert (partial["forest_digest"], partial["oob_error"]) == (whole["forest_digest"], whole["oob_error"])


def test_partitions_give_one_forest_in_sequence_or_in_parallel_however_the_file_is_cut(fit, cli, monkeypatch):
    monkeypatch.setattr(partitioning, "SAMPLED_ROWS", 600)
    table = plots(1500)
    table.loc[::50, "crop"] = None
    summary = fit(table, *BY_SAMPLES, "--engine", "sequential", trees=10)
    assert re.findall(r"Partition \d: 36[78] rows, (\d) trees, [\d.]+ s", summary["log"]) == list("3322")
    assert "The slowest was partition" in summary["log"]
    Path("parts").mkdir()
    for part, start in enumerate(range(0, 1500, 400)):
        table[start : start + 400].to_csv(f"parts/{part}.csv", index=False)
    assert cli("fit", "parts", *BY_SAMPLES, "--trees", 10, "--threads", 3, "--out", "p")[0] == 0
    assert json.loads(Path("p.summary.json").read_text())["forest_digest"] == summary["forest_digest"]
    assert read("p.oob.tsv").equals(read("t.oob.tsv"))


def test_partitions_give_the_same_forest_on_a_cluster(fit):
    pytest.importorskip("distributed")
    expected = fit(plots(), *BY_SAMPLES)
    found = fit(None, *BY_SAMPLES, "--engine", "dask", "--threads", 1)
    assert (found["forest_digest"], found["oob_error"]) == (expected["forest_digest"], expected["oob_error"])


def test_a_value_that_the_sample_misses_still_gets_its_bin(fit, monkeypatch):
    monkeypatch.setattr(partitioning, "SAMPLED_ROWS", 20)
    table = plots(1000).assign(wet=np.arange(1000) == 500, dose=np.r_[np.nan, np.arange(999.0)])
    fit(table, *BY_SAMPLES)
    bins = weald.load_model("t.model")._data.columns
    assert bins.edges[bins.starts[2] : bins.starts[3]].tolist() == [0.5]
    assert bins.lowest.tolist() == [1, 0, 0, 1]


def test_partitions_of_equal_rows_grow_different_trees(fit):
    fit(plots(200).loc[np.repeat(np.arange(200), 2)], *BY_SAMPLES, "--partitions", 2, trees=2)
    (forest,) = weald.load_model("t.model")._data.forests
    assert forest.feature[: forest.sizes[0]].tolist() != forest.feature[forest.sizes[0] :].tolist()


def test_a_sorted_file_does_as_well_as_a_shuffled_one_and_the_error_is_honest(fit, predict):
    rng, table = np.random.default_rng(0), plots(4000)
    table["crop"] = np.where(rng.random(4000) < 0.3, rng.choice(["good", "poor"], 4000), table["crop"])
    errors = []
    for training in (table[:2000], table[:2000].sort_values("crop")):
        errors.append(fit(training, *BY_SAMPLES, trees=80)["oob_error"])
        errors.append(np.mean(predict(table[2000:])["predicted"] != table["crop"][2000:].to_numpy()))
    assert min(errors) > 0.13
    assert max(errors) < 0.19


def test_an_interrupted_run_keeps_its_finished_partitions(fit, cli, monkeypatch):
    expected = fit(plots(), *BY_SAMPLES)["forest_digest"]
    grow_share = by_samples._grow_turn

    def interrupted(*arguments):
        if arguments[-1][1].stream == 2:
            raise KeyboardInterrupt
        return grow_share(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(by_samples, "_grow_turn", interrupted)
        assert (
            cli("fit", "t.csv", *BY_SAMPLES, "--trees", 20, "--engine", "sequential", "--out", "t")[0] == 130
        )
    resumed = fit(None, *BY_SAMPLES, "--resume")
    assert "Kept 2 of 4 partitions" in resumed["log"]
    assert resumed["forest_digest"] == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--trees", 3], "4 partitions cannot share 3 trees"),
        (["--partitions", 300], "400 rows are too few for 300 partitions"),
        (["--importance", "corrected"], "cannot do --importance corrected"),
    ],
)
def test_what_partitions_cannot_do_is_refused(cli, flags, message):
    plots().to_csv("t.csv", index=False)
    status, _, errors = cli("fit", "t.csv", *BY_SAMPLES, "--out", "t", *flags)
    assert status == 2
    assert message in errors


def test_genotypes_can_be_partitioned_by_samples_too():
    rng = np.random.default_rng(0)
    codes = rng.binomial(2, 0.4, (100, 600)).astype(np.uint8)
    pd.DataFrame({"id": [f"S{i}" for i in range(600)], "y": codes[42] > 0}).to_csv("y.csv", index=False)
    genotypes = Genotypes.from_codes(np.where(rng.random(codes.shape) < 0.02, 255, codes))
    options = {"pheno": "y.csv", "pheno_name": "y", "trees": 40, "mtry": 50, "importance": "impurity"}
    one, three = (weald.fit(genotypes, **options, partition_by="samples", threads=n) for n in (1, 3))
    assert one.summary["forest_digest"] == three.summary["forest_digest"]
    assert one.summary["forest_digest"] != weald.fit(genotypes, **options).summary["forest_digest"]
    assert one.importance["variant"][0].as_py() == "v42"
    assert one.summary["oob_error"] < 0.05


def test_nsl_kdd_trains_from_its_descriptor_as_well_as_scikit_learn(shared_data, fit, predict):
    table = pd.read_csv(shared_data / "formats/nsl-kdd/test.csv", header=None)
    held = np.random.default_rng(1).random(len(table)) < 0.3
    numbers, label = pd.get_dummies(table.iloc[:, :41]).to_numpy(float), table[41].to_numpy()
    peer = RandomForestClassifier(50, random_state=1).fit(numbers[~held], label[~held])
    expected = peer.score(numbers[held], label[held])
    for flags, allowed in (([], 0.01), (["--partition-by", "samples"], 0.03)):
        assert fit(table[~held], "--descriptor", KDD, *flags, trees=50, header=False)["features"] == 41
        assert np.mean(predict(table[held], header=False)["predicted"] == label[held]) > expected - allowed


def test_nsl_kdd_rows_with_new_categories_are_still_predicted(shared_data, cli):
    folder = shared_data / "formats/nsl-kdd"
    assert cli("fit", folder / "small_train.csv", "--descriptor", KDD, "--trees", 30, "--out", "k")[0] == 0
    assert cli("predict", "k.model", folder / "test.csv", "--out", "k")[0] == 0
    predicted, table = read("k.predictions.tsv")["predicted"], pd.read_csv(folder / "test.csv", header=None)
    assert predicted.notna().sum() == 22_543
    assert np.mean(predicted[table[41] == "normal"] == "normal") > 0.9


def test_the_manuals_examples_run(cli):
    page = (DOCS / "tables.md").read_text(encoding="utf-8")
    for name in ("plots.csv", "new_plots.csv"):
        plots().to_csv(name, index=False)
    commands = re.findall(r"^weald (.*plots\.csv.*)", page, re.MULTILINE)
    assert len(commands) >= 4
    for command in commands:
        assert cli(*shlex.split(command), *(["--trees", 8] if command.startswith("fit") else []))[0] == 0
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["search"].best_score_ > 0.85


def test_a_code_for_missing_is_found_among_decimals():
    dose = np.random.default_rng(0).normal(size=60).round(2)
    table = pd.DataFrame({"dose": np.where(np.arange(60) % 5, dose, np.nan), "y": dose, "x": np.arange(60)})
    table.to_csv("empty.csv", index=False)
    table.fillna(-999).to_csv("coded.csv", index=False)
    assert "-999.0" in Path("coded.csv").read_text()
    empty, coded = (
        weald.fit(name, label="y", trees=5, na_values="-999") for name in ("empty.csv", "coded.csv")
    )
    assert coded.oob == empty.oob
    assert empty.model.predict("coded.csv", na_values="-999") == empty.model.predict("empty.csv")
    with pytest.raises(weald.InputError, match="na_values: only for files"):
        weald.fit(table.fillna(-999), label="y", trees=5, na_values="-999")
    with pytest.raises(weald.InputError, match="na_values: only for files"):
        empty.model.predict(table.fillna(-999), na_values="-999")
