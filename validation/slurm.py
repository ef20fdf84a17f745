"""Run the Slurm example of docs/clusters.md under a real Slurm, cancelling a job during each command.

    sudo .venv/bin/python validation/slurm.py

Needs root, Debian's `slurm-wlm` and `munge`, `unshare` and `ip`. It starts a Slurm of one node, which claims
the cores and memory that the example asks for. That has its own folder and its own namespaces for network
and processes, so it cannot meet another Slurm, and no daemon or job outlives the script.
"""

import argparse
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import weald
from weald._genetics.simulate import simulate
from weald.imru._dask.driver import Driver

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "clusters.md"
ADDRESS = "10.77.0.1"
STEPS = {"fit": "forest", "assoc": "kinship", "pairs": "scan pairs"}
CONFIGURATION = """
ClusterName=trial
SlurmctldHost={host}({address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName={host} NodeAddr={address} CPUs=64 RealMemory=300000
PartitionName=compute Nodes=ALL State=UP
"""


def output(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.2)


def start_slurm(folder: Path) -> None:
    def daemon(name: str, *flags: str) -> None:
        with (folder / f"{name}.log").open("w") as log:
            subprocess.Popen([name, *flags], stdout=log, stderr=log, cwd=folder)

    for step in ("link set lo up", "link add ib0 type bridge", f"address add {ADDRESS}/24 dev ib0"):
        output(f"ip {step}")
    output("ip link set ib0 up")
    folder.mkdir()
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, address=ADDRESS, folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    output(f"mungekey --create --keyfile {folder}/munge.key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    daemon("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
    wait_until((folder / "munge.socket").exists, "munged")
    daemon("slurmctld", "-D")
    daemon("slurmd", "-D")
    wait_until(lambda: output("sinfo --noheader --format=%T") == "idle", "the node")


@contextmanager
def cancelling(step: str) -> Iterator[list[str]]:
    """Cancel a job in the first round of `step`, and list the jobs that ran then.

    The job is frozen a second earlier, so that a short round cannot outrun the cancelling.
    """
    jobs: list[str] = []
    place = Driver._place

    def place_and_cancel(driver: Driver) -> bool:
        placed = place(driver)
        if driver._job.name == step and not jobs:
            jobs.extend(output("squeue --noheader --states=running --format=%i --sort=i").split())
            output(f"scancel --full --signal=STOP {jobs[0]}")
            time.sleep(1)
            threading.Timer(1, output, [f"scancel {jobs[0]}"]).start()
        return placed

    with patch.object(Driver, "_place", place_and_cancel):
        yield jobs


def compared(
    command: Callable[..., object], verdicts: dict[str, bool], *inputs, engine, out, **options
) -> None:
    """Stands for a command in the example. It runs it on threads, and on the cluster with a job cancelled."""
    name, step, before = command.__name__, STEPS[command.__name__], engine._counters.retries
    command(*inputs, out=f"threads/{out}", **options)
    with cancelling(step) as jobs:
        command(*inputs, engine=engine, out=out, **options)
    retries, tables = engine._counters.retries - before, list(Path("threads").glob(f"{out}.*.tsv"))
    same = sum(table.read_bytes() == Path(table.name).read_bytes() for table in tables)
    print(
        f"{name}: cancelled one of {len(jobs)} jobs in '{step}'. Rounds tried again: {retries}. "
        f"Tables that equal those from threads: {same} of {len(tables)}.",
        flush=True,
    )
    verdicts[name] = bool(jobs) and retries > 0 and same == len(tables) > 0


def trial(adapt: bool) -> bool:
    cohort, vcf = simulate(), Path("cohort.vcf").absolute()
    cohort.write_vcf(vcf)
    cohort.write_traits(Path("traits.csv"))
    Path("threads").mkdir()
    start_slurm(Path("slurm").absolute())
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    code, names, verdicts = code.replace("/data/cohort.bed", str(vcf)), {"__name__": "example"}, {}
    if adapt:
        code = code.replace("scale(jobs=4)", "adapt(minimum_jobs=4, maximum_jobs=4)")
    with patch.multiple(weald, **{name: partial(compared, getattr(weald, name), verdicts) for name in STEPS}):
        exec(code, names)
    wait_until(lambda: not output("squeue --noheader"), "the example's jobs to end")
    address = names["cluster"].scheduler_address
    print(f"That was {output('sinfo --version')}, with the scheduler at {address}.")
    return address.startswith(f"tls://{ADDRESS}:") and verdicts == dict.fromkeys(STEPS, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--adapt", action="store_true", help="have the cluster replace the jobs that end")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.inside:
        apart = ["--net", "--pid", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *apart, sys.executable, *sys.argv, "--inside"])
    work = Path(tempfile.mkdtemp(prefix="weald-slurm-"))
    work.chmod(0o755)  # munged insists
    print(f"Logs and results are in {work}", flush=True)
    os.chdir(work)
    sys.exit(0 if trial(args.adapt) else 1)


if __name__ == "__main__":
    main()
