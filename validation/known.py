"""Cohorts whose answers are known: the simulated standard cohort, rice, and 1000 Genomes."""

import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
from verdicts import LEVEL, Suite, panels, table

import weald
from weald._genetics.loci import Linkage

RICE = [
    ("amylose_content", "Waxy", "6", 1_764_762, 200_000),
    ("plant_height", "SD1", "1", 38_578_456, 500_000),
    ("seed_length", "GS3", "3", 16_730_000, 500_000),
]
HIPSTER = ["rs2218065", "rs4410790", "rs1363387", "rs4864809"]
CLOSE_PROXY = 0.8


def standard_cohort(suite: Suite) -> Path:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
    from common import cohort

    return suite.cohort or cohort(suite.work, 5_000, 100_000)


def _best_proxy(genotypes, leads: list[int], variant: int) -> tuple[int, float]:
    """The rank of the lead that is most closely linked to a variant, and their r²."""
    r2 = np.corrcoef(genotypes.codes([variant, *leads]))[0, 1:] ** 2
    return int(r2.argmax()) + 1, float(r2.max())


def _glm(suite: Suite, prefix: Path, trait: str) -> np.ndarray:
    """Each variant's t statistic from `plink2 --glm`, without its sign."""
    suite.work.mkdir(parents=True, exist_ok=True)
    header, *rows = (line.split(",") for line in Path(f"{prefix}.pheno.csv").read_text().splitlines())
    out, column = suite.work / "glm", header.index(trait)
    Path(f"{out}.pheno").write_text("".join(f"{row[0]} {row[0]} {row[column]}\n" for row in rows))
    flags = [
        "--pheno",
        f"{out}.pheno",
        "--glm",
        "allow-no-covars",
        "cols=tz",
        "--threads",
        "2",
        "--memory",
        "2000",
    ]
    subprocess.run(["plink2", "--bfile", prefix, *flags, "--out", out], check=True, capture_output=True)
    return np.abs(np.loadtxt(f"{out}.PHENO1.glm.linear", usecols=-1))


def planted(suite: Suite) -> None:
    """Weald beside `plink2 --glm`, whose loci are gathered alike."""
    if not shutil.which("plink2"):
        print("skipped: needs plink2")
        return
    prefix = standard_cohort(suite)
    genotypes, truth = (
        weald.read_genotypes(f"{prefix}.bed"),
        json.loads(Path(f"{prefix}.truth.json").read_text()),
    )
    index = {name: i for i, name in enumerate(genotypes.names.to_pylist())}
    figure, axes = panels(2, 5.4)
    for trait, panel in zip(("additive", "epistatic"), axes, strict=True):
        run = weald.fit(genotypes, pheno=f"{prefix}.pheno.csv", pheno_name=trait, trees=suite.trees)
        order = np.argsort([index[name] for name in run.importance["variant"].to_pylist()])
        importance, q = (run.importance[name].to_numpy()[order] for name in ("importance", "q"))
        t = _glm(suite, prefix, trait)
        theirs = Linkage(genotypes).gather(t).lead[:12].tolist()
        ours = [index[name] for name in run.loci["variant"].to_pylist()[:12]]
        causal = [index[name] for name in np.ravel(truth[trait])]
        found = [(_best_proxy(genotypes, ours, i), _best_proxy(genotypes, theirs, i)) for i in causal]
        rows = [
            [f"v{i}", _proxy_cell(*a), f"{q[i]:.1g}", _proxy_cell(*b), f"{t[i]:.1f}"]
            for i, (a, b) in zip(causal, found, strict=True)
        ]
        table([trait, "Weald's locus (r² of its lead)", "q", "plink2's locus", "t"], rows)
        hits, stray = sum(r2 > CLOSE_PROXY for (_, r2), _ in found), _stray(genotypes, causal, q)
        print(f"{hits} of {len(causal)} lead a top 12 locus, or a close proxy does.")
        print(f"{np.sum(q <= LEVEL)} variants have q <= 0.05, {stray} of them over 1 Mb from a planted one.")
        if trait == "additive":
            suite.claim("all 10 additive variants, or close proxies, are among the top 12 loci", hits == 10)
        panel.plot(importance, ".", color="0.45", markersize=3)
        panel.plot(causal, importance[causal], "o", color="C3", fillstyle="none", label="planted")
        panel.set(title=trait, xlabel="variant", ylabel="corrected importance")
    axes[1].legend(frameon=False)
    suite.save(figure, "planted")


def _proxy_cell(rank: int, r2: float) -> str:
    return f"{rank} ({r2:.2f})" if r2 > 0.1 else "not in the top 12"


def _stray(genotypes, causal: list[int], q: np.ndarray) -> int:
    pos = genotypes.variants["pos"].to_numpy()  # this cohort's positions run on across its chromosomes
    return int((np.abs(pos[q <= LEVEL, None] - pos[causal]).min(axis=1) > 1_000_000).sum())


def _folder(suite: Suite, name: str) -> Path | None:
    folder = suite.data / "cohorts" / name
    if not folder.is_dir():
        print(f"skipped: needs {folder}")
        return None
    return folder


def rice(suite: Suite) -> None:
    if not (folder := _folder(suite, "rice_44k")):
        return
    rows, genotypes = [], weald.read_genotypes(folder / "rice.bed")
    for (trait, gene, chrom, pos, reach), pcs in product(RICE, (0, 4)):
        run = weald.assoc(genotypes, pheno=folder / "pheno.csv", pheno_name=trait, pcs=pcs)
        near = [x for x in run.loci.to_pylist() if x["chrom"] == chrom and abs(x["pos"] - pos) <= reach]
        level = 1e-6 if gene == "Waxy" else LEVEL
        suite.claim(
            f"{gene} has a signal with q < {level:g}, with --pcs {pcs}", any(x["q"] < level for x in near)
        )
        for x in near[:1]:
            away = round(abs(x["pos"] - pos) / 1000)
            rows.append([trait, gene, pcs, len(run.loci), x["status"], x["variants"], away, f"{x['q']:.1g}"])
    table(["trait", "gene", "--pcs", "signals", "the gene's", "its variants", "kb from the gene", "q"], rows)


def hipster(suite: Suite) -> None:
    if not (folder := _folder(suite, "g1k_regions")):
        return
    genotypes = weald.read_genotypes(folder / "genotypes.vcf.gz")
    run = weald.fit(
        genotypes, pheno=folder / "pheno.csv", pheno_name="hipster", permutations=100, trees=suite.trees
    )
    names = genotypes.names.to_pylist()
    where = {name: genotypes.variants.slice(names.index(name), 1).to_pylist()[0] for name in HIPSTER}
    loci, rows = run.loci.to_pylist(), []
    for name, site in where.items():
        holding = (x for x in loci if x["chrom"] == site["chrom"] and x["start"] <= site["pos"] <= x["end"])
        locus = next(holding)
        _, r2 = _best_proxy(genotypes, [names.index(locus["variant"])], names.index(name))
        rows.append([name, loci.index(locus) + 1, locus["variant"], f"{r2:.2f}", round(locus["p_genome"], 4)])
    table(["variant", "locus", "lead", "r² with it", "p_genome"], rows)
    print(f"{sum(x['p_genome'] <= LEVEL for x in loci)} loci have p_genome <= 0.05.")
    holds = len({row[1] for row in rows}) == 4 and all(row[-1] <= LEVEL for row in rows)
    suite.claim("the four variants lie in four loci with p_genome of 0.05 or less", holds)
