"""Labels and IDs that were respelt. Such IDs are never matched, but a message shows them side by side."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

_DECIMAL = re.compile(r"[0-9]+([.,][0-9]*)?([eE][+-]?[0-9]+)?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"(?i)\d{{4}}-\d\d-\d\d([ T][\d:.]+)?|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|\d\d?[-. ]+{_MONTH}([- ]\d{{2,4}})?|{_MONTH}[- ]\d\d"
)
_SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+")
_SPREADSHEET_DIGITS = 15
_AS_TEXT = "Format that column as text before you type or paste the IDs, and save it again."


def loose_label(label: str) -> str:
    """The same text for labels that differ only in letter case, spacing or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def own_spellings(labels: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For those of `labels` that are not `known`: the one known label that is loosely the same, if any."""
    counts = Counter(map(loose_label, known))
    own = {loose: label for label in known if counts[loose := loose_label(label)] == 1}
    return {
        label: own[loose] for label in set(labels).difference(known) if (loose := loose_label(label)) in own
    }


def _loose_id(name: str) -> str:
    """The same text for `AB-01` and `ab.1`, for `2A` and R's `X2A`, and for `1E5` and `100000`."""
    name = re.sub(r"^x(?=\d)", "", loose_label(name))
    if _DECIMAL.fullmatch(name) and (number := float(name.replace(",", "."))).is_integer():
        return f"{number:.0f}"[: _SPREADSHEET_DIGITS - 1]
    words = re.findall(r"\d+|[^\W\d_]+", name)
    return "".join(f"{word.lstrip('0')}." if word.isdigit() else word for word in words).rstrip(".")


def near_misses(ours: Iterable[str], theirs: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of one of `ours` and one of `theirs` that may be two spellings of one name."""
    if not (ours := list(ours)):
        return []
    known = {_loose_id(name): name for name in theirs}
    return [(name, known[key]) for name in ours if (key := _loose_id(name)) and key in known]


def respelling(ours: Iterable[str], theirs: Iterable[str]) -> str:
    """A sentence on why some of two sets of unmatched IDs may belong together, or nothing."""
    ours, theirs = list(ours), list(theirs)
    if not (ours and theirs):
        return ""
    if damage := spreadsheet_damage(ours, theirs) or spreadsheet_damage(theirs, ours):
        return damage
    if not (pairs := near_misses(ours, theirs)):
        return ""
    shown = ", ".join(f"{one!r} beside {other!r}" for one, other in pairs[:3])
    numbers = any(one != other and _DECIMAL.fullmatch(one) for one, other in pairs)
    return (
        f"{len(pairs):,} of the IDs differ only in letter case, punctuation, zeros or the X that R adds, "
        f"such as {shown}. "
        + (f"A spreadsheet such as Excel may have turned them into numbers. {_AS_TEXT}" if numbers else "")
        + ("" if numbers else "If they are the same, spell them alike.")
    )


def spreadsheet_damage(names: list[str], originals: Iterable[str] = ()) -> str:
    """A sentence on IDs that look like a spreadsheet's dates or numbers, unless `originals` do as well."""
    for pattern, kind in ((_DATE, "dates"), (_SCIENTIFIC, "numbers")):
        if (found := list(filter(pattern.fullmatch, names))) and not any(map(pattern.fullmatch, originals)):
            return (
                f"{len(found):,} of the IDs, such as {found[0]!r}, seem to have been turned into {kind} by a "
                f"spreadsheet such as Excel. {_AS_TEXT}"
            )
    return ""
