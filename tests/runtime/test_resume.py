"""Runs that are stopped, killed or short of room, and go on to the forest of an undisturbed run."""

import errno
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest
from cohorts import write_plink
from paths import STORED
from studies import read_summary, write_csv

import weald
from weald import _archive, _memory
from weald._runtime import checkpoint, progress
from weald._runtime.checkpoint import Checkpoint

LONG = {"trees": 450, "mtry": 20, "max_depth": 3, "permutations": 3, "partition_by": "variants"}
LONG_FLAGS = [word for name, value in LONG.items() for word in ("--" + name.replace("_", "-"), str(value))]


@pytest.fixture
def stop_after(monkeypatch):
    """Make the next fit meet Ctrl-C once it has finished so many pieces of work."""
    add = Checkpoint.add

    def arm(pieces):
        countdown = iter(range(pieces - 1, -1, -1))

        def add_then_stop(self, name, arrays):
            add(self, name, arrays)
            if next(countdown, None) == 0:
                raise KeyboardInterrupt

        monkeypatch.setattr(Checkpoint, "add", add_then_stop)

    return arm


def files(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("trait", "options"), [("case", {}), ("height", {}), ("grade", {"covar_name": "age"})]
)
def test_a_run_stopped_after_every_other_piece_ends_the_same(fit, stop_after, tmp_path, trait, options):
    options = LONG | options | {"trees": 150}
    for stops in range(30):
        stop_after(2)
        try:
            resumed = fit(trait, out=tmp_path / "run", resume=True, threads=1 + stops % 2, **options)
            break
        except KeyboardInterrupt:
            assert list(files(tmp_path)) == ["run.checkpoint"]
    assert 2 <= stops < 29 and "run.checkpoint" not in files(tmp_path)
    stop_after(0)
    whole = fit(trait, **options)
    assert resumed.summary["forest_digest"] == whole.summary["forest_digest"]
    assert (resumed.importance, resumed.loci, resumed.oob) == (whole.importance, whole.loci, whole.oob)


def test_signals_stop_a_real_process_which_then_goes_on(fit, small, tmp_path):
    """Each process saves one more part, and then hangs until the signal comes."""
    script = (
        "import time; from weald._cli import run; from weald._runtime.checkpoint import Checkpoint as C\n"
        "add = C.add; C.add = lambda *given: (add(*given), given[0].save(), time.sleep(100)); run()"
    )
    flags = [
        small.bed,
        "--pheno",
        small.pheno,
        "--pheno-name",
        "case",
        *LONG_FLAGS,
        "--out",
        tmp_path / "run",
    ]
    for part, (sent, status) in enumerate(
        [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
    ):
        with subprocess.Popen(
            [sys.executable, "-c", script, "fit", *flags, "--resume"],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        ) as process:
            while not (tmp_path / f"run.checkpoint/part-{part:07d}").exists() and process.poll() is None:
                time.sleep(0.05)
            time.sleep(0.2)
            process.send_signal(sent)
            err = process.communicate()[1]
        assert process.returncode == status and "Traceback" not in err
        if sent != signal.SIGKILL:
            assert "to go on, add --resume" in err and list(files(tmp_path)) == ["run.checkpoint"]
    resumed = fit(out=tmp_path / "run", resume=True, **LONG)
    assert resumed.summary["forest_digest"] == fit(**LONG).summary["forest_digest"]
    assert "Kept 300 of" in (tmp_path / "run.log").read_text() and len(files(tmp_path)) == 8


@pytest.fixture
def interrupted(fit_command, stop_after, tmp_path):
    stop_after(1)
    assert fit_command(*LONG_FLAGS)[0] == 130
    return tmp_path / "out/run.checkpoint"


def test_other_inputs_or_settings_are_refused(interrupted, fit_command, small, tmp_path):
    codes, saved = small.codes.copy(), files(interrupted)
    differing = list(codes[0]).index(1), list(codes[0]).index(2)
    codes[0, differing] = codes[0, differing[::-1]]  # no frequency changes
    shifted = write_csv(tmp_path / "shifted.csv", small.columns | {"case": small.columns["case"][::-1]})
    for flags, inputs, told in [
        (["--seed", 2], small.bed, "--seed (1 then, 2 now)"),
        (["--trees", 451], small.bed, "--trees"),
        (["--importance", "impurity"], small.bed, "--importance"),
        (["--families", "family"], small.bed, "the families"),
        (["--covar-name", "age"], small.bed, "the covariates"),
        (["--pheno", shifted], small.bed, "the trait"),
        ([], write_plink(tmp_path / "swapped", codes, variants=small.variants), "the genotypes"),
    ]:
        status, _, err = fit_command(*LONG_FLAGS, "--resume", *flags, inputs=[inputs])
        assert status == 2 and "from another run" in err and told in err
    assert files(interrupted) == saved


def test_components_tie_a_checkpoint_to_where_the_variants_lie(fit, small, stop_after, tmp_path):
    on_x = [("X" if chrom == "3" else chrom, *rest) for chrom, *rest in small.variants]
    stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        fit(pcs=2, out=tmp_path / "run")
    moved = write_plink(tmp_path / "moved", small.codes, variants=on_x)
    with pytest.raises(weald.InputError, match="differed in the variants' places"):
        fit(inputs=moved, pcs=2, out=tmp_path / "run", resume=True)


def test_another_number_of_sample_partitions_is_refused(fit, stop_after, tmp_path):
    options = {"partition_by": "samples", "out": tmp_path / "run", "resume": True}
    stop_after(1)
    with pytest.raises(KeyboardInterrupt):
        fit(partitions=3, **options)
    with pytest.raises(weald.InputError, match=r"--partitions \(3 then, 2 now\)"):
        fit(partitions=2, **options)


def test_a_stop_before_the_checkpoint_is_read_still_says_to_resume(interrupted, fit_command, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("weald._inputs.study.filtered_genotypes", stop)
    status, _, err = fit_command(*LONG_FLAGS, "--resume")
    assert status == 130 and "to go on, add --resume" in err and "no trees saved" not in err


def test_a_damaged_checkpoint_is_refused_and_a_fresh_run_moves_it_aside(interrupted, fit_command):
    part = interrupted / "part-0000000"
    part.write_bytes(part.read_bytes()[:-9])
    status, _, err = fit_command(*LONG_FLAGS, "--resume")
    assert status == 2 and "damaged" in err and "Leave out --resume" in err
    status, _, err = fit_command()
    assert status == 0 and "will move the checkpoint" in err and not interrupted.exists()
    assert list(interrupted.parent.glob("run.earlier/1-unfinished/run.checkpoint/part-*"))


def test_a_later_release_keeps_a_stored_checkpoints_trees(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "__version__", "99.0")
    part = shutil.copytree(STORED / "study-v1.checkpoint", tmp_path / "run.checkpoint") / "part-0000000"
    kept = _archive.load(part, "checkpoint", 1)[2]["0.feature"]
    flags = ["--pheno", STORED / "study.csv", "--pheno-name", "case", "--trees", 120, "--max-depth", 2]
    flags += ["--model", "forest", "--min-leaf-size", 1]
    status, _, err = cli("fit", STORED / "study.vcf", *flags, "--out", tmp_path / "run", "--resume")
    assert status == 0 and "this is 99.0" in err and "Kept 100 of" in err
    grown = _archive.load(tmp_path / "run.model", "model", 2)[2]
    assert len(grown["forest0.sizes"]) == 120 and (grown["forest0.feature"][: len(kept)] == kept).all()


def test_a_full_disk_leaves_earlier_outputs_and_the_checkpoint_whole(fit_command, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert fit_command()[0] == 0
    earlier = files(tmp_path / "out")
    with monkeypatch.context() as patch:
        patch.setattr("weald._api.results.write_report", full)
        status, _, err = fit_command("--seed", 2)
    assert status == 1 and "No space left" in err and "run" in err.splitlines()[-1]
    assert files(tmp_path / "out") == earlier | {"run.checkpoint": False}
    status, _, err = fit_command("--seed", 2, "--resume")
    assert status == 0 and "Kept 64 of 64 trees" in err


def test_a_stop_while_the_outputs_move_into_place_moves_them_all(fit, tmp_path, monkeypatch):
    result, move, moves = fit(), Path.replace, iter([False, True])

    def move_then_stop(path, target):
        move(path, target)
        if target.parent == tmp_path and next(moves, False):
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", move_then_stop)
    with pytest.raises(KeyboardInterrupt):
        result.write(tmp_path / "run")
    assert len(files(tmp_path)) == 8


def test_a_tables_run_leaves_no_loci_of_an_earlier_run(fit, small, tmp_path):
    fit(out=tmp_path / "run")
    weald.fit(small.pheno, label="case", id_column="sample", trees=5, out=tmp_path / "run")
    assert len(files(tmp_path)) == 7 and "run.loci.tsv" not in files(tmp_path)
    assert (tmp_path / "run.earlier/1-fit-case/run.loci.tsv").exists()


def test_a_local_cluster_names_the_memory_that_is_enough(fit_command):
    pytest.importorskip("distributed")
    flags = ["--engine", "dask", "--threads", 1, "--permutations", 2, "--memory"]
    status, _, err = fit_command(*flags, "200M")
    assert status == 2 and "1 local Dask worker," in err and "--memory allows 200M" in err
    assert fit_command(*flags, err.split("needs about ")[1].split()[0])[0] == 0


def test_the_memory_that_a_refusal_asks_for_is_enough(fit, fit_command, tmp_path):
    digest = fit().summary["forest_digest"]
    status, _, err = fit_command("--memory", "50M")
    assert status == 2 and "--memory allows 50M" in err
    assert fit_command("--memory", err.split("needs about ")[1].split()[0])[0] == 0
    assert read_summary(tmp_path / "out/run")["forest_digest"] == digest


def test_a_cgroup_limits_memory_without_a_flag(fit, monkeypatch):
    monkeypatch.setattr(_memory, "available", lambda: 2**20)
    with pytest.raises(weald.InputError, match=r"needs about .* cgroup has"):
        fit()


def test_progress_off_a_terminal_is_a_few_lines(monkeypatch, caplog):
    clock = iter(range(1000))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    with caplog.at_level(logging.INFO, "weald"), progress.progress("Growing") as report:
        for done in range(1, 101):
            report(done, 100)
    assert caplog.messages[0] == "Growing: 10% done, about 2 min left"
    assert caplog.messages[3:] == ["Growing: 80% done, about 20 s left"]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_time_left_does_not_count_compiling(monkeypatch, caplog, capsys, terminal):
    clock = iter([0] * (not terminal) + [1, 301, 311])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with caplog.at_level(logging.INFO, "weald"), progress.progress("Growing") as report:
        report(5, 100)
        numba.njit(lambda: 1)()
        report(10, 100)
        report(20, 100)
    if terminal:
        assert "80 s left" in capsys.readouterr().err
    else:
        assert caplog.messages == ["Growing: 20% done, about 80 s left"]


def test_what_a_kill_in_the_middle_of_a_save_left_is_removed(tmp_path):
    unfinished = tmp_path / "out.checkpoint" / ".weald-a" / ".weald-b"
    unfinished.mkdir(parents=True)
    (unfinished / "part-0000001").write_bytes(b"half")
    checkpoint.Checkpoint(tmp_path / "out.checkpoint", resume=True).remove()
    assert list(tmp_path.iterdir()) == []
