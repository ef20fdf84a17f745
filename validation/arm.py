"""Run the pinned forests and the demo on Linux for Arm, under emulation, and compare with this machine.

    python validation/arm.py
    python validation/arm.py --no-demo tests/kernels tests/forest/test_twin.py

Needs Debian 12 or later, `qemu-user-static` and `uv`, but not root. It unpacks Debian's Python for arm64
and the wheels for aarch64 into --work. Emulated kernels compile slowly, so they are kept there too.
A test that starts another Python cannot run this way.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.csv import ParseOptions, read_csv

CHECKOUT = Path(__file__).resolve().parent.parent
PACKAGES = ["python3-minimal", "libpython3-stdlib", "libstdc++6", "libgomp1"]


def run(*argv: object, **options: object) -> None:
    subprocess.run([str(word) for word in argv], check=True, **options)


def unpack_python(work: Path) -> None:
    """Apt gets a state of its own, so the machine's packages are untouched."""
    state = work / "apt"
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::Cache": state}
    settings |= {"Dir::State": state, "Dir::State::status": state / "status"}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *PACKAGES)
    for package in (state / "archives").glob("*.deb"):
        run("dpkg", "--extract", package, work / "root")


def install_wheels(work: Path) -> None:
    version = (work / "root/usr/bin/python3").resolve().name.removeprefix("python")
    target = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", version]
    wanted = ["--requirements", "pyproject.toml", "pytest", "hypothesis", "--constraint", ".ci/pins.txt"]
    place = ["--only-binary", ":all:", "--target", work / "wheels"]
    run("uv", "pip", "install", "--quiet", *target, *wanted, *place, cwd=CHECKOUT)


def emulated(work: Path, cpu: str) -> list[object]:
    """The command that starts Python on Arm."""
    settings = [f"PYTHONPATH={CHECKOUT / 'src'}:{work / 'wheels'}", f"NUMBA_CACHE_DIR={work / 'kernels'}"]
    qemu = ["qemu-aarch64-static", "-cpu", cpu, "-L", work / "root"]
    return ["env", *settings, *qemu, work / "root/usr/bin/python3"]


def demo(python: list[object], out: Path) -> tuple[str, str, pa.Table]:
    """What the demo says that it found, and the digest and the table of a plain fit on its cohort.

    The demo's own forest is adjusted for components, whose last bits follow the processor's BLAS.
    """
    out.mkdir(exist_ok=True)
    with (out / "findings.txt").open("w") as findings:
        run(*python, "-m", "weald", "demo", "--out", ".", cwd=out, stdout=findings)
    plain = "fit demo.vcf --pheno demo.csv --pheno-name height --trees 100 --out plain"
    run(*python, "-m", "weald", *plain.split(), cwd=out)
    digest = json.loads((out / "plain.summary.json").read_text())["forest_digest"]
    table = read_csv(out / "plain.importance.tsv", parse_options=ParseOptions(delimiter="\t"))
    return (out / "findings.txt").read_text(), digest, table.sort_by("variant")


def demos_agree(python: list[object], work: Path) -> bool:
    findings, digest, table = demo(python, work / "demo-arm")
    own_findings, own_digest, own = demo([sys.executable], work / "demo-here")

    def gaps(column: str) -> np.ndarray:
        return np.abs(table[column].to_numpy() / own[column].to_numpy() - 1)

    gap = np.max([gaps("p_additive"), gaps("p_genotypic")])
    called, own_called = (each["q"].to_numpy() < 0.05 for each in (table, own))
    print(f"\n{findings}")
    print(f"These findings {'are' if findings == own_findings else 'ARE NOT'} those of this machine.")
    print(f"The forest without components is {digest[:16]} on Arm, and {own_digest[:16]} here.")
    print(f"The mixed model's p-values differ by at most {gap:.1e} of their size.")
    # Its forest grows on residuals, and their last bits can tip a split.
    print(f"p_forest differs by over a tenth for {(gaps('p_forest') > 0.1).sum()} of {len(own):,} variants.")
    print(f"q < 0.05: {called.sum()} on Arm, {own_called.sum()} here, {(called & own_called).sum()} on both.")
    return findings == own_findings and digest == own_digest and gap < 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tests", nargs="*", default=["tests/test_pinned.py"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "weald-arm"))
    parser.add_argument("--cpu", default="neoverse-n1", help="one of `qemu-aarch64-static -cpu help`")
    parser.add_argument("--no-demo", action="store_true")
    args = parser.parse_args()
    work = args.work.resolve()
    if not (work / "wheels/numba").exists():
        unpack_python(work)
        install_wheels(work)
    python = emulated(work, args.cpu)
    run(*python, "-c", "import platform; assert platform.machine() == 'aarch64'")
    run(*python, "-m", "pytest", "-v", *args.tests, cwd=CHECKOUT)
    sys.exit(0 if args.no_demo or demos_agree(python, work) else 1)


if __name__ == "__main__":
    main()
