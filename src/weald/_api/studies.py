"""From a command's keywords to a study of genotypes."""

import numbers
import os
from collections.abc import Mapping
from typing import Any

from weald._api.keywords import Keywords, fields_of
from weald._association.plan import TestPlan
from weald._errors import InputError
from weald._inputs.cohort import Cohort
from weald._inputs.genotypes import GenotypeInput, require_file
from weald._inputs.notes import Notes
from weald._inputs.study import StudyInputs
from weald._ranking.plan import ForestPlan
from weald._runtime.checkpoint import Checkpoint
from weald._runtime.resources import Limits, Resources
from weald._study.genotype_fit import GenotypeStudy
from weald._traits.options import FitColumns, TextOptions, TraitCoding, TraitInput

SHARED_KEYWORDS = fields_of(TraitInput, TraitCoding, TextOptions, GenotypeInput, TestPlan, Limits)
SHARED_KEYWORDS["resume"] = False
SHARED_SUFFIXES = ("summary.json", "html", "log", "means.tsv")


def study_inputs(inputs: Any, keywords: Keywords, is_tested: bool, resources: Resources) -> StudyInputs:
    """`is_tested` says whether a kinship may be needed, and with it the whole genome."""
    testing, record = keywords.record(TestPlan), keywords.record
    if isinstance(inputs, list) and not inputs:
        raise InputError("There is no input. Give one or more genotype files.")
    require_file("genes", testing.genes)
    whole = bool(keywords.given.get("pcs") or testing.condition or (is_tested and testing.is_auto))
    traits = record(TraitInput), record(FitColumns), record(TraitCoding), record(TextOptions)
    return StudyInputs(inputs, record(GenotypeInput), *traits, resources, whole)


def genotype_study(
    cohort: Cohort, notes: Notes, keywords: Keywords, resources: Resources, checkpoint: Checkpoint
) -> GenotypeStudy:
    if "sumstats" in keywords.given and cohort.task.classes > 2:
        raise InputError(
            f"--sumstats needs one effect for each variant, and {cohort.trait!r} has "
            f"{cohort.task.classes} classes. Leave it out, or compare two of the classes."
        )
    plans = keywords.record(ForestPlan), keywords.record(TestPlan)
    return GenotypeStudy(cohort, notes, *plans, resources, checkpoint)


def settings_of(keywords: Keywords, known: Mapping[str, Any]) -> dict[str, Any]:
    """Every keyword's value, for the summary."""
    return {name: _for_json(keywords.given.get(name, default)) for name, default in known.items()}


def _for_json(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, list | tuple):
        return list(map(_for_json, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else type(value).__name__
