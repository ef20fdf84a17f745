"""Findings of studies that never ran, for drawing."""

from dataclasses import fields

import numpy as np
import pyarrow as pa

from weald._forest.spec import Settings
from weald._inputs.notes import Notes
from weald._ranking.ranking import ForestFindings
from weald._study.findings import Findings
from weald._tasks import task_of


def ranking(variants, chromosomes=12, seed=0):
    rng = np.random.default_rng(seed)
    importance = rng.standard_t(6, variants) * 0.01
    p = rng.uniform(size=variants)
    for rank, peak in enumerate(peaks(variants)):
        near = np.arange(peak - 6, peak + 7)
        importance[near] = (1 - 0.2 * rank) * 0.7 ** abs(near - peak)
        p[near] = 10 ** (-12 * importance[near])
    index = np.arange(variants)
    return pa.table(
        {
            "variant": [f"rs{i}" for i in range(variants)],
            "chrom": pa.array(1 + index * chromosomes // variants).cast(pa.string()),
            "pos": 1000 + 2500 * index,
            "ref": pa.repeat("A", variants),
            "alt": pa.repeat("G", variants),
            "maf": rng.uniform(0.01, 0.5, variants),
            "importance": importance,
            "p": p,
            "q": np.minimum(1, p * variants / 30),
        }
    )


def peaks(variants):
    return [variants * tenth // 10 + 7 for tenth in (8, 1, 5)]


def loci(ranked):
    leads = ranked.take([*peaks(len(ranked)), *range(40, 70)])
    pos = leads["pos"].to_numpy()
    table = leads.select(["variant", "chrom", "pos", "importance"])
    table = table.append_column("start", pa.array(pos - 900)).append_column("end", pa.array(pos + 15_000))
    table = table.append_column("p_genome", pa.array([1 / 101] * 3 + [1.0] * 30))
    table = table.append_column("genes", pa.array(["EDAR,CCDC138", "OCA2"] + [None] * 31))
    return table.append_column("status", pa.repeat("ranked", 33))


def findings(variants=3000, classes=2, samples=600, **changes):
    rng = np.random.default_rng(1)
    if classes:
        observed = rng.integers(classes, size=samples)
        scores = np.exp(rng.normal(size=(samples, classes)) + np.eye(classes)[observed])
        scores /= scores.sum(axis=1, keepdims=True)
    else:
        observed = rng.normal(170, 8, samples)
        scores = (85 + observed / 2 + rng.normal(0, 3, samples))[:, None]
    if "ranking" not in changes:
        changes["ranking"] = ranking(variants)
        changes.setdefault("loci", loci(changes["ranking"]))
    settings = {
        "trait": "disease",
        "labels": [f"class {k}" for k in range(classes)] or None,
        "observed": observed,
        "out_of_bag": scores,
        "curve": [(trees, 0.24 + 1 / (trees + 4)) for trees in range(1, 500, 10)],
        "trees": 500,
        "mtry": 300,
        "importance": "corrected",
        "permutations": 100,
        "pcs": 2,
        "covariates": ["age", "sex"],
        "components": rng.normal(size=(samples, 2)) + 5 * rng.integers(2, size=(samples, 2)),
        "filtered": [(1234, "variants had a minor allele frequency below 0.01"), (0, "samples were absent")],
        "warnings": ["The trait follows sex. Adjust for it with --covar."],
        "command": "weald fit cohort.vcf --pheno traits.csv --pheno-name disease --out disease",
        "inputs": {"Genotypes": "cohort.vcf"},
        "digest": "0123456789abcdef" * 4,
    }
    flat = settings | changes

    def part(kind, **more):
        return kind(
            **{field.name: flat.pop(field.name) for field in fields(kind) if field.name in flat}, **more
        )

    forest = part(ForestFindings, settings=part(Settings), measure=flat.pop("importance"))
    task, notes = task_of(flat.pop("labels")), part(Notes)
    return Findings(task=task, forest=forest, notes=notes, samples=range(len(flat["observed"])), **flat)


def table_findings(names, **changes):
    ranked = pa.table({"feature": names, "importance": 100 * 0.8 ** np.arange(len(names))[::-1]})
    plain = {"importance": "impurity", "permutations": 0, "pcs": 0, "covariates": (), "components": None}
    return findings(ranking=ranked, **plain | changes)
