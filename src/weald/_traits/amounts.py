"""Weights, times, and whether each time ended in an event."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weald._errors import InputError, a_few
from weald._frames.text.head import plain_name
from weald._log import log
from weald._traits.classes import is_affirmative, with_coding
from weald._traits.options import TextOptions, TraitCoding
from weald._traits.reading import Trait
from weald._traits.sheet import Sheet
from weald._traits.values import check_numbers, labels_of, read_column, without_missing_codes

_EVENTS = frozenset({"event", "dead", "death", "died", "deceased", "failed", "relapse", "relapsed"})
_CENSORED = frozenset({"censored", "censor", "alive", "living"})
_NAMED_FOR_NO_EVENT = re.compile(
    r"(?<!un)(?<!not)(?<!li)cens|cnsr|alive|living|survived|survivor|^surviv(al|e|es|ing)$|free$|noevent|lost|withdr|drop"
)


@dataclass(frozen=True)
class Amounts:
    """Numbers that are not negative, for the samples `rows`, which ascend."""

    rows: np.ndarray
    values: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]


def amounts_of(sheet: Sheet, name: str, kind: str, text: TextOptions) -> Amounts:
    """`kind` is "weight" or "time". A weight of 0 leaves its sample out."""
    column = read_column(sheet, name, text)
    check_numbers(column, text, f"another column for each {kind}", required=True)
    if (negative := column.numbers < 0).any():
        at = int(negative.argmax())
        raise InputError(
            f"{column.place(at)}: a {kind} cannot be {column.cells[at]}. Correct it, or give "
            f"--na-value={column.cells[at]} if it means missing."
        )
    column = without_missing_codes(column, text)
    kept = column.where(column.numbers > 0) if kind == "weight" else column
    return Amounts(sheet.rows[kept.positions], kept.numbers)


def events_of(
    sheet: Sheet, name: str, how: TraitCoding, text: TextOptions, known: Sequence[str] = ()
) -> Trait:
    """A trait of 1 for an event and 0 for a censored time.

    `known` are a model's labels, the event's first.
    """
    if how.task is not None:
        raise InputError(
            "--task does not apply with --time, where the trait says whether the event happened."
        )
    column = read_column(sheet, name, text)
    check_numbers(column, text, "a column of 0 and 1")
    if how.coding is None and set(column.numbers.tolist()) == {0, 1, 2}:
        raise InputError(
            f"{sheet.file.name}: {name!r} holds 0, 1 and 2, and with --time it must say only whether the "
            "event happened. Recode it as 0 and 1, or give --coding 12 if 0 means missing."
        )
    column = with_coding(column, how.coding, "regression")
    counts = Counter(labels := labels_of(column, text.label_case))
    if how.case_label is not None:
        events = [label for label in counts if label.casefold() == how.case_label.casefold()]
    elif known:
        if len({label.casefold() for label in (*known, *counts)}) > 2:
            raise InputError(
                f"{sheet.file.name}: {name!r} holds {a_few(counts)}, but the model was fitted on "
                f"{a_few(known)}. Code it alike, or name the event with --case-label."
            )
        if not (events := [label for label in counts if label.casefold() == known[0].casefold()]):
            raise InputError(
                f"{sheet.file.name}: no sample had the event, which is {known[0]!r} in {name!r}."
            )
    elif column.is_numeric:
        events = [max(counts)] if set(counts) in ({"0", "1"}, {"1", "2"}, {"1"}, {"2"}) else []
    else:
        events = [label for label in counts if label.casefold() in _EVENTS or is_affirmative(label)]
        if not events and any(label.casefold() in _CENSORED for label in counts):
            events = [label for label in counts if label.casefold() not in _CENSORED]
    if len(counts) > 2 or len(events) != 1:
        raise InputError(
            f"{sheet.file.name}: with --time, {name!r} must say whether the event happened, and it holds "
            f"{a_few(counts)}. Code it as 0 and 1 or, of two labels, name the event with --case-label. "
            "Where only some traits are events, name those, as in --time died=years."
        )
    is_yes = events[0] == max(counts) if column.is_numeric else is_affirmative(events[0])
    if how.case_label is None and is_yes and _NAMED_FOR_NO_EVENT.search(plain_name(name)):
        raise InputError(
            f"{sheet.file.name}: in a column named {name!r}, {events[0]!r} may mean censored, and not the "
            f"event. Say which of {a_few(sorted(counts))} is the event, with --case-label."
        )
    log.info(
        f"Task: time to an event. {name!r} is {events[0]!r}, the event, for "
        f"{counts[events[0]]:,} of {len(labels):,} samples."
    )
    happened = np.array([label == events[0] for label in labels], float)
    return Trait(
        sheet.rows[column.positions],
        happened,
        None,
        name,
        sheet.unmatched,
        [*events, *(counts.keys() - events)],
    )
