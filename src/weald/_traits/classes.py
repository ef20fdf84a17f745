"""Case-control codings, and the numbering of classes."""

import re
from collections import Counter

import numpy as np

from weald._errors import InputError, a_few
from weald._log import log
from weald._traits.values import Column

CODINGS = {"12": "1 is a control, 2 a case and 0 missing", "01": "0 is a control and 1 a case"}

_MANY_CLASSES = 20
_UNKNOWN = re.compile(r"(?i)unknown|missing|null|nan|n[./]?[ad]\.?|not (known|available|determined|tested)")
_CASES = frozenset(
    {
        "case",
        "cases",
        "affected",
        "yes",
        "y",
        "true",
        "t",
        "positive",
        "pos",
        "present",
        "disease",
        "diseased",
    }
)
_CONTROLS = frozenset(
    {
        "control",
        "controls",
        "ctrl",
        "unaffected",
        "no",
        "n",
        "false",
        "negative",
        "neg",
        "absent",
        "healthy",
        "normal",
    }
)


def is_affirmative(label: str) -> bool:
    return label.casefold() in _CASES


def with_coding(column: Column, coding: str | None, task: str | None) -> Column:
    """Check a column against its case-control coding, and drop what that calls missing."""
    found = set(np.unique(column.numbers).tolist())
    if coding is None:
        if task is None and found == {0, 1, 2}:
            counts = ", ".join(f"{(column.numbers == code).sum():,} of {code}" for code in range(3))
            raise InputError(
                f"{column.sheet.file.name}: column {column.name!r} holds 0, 1 and 2 ({counts}). Give "
                f"--coding 12 if, as in PLINK, {CODINGS['12']}; --task classification for three classes; or "
                "--task regression for a count."
            )
        return column
    wrong = ~np.isin(column.numbers, (0, 1, 2) if coding == "12" else (0, 1))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"{column.place(at)}: {column.cells[at][:80]!r} does not fit --coding {coding}, in which "
            f"{CODINGS[coding]}. Correct it, or give it as --na-value."
        )
    log.info("Coding: %s.", CODINGS[coding])
    return column.where(column.numbers != 0) if coding == "12" else column


def check_no_unknown_class(column: Column, counts: Counter[str]) -> None:
    """Beside cases and controls, a word for missing would become a third class."""
    unknown = [label for label in counts if _UNKNOWN.fullmatch(label)]
    if unknown and len(counts) - len(unknown) == 2:
        raise InputError(
            f"{column.sheet.file.name}: column {column.name!r} holds {a_few(counts)}. Give --na-value "
            f"{unknown[0]!r} if that means missing, or --task classification if it is a class."
        )


def class_order(column: Column, counts: Counter[str], case_label: str | None) -> list[str]:
    """The labels in the order of their class numbers: sorted, but with the case second of two."""
    order = sorted(counts, key=float if column.is_numeric else lambda label: (label.casefold(), label))
    source = f"{column.sheet.file.name}: column {column.name!r}"
    if len(order) == counts.total() > 10:
        raise InputError(
            f"{source} has a different label for every sample ({a_few(order)}). Choose another column."
        )
    if case_label is not None:
        named = [label for label in order if label == case_label]
        named = named or [label for label in order if label.casefold() == case_label.casefold()]
        if len(order) != 2 or len(named) != 1:
            raise InputError(
                f"{source} has {a_few(order)}. --case-label {case_label!r} must be one of two classes."
            )
        order.sort(key=lambda label: label in named)
    elif len(order) == 2:
        order.sort(key=lambda label: (label.casefold() in _CASES) - (label.casefold() in _CONTROLS))
    shown = ", ".join(f"{label!r} {counts[label]:,}" for label in order[:30]) + (
        ", ..." if len(order) > 30 else ""
    )
    log.info("Task: classification of %r, %s samples: %s.", column.name, f"{counts.total():,}", shown)
    if column.is_numeric and len(order) > _MANY_CLASSES:
        log.warning(
            f"{source} has {len(order):,} classes, all numbers, so it looks like a measurement. "
            "If it is one, use --task regression."
        )
    elif len(order) > max(_MANY_CLASSES, counts.total() / 3):
        log.warning(
            f"{source} has {len(order):,} classes among {counts.total():,} samples, which is too few of each "
            "to learn from. Check the column, or merge classes."
        )
    elif lone := [label for label in order if counts[label] == 1]:
        log.warning(
            "Only one sample is in the class %s. If that means missing, give --na-value.", a_few(lone)
        )
    if len(order) == 2:
        log.info("%r counts as the case (or give --case-label).", order[1])
    return order
