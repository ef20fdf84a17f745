"""What the benchmark scripts share: cohorts, measuring a process, and printing a table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
WEALD = [sys.executable, "-m", "weald"]
# ranger seeds tree i with i times its seed, so small seeds would share trees.
RANGER_SEEDS = [104729, 224737, 350377, 479909, 611953, 746773, 882377, 1020379, 1159523, 1299709]
# A child's peak memory starts from its parent's, so the parent has to be a small process.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(status != 0)
"""


def cohort(work: Path | str, samples: int, variants: int) -> Path:
    """The prefix of a simulated PLINK set with its `.pheno.csv` and `.truth.json`, made once."""
    prefix = Path(work, f"cohort_{samples}x{variants}")
    if not Path(f"{prefix}.truth.json").exists():  # written last
        prefix.parent.mkdir(parents=True, exist_ok=True)
        print(f"Simulating {samples:,} samples by {variants:,} variants", file=sys.stderr)
        sizes = ["--samples", samples, "--variants", variants, "--seed", 1]
        measure([sys.executable, HERE / "make_cohort.py", prefix, *sizes])
    return prefix


def as_vcf(prefix: Path) -> Path:
    """The cohort as BGZF VCF, converted once by plink2."""
    path, partial = Path(f"{prefix}.vcf.gz"), f"{prefix}_partial"
    if not path.exists():
        measure(["plink2", "--bfile", prefix, "--export", "vcf", "bgz", "id-paste=iid", "--out", partial])
        Path(f"{partial}.vcf.gz").replace(path)
    return path


def measure(argv: Sequence[object], env: Mapping[str, str] | None = None) -> tuple[float, int, str]:
    """Run a command, giving its wall seconds, its peak resident bytes and its standard output."""
    words = [str(word) for word in argv]
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, figures.name, *words]
        done = subprocess.run(launch, capture_output=True, text=True, env={**os.environ, **(env or {})})
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
        seconds, peak = map(float, figures.read().split())
    return seconds, int(peak) * (1 if sys.platform == "darwin" else 1024), done.stdout


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
    print()


def add_rscript(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rscript",
        default=os.environ.get("RSCRIPT", "Rscript"),
        help="an Rscript that has ranger (default: $RSCRIPT, else the one on the path)",
    )


def add_earlier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--earlier", metavar="WEALD", help="the command of an earlier release, to run beside this one"
    )


def ranger(
    rscript: str,
    prefix: Path,
    trait: str,
    *,
    trees: int,
    mtry: int,
    depth: int,
    node_size: int,
    threads: int = 2,
    seed: int = RANGER_SEEDS[0],
    importance: Path | None = None,
) -> dict:
    """Run ranger once, giving `seconds` (with its set-up), `oob_error`, `nodes_per_tree` and `peak`."""
    settings = [trees, mtry, depth, node_size, threads, seed, *([importance] if importance else [])]
    _, peak, out = measure([rscript, HERE / "run_ranger.R", prefix, trait, *settings])
    return {**json.loads(out), "peak": peak}


def weald_fit(
    genotypes: Path, prefix: Path, trait: str, out: Path, *flags: object, env=None, weald=WEALD
) -> dict:
    """Run `weald fit` on a cohort, giving its summary with `wall` seconds and `peak` bytes added."""
    inputs = [genotypes, "--pheno", f"{prefix}.pheno.csv", "--pheno-name", trait]
    wall, peak, _ = measure([*weald, "fit", *inputs, "--out", out, *flags], env)
    return {**json.loads(Path(f"{out}.summary.json").read_text()), "wall": wall, "peak": peak}
