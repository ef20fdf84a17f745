"""Grow a forest on Dask workers in separate network namespaces, while a link is cut and restored.

    python benchmarks/network_cut.py

Needs Linux, `unshare`, `nsenter` and `ip`. The whole trial runs in namespaces that it creates, so the
machine's own network is untouched. Dask keeps its default timeouts: it drops a worker after 30 seconds
of silence. The link goes down as one of the forest's rounds begins.
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import WORK, cohort, table

import weald
from weald.imru import DaskEngine, ThreadsEngine

HUB = "10.77.0.1"
SCHEDULER = f"tcp://{HUB}:8786"
CUT_ROUND, LATER_ROUND = 5, 10


def ip(command: str, inside: int | None = None) -> None:
    enter = ["nsenter", "-t", str(inside), "-n"] if inside else []
    subprocess.run([*enter, "ip", *command.split()], check=True)


@contextmanager
def running(*argv: object, log: Path):
    with log.open("w") as file:
        process = subprocess.Popen([str(word) for word in argv], stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def machine(number: int, work: Path):
    """A worker in a namespace of its own, joined to the hub by the link `wire<number>`."""
    with running("unshare", "-n", "sleep", "infinity", log=work / "namespace.log") as holder:
        while os.readlink(f"/proc/{holder.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
            time.sleep(0.01)
        address = f"10.77.0.{10 + number}"
        ip(f"link add wire{number} type veth peer name eth0 netns {holder.pid}")
        ip(f"link set wire{number} master hub up")
        for command in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip(command, holder.pid)
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", SCHEDULER, "--host", address]
        worker += ["--nthreads", 1, "--no-nanny", "--no-dashboard"]
        with running("nsenter", "-t", holder.pid, "-n", *worker, log=work / f"worker{number}.log"):
            yield


class CutEngine(DaskEngine):
    """Cuts the second worker's link in one round, and holds a later round until the link is back."""

    def __init__(self, seconds: float) -> None:
        super().__init__(SCHEDULER, workers=3)
        self.restore = threading.Timer(seconds, ip, ["link set wire1 up"])

    @contextmanager
    def _rounds(self, job):
        with super()._rounds(job) as run_round:

            def with_cut(step):
                if self._counters.rounds == CUT_ROUND:
                    ip("link set wire1 down")
                    self.restore.start()
                if self._counters.rounds == LATER_ROUND:
                    self.restore.join()
                return run_round(step)

            yield with_cut


def digest(args: argparse.Namespace, engine) -> str:
    prefix = cohort(args.work, args.samples, args.variants)
    trait = {"pheno": f"{prefix}.pheno.csv", "pheno_name": "case"}
    placing = {"engine": engine, "partition_by": "variants", "partitions": 6}
    return weald.fit(f"{prefix}.bed", trees=args.trees, **trait, **placing).summary["forest_digest"]


def trial(args: argparse.Namespace) -> bool:
    for command in ("link set lo up", "link add hub type bridge", f"address add {HUB}/24 dev hub"):
        ip(command)
    ip("link set hub up")
    expected, rows = digest(args, ThreadsEngine()), []
    with ExitStack() as stack:
        scheduler = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", HUB, "--no-dashboard"]
        stack.enter_context(running(*scheduler, log=args.work / "scheduler.log"))
        for number in range(3):
            stack.enter_context(machine(number, args.work))
        for seconds in (args.short, args.long):
            with CutEngine(seconds) as engine:
                start = time.monotonic()
                same = digest(args, engine) == expected
                if engine._counters.rounds <= LATER_ROUND:
                    sys.exit("The fit ended before the link came back. Ask for more --trees.")
                took, retries = f"{time.monotonic() - start:.0f}", engine._counters.retries
                rows.append([f"{seconds:g}", took, retries, engine.workers, "same" if same else "DIFFERS"])
    table(["cut, s", "fit, s", "rounds tried again", "workers left of 3", "digest"], rows)
    return all(row[-1] == "same" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--work", type=Path, default=WORK)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--variants", type=int, default=50_000)
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--short", type=float, default=5, help="seconds of a cut that the worker outlasts")
    parser.add_argument("--long", type=float, default=60, help="seconds of a cut that it does not")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    args.work = args.work.resolve()
    if not args.inside:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--inside"])
    sys.exit(0 if trial(args) else 1)


if __name__ == "__main__":
    main()
