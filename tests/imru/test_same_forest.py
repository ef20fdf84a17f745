"""One digest from every engine, partitioning and fault."""

import random
import signal
import subprocess
import sys

import numpy as np
import pytest
from cohorts import random_codes, write_plink
from imru.doomed_driver import cramp
from imru.faults import TESTS, Meddler, Processes, until

import weald
from weald.imru import DaskEngine, RunError, SequentialEngine, ThreadsEngine

pytest.importorskip("distributed")
SETTINGS = {"trees": 96, "max_depth": 6, "mtry": 0.1}


class Study:
    def __init__(self, folder, trait):
        codes = random_codes(6000, 150, missing=0.02)
        score = codes[[10, 3000, 5990]].clip(0, 2).sum(axis=0) + np.random.default_rng(1).normal(size=150)
        values = (score > np.median(score)).astype(int) if trait == "classification" else score
        (folder / "traits.csv").write_text("IID,y\n" + "".join(f"S{i},{y}\n" for i, y in enumerate(values)))
        self.bed, self.out = write_plink(folder / "cohort", codes), folder / "out"
        self.options = {"pheno": folder / "traits.csv", "pheno_name": "y", "task": trait, **SETTINGS}

    def digest(self, engine, by=None, partitions=None, **more):
        placing = {"engine": engine, "partition_by": by, "partitions": partitions}
        return weald.fit(self.bed, **placing, **self.options, **more).summary["forest_digest"]

    def digest_despite(self, engine, before, by, fuse=None):
        meddler = Meddler(engine, before, fuse, only="forest")
        digest = self.digest(meddler, by, 4)
        assert meddler.all_struck
        return digest

    def digest_resumed(self):
        digest = self.digest(ThreadsEngine(2), out=self.out, resume=True)
        assert "Kept " in self.out.with_suffix(".log").read_text()
        assert not self.out.with_suffix(".checkpoint").exists()
        return digest

    def run_doomed(self, *doom):
        """The command, by variants, in a process that meets a fault. A batch takes seven rounds."""
        options = self.options | {"out": self.out, "partition_by": "variants", "threads": 2}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        command = [sys.executable, "-m", "imru.doomed_driver", *map(str, doom), "fit", self.bed, "--resume"]
        return subprocess.run([*command, *flags], cwd=TESTS, capture_output=True, text=True)

    def outputs(self):
        return {path.name: path.read_bytes() for path in self.out.parent.glob("out.*") if path.is_file()}


def undisturbed(study, dask):
    yield "sequential", study.digest(SequentialEngine())
    yield "threads", study.digest(ThreadsEngine(2))
    yield "Dask by trees", study.digest(dask, "trees")
    for partitions in (1, 3, 8):
        yield f"Dask by variants in {partitions}", study.digest(dask, "variants", partitions)


def out_of_core(study, dask):
    with pytest.MonkeyPatch.context() as patch:
        cramp(patch.setattr, resident=0, streamed=40_000)
        yield "out of core", study.digest(ThreadsEngine(2), "variants")
        yield "out of core on Dask", study.digest(dask, "variants")


def despite_workers(study, dask, cluster):
    def add_worker():
        cluster.add_workers()
        until(lambda: dask.workers == len(cluster.workers))

    fuse = cluster.folder / "fuse"
    for by, number in (("trees", 1), ("variants", 10)):
        yield f"worker killed, by {by}", study.digest_despite(dask, {number: fuse.touch}, by, fuse)
        cluster.kill_workers([key for key, worker in cluster.workers.items() if worker.poll() is not None])
        assert len(cluster.workers) == 1
        yield f"worker late, by {by}", study.digest_despite(dask, {number: add_worker}, by)
    yield "workers replaced", study.digest_despite(dask, {11: cluster.replace_workers}, "variants")


def despite_the_scheduler(study, cluster):
    with DaskEngine(cluster.address, timeout=5) as dask, pytest.raises(RunError, match="lost the Dask sched"):
        study.digest(Meddler(dask, {17: cluster.scheduler.kill}, only="forest"), "variants", out=study.out)
    yield "scheduler lost", study.digest_resumed()


def despite_the_driver(study, rng):
    earlier = study.outputs()
    assert earlier
    for _ in range(3):
        assert (
            study.run_doomed("kill", rng.randrange(8, 14), rng.random() / 100).returncode == -signal.SIGKILL
        )
    assert study.outputs() == earlier
    yield "driver killed", study.digest_resumed()

    earlier, full = study.outputs(), study.run_doomed("fill", 17, 0)
    assert (full.returncode, study.outputs()) == (1, earlier)
    assert "cannot write the checkpoint" in full.stderr
    assert "Traceback" not in full.stderr
    yield "disk full", study.digest_resumed()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_single_digest(task, tmp_path, monkeypatch):
    study = Study(tmp_path, task)
    with Processes(tmp_path) as cluster:
        cluster.add_workers(2)
        with DaskEngine(cluster.address) as dask:
            digests = dict(undisturbed(study, dask)) | dict(out_of_core(study, dask))
            another_seed = study.digest(SequentialEngine(), seed=2)
            cramp(monkeypatch.setattr)
            digests |= despite_workers(study, dask, cluster)
        digests |= despite_the_scheduler(study, cluster)
    digests |= despite_the_driver(study, random.Random(task))
    assert len(digests) == 16
    assert digests == dict.fromkeys(digests, digests["sequential"])
    assert another_seed != digests["sequential"]
