"""Words for the model that predicts, and for its accuracy."""

from collections.abc import Mapping

from weald._report.formatting import clipped, counted, number
from weald._study.findings import Findings

MODELS = {
    "forest": "the forest",
    "gblup": "GBLUP",
    "ensemble": "the ensemble",
    "genes": "GBLUP with large genes",
    "batches": "GBLUP within batches",
    "families": "GBLUP with family means",
    "kernel": "the Gaussian kernel",
}
FIGURES = {
    "r": "correlation",
    "r_within": "correlation within families",
    "rmse": "root mean squared error",
    "bias": "bias",
    "auc": "AUC",
    "auc_within": "AUC within families",
    "error": "share misclassified",
    "brier": "Brier score",
    "concordance": "concordance",
    "slope": "slope of observed on predicted",
    "coverage": "share inside their interval",
}


def unseen(findings: Findings) -> str:
    """How the training samples were predicted."""
    return "left out in turn" if findings.prediction.members else "out of bag"


def accuracy_words(figures: Mapping[str, float | None]) -> str:
    """Each figure with its standard error."""
    parts = []
    for key, name in FIGURES.items():
        if (value := figures.get(key)) is not None:
            error = figures.get(f"{key}_se")
            parts.append(
                f"{name} {number(value, 3)}" + ("" if error is None else f" (SE {number(error, 2)})")
            )
    return ", ".join(parts) or "no figure could be worked out"


def validation_design(findings: Findings) -> str:
    validation = findings.prediction.validation
    assert validation is not None
    repeats, by = len(validation.folds), validation.by
    design = counted(int(validation.folds.max()) + 1, "fold") + (f" by {clipped(by)}" if by else "")
    return design + f", {repeats} times" * (repeats > 1)


def _among_relatives(findings: Findings) -> list[str]:
    details, members = findings.notes.details, findings.prediction.members
    if "with_close_relative" not in details:
        return []
    said = (
        f"That holds only for further members of these families: {details['with_close_relative']:.0%} of the "
        "samples have a close relative among the others."
    )
    for key, apart in details.get("gblup_new_families", {}).items():
        name, among = FIGURES[key], members[0].accuracy[key]
        if f"{apart:.3f}" == f"{among:.3f}":
            return []
        return [f"{said} With relatives left out too, GBLUP's {name} is {apart:.3f} in place of {among:.3f}."]
    return [f"{said} For new families, give --families or --cv-by."]


def sentences(findings: Findings) -> list[str]:
    found, prediction = _among_relatives(findings), findings.prediction
    if len(prediction.members) > 1:
        members = (
            f"{MODELS[each.name].removeprefix('the ')} {each.weight:.2f}"
            + "".join(f" ({'AUC' if key == 'auc' else key} {x:.3f})" for key, x in each.accuracy.items())
            for each in prediction.members
        )
        found.append(f"The ensemble's weights, with each member's accuracy: {', '.join(members)}.")
    if prediction.validation is not None:
        found.append(
            f"In cross-validation ({validation_design(findings)}): "
            f"{accuracy_words(prediction.validation.figures)}."
        )
    return found + findings.notes.advice
