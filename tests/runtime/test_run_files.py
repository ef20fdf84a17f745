"""A run's files: its prefix, its temporary folders, its streams and its messages."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest
from studies import write_csv

from weald import _archive
from weald._errors import RunError
from weald._files import staged
from weald._frames.writing import write_tsv
from weald._runtime.outputs import outputs
from weald._runtime.resources import scratch_folder


def test_a_second_run_with_the_same_prefix_is_refused_and_harms_nothing(fit_command, tmp_path):
    with scratch_folder(tmp_path / "out/run") as scratch:
        (scratch / "calls").touch()
        status, _, err = fit_command("--trees", 2)
        assert status == 2 and "another run is using this prefix" in err and (scratch / "calls").exists()
    assert fit_command("--trees", 2)[0] == 0
    assert not scratch.exists()


def test_the_hidden_folder_of_a_killed_process_is_cleared_and_a_live_ones_is_not(tmp_path):
    script = (
        "import os, sys, weald._files as f\nwith f.staged(sys.argv[1]) as at: at('x').touch(); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=False)
    (killed,) = tmp_path.iterdir()
    with staged(tmp_path) as live:
        live("first").touch()
        assert not killed.exists()
        with staged(tmp_path) as place:
            place("second").touch()
    assert sorted(os.listdir(tmp_path)) == ["first", "second"]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: _archive.save(path, "model", 1, {}, {}),
        lambda path: write_tsv(path, pa.table({"a": [1]})),
    ],
)
def test_a_failed_write_names_no_temporary_path(tmp_path, monkeypatch, write):
    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(RunError, match="No space left") as failure, outputs(tmp_path / "run") as place:
        write(place("model"))
    assert str(failure.value).startswith(str(tmp_path / "run")) and ".weald-" not in str(failure.value)


def test_a_run_needs_no_standard_streams(small, tmp_path):
    command = [sys.executable, "-m", "weald", "pca", small.bed, "--pcs", "1", "--out", tmp_path / "run"]
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *command], check=False).returncode == 0
    assert (tmp_path / "run.eigenvec").read_text().startswith("#FID")


def test_names_stay_text_in_messages_logs_and_tables(cli, small, tmp_path):
    name = "=1+1\x1b[2J"
    columns = {
        "id": [f"@{at}" for at in range(240)],
        name: small.columns["age"],
        f"y{name}": small.columns["height"],
    }
    table, out = write_csv(tmp_path / "t\x1b.csv", columns), tmp_path / "run"
    fitted = cli("fit", table, "--label", f"y{name}", "--trees", 2, "--out", out)
    predicted = cli("predict", f"{out}.model", table, "--out", out)
    logs = [(tmp_path / f"run.{suffix}").read_text() for suffix in ("log", "predict.log")]
    assert (fitted[0], predicted[0]) == (0, 0)
    assert all("\x1b" not in text and "\\x1b" in text for text in (fitted[2], predicted[2], *logs))
    assert "\n'=1+1" in (tmp_path / "run.importance.tsv").read_text()
    assert "\n'@0\t" in (tmp_path / "run.predictions.tsv").read_text()
