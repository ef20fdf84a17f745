"""What to do after a run. Each function gives a line or none. Capitals stand for the user's own words."""

import shlex
from typing import TYPE_CHECKING

from weald._files import StrPath
from weald._inputs import assembly

if TYPE_CHECKING:  # it imports the mixed model, which pca, kinship and predict do without
    from weald._study.findings import Findings


def _file(out: StrPath, suffix: str) -> str:
    return shlex.quote(f"{out}.{suffix}")


def predict(out: StrPath, is_table: bool = False, has_covariates: bool = False) -> list[str]:
    given = ("TABLE" if is_table else "GENOTYPES") + " --covar FILE" * has_covariates
    return [f"Next, to score other samples: weald predict {_file(out, 'model')} {given} --out PREFIX"]


def gather() -> list[str]:
    return ["Next, once every chromosome is tested: weald gather PREFIX... --out PREFIX"]


def signals(findings: "Findings") -> list[str]:
    if not findings.notes.details.get("significant_loci"):
        return ["Next, check the report's QQ plot. `weald fit` can predict a trait that has no signal."]
    if findings.loci is not None and "genes" not in findings.loci.column_names:
        return ["Next, see each signal in the report. To name the genes there, add --genes FILE."]
    return ["Next, see each signal in the report. The .sets.tsv file has the variants that may cause it."]


def submit(findings: "Findings") -> list[str]:
    said = "For the GWAS Catalog, add the samples' ancestry and the genotyping technology to the -meta.yaml."
    unknown = " The genotypes do not state their assembly: name it there, or with --assembly."
    return [said + unknown * (assembly.KEY not in findings.notes.details)]


def scan(folder: StrPath) -> list[str]:
    null = f"GENOTYPES --null {shlex.quote(str(folder))} --out PREFIX"
    return [f"Next, to test variants: weald assoc {null}", f"Or, to test genes: weald rare {null}"]


def genes(has_significant: bool, is_given_signals: bool) -> list[str]:
    if not has_significant:
        return ["Next, check the report's QQ plot. For single common variants, use `weald assoc`."]
    if is_given_signals:
        return ["Next, see in the report which variants drive each gene."]
    return ["Next, to see whether a gene only echoes a common variant, add --signals with a loci.tsv."]


def pairs(has_significant: bool) -> list[str]:
    if has_significant:
        return ["Next, see each pair's nine cells in the report."]
    return ["Next, --set-by-all FILE tests only the pairs of some variants, and so at a milder threshold."]


def cross(out: StrPath, has_model: bool) -> list[str]:
    if not has_model:
        return ["Next, see whom to keep in the report."]
    return [f"Next, to rank the crosses: weald crosses {_file(out, 'model')} GENOTYPES --out PREFIX"]


def choose_crosses(has_parents: bool) -> list[str]:
    said = "Next, take crosses from the top. Of two as useful, the lower kinship keeps more variation."
    return [said + " --parents FILE limits the candidates." * (not has_parents)]


def use_kinship(out: StrPath) -> list[str]:
    return [f"Next, to test with this matrix, give `weald assoc` --kinship {_file(out, 'grm.bin')}"]


def use_components(out: StrPath) -> list[str]:
    return [f"Next, to adjust for them, give a study --covar {_file(out, 'eigenvec')}"]
