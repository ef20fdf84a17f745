"""What the cells of one column mean: missing, numbers or labels. Where that is in doubt, it stops."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from weald._errors import InputError, a_few
from weald._frames.kinds import convert, guess_decimal
from weald._frames.text.head import plain_name
from weald._frames.workbooks import UNSAVED, unsaved_formula
from weald._log import log
from weald._missing_codes import CODES, code_advice, suspect_codes
from weald._spelling import loose_label
from weald._traits.options import TextOptions
from weald._traits.sheet import Sheet

_MISSING = frozenset({"", ".", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NULL"})
_NO_LABEL = re.compile(
    r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?|NV|WERT!|#{2,})|Err:5\d\d|\?+|-+|\u2013|\u2014"
)
_FEWEST_TO_DOUBT = 10  # among fewer values, any may stand apart
_PARENTS = ("pat", "mat", "sire", "dam", "father", "mother")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DRESSED_NUMBER = re.compile(r"[(<>~$€£+-]?\s?[0-9][0-9.,'\s]*(\)|-|%|\s[^\W\d]{1,5}|[cmk]?[mg])?")


@dataclass(frozen=True)
class Column:
    """The cells that are not missing, their `positions` in the sheet, and each as a number or NaN."""

    sheet: Sheet
    name: str
    positions: np.ndarray
    cells: list[str]
    numbers: np.ndarray

    @property
    def is_numeric(self) -> bool:
        return not np.isnan(self.numbers).any()

    def place(self, index: int) -> str:
        return self.sheet.place(self.name, int(self.positions[index]))

    def where(self, keep: np.ndarray) -> "Column":
        cells = [cell for cell, kept in zip(self.cells, keep.tolist(), strict=True) if kept]
        return Column(self.sheet, self.name, self.positions[keep], cells, self.numbers[keep])


def read_column(sheet: Sheet, name: str, reading: TextOptions) -> Column:
    """A column without its missing cells."""
    given = reading.na_values
    missing = _MISSING.union(sheet.na_values, map(str, given))
    if any(plain_name(header) == "iid" for header in sheet.file.names):
        missing |= {"NONE"}  # PLINK 2's missing category. Elsewhere it is a grade, as beside MILD.
    if plain_name(name) in _PARENTS:
        missing |= {"0"}
    if UNSAVED in sheet.columns[name]:
        raise unsaved_formula(sheet.place(name, sheet.columns[name].index(UNSAVED)))
    present = [(at, cell) for at, cell in enumerate(sheet.columns[name]) if cell and cell not in missing]
    cells = [cell for _, cell in present]
    numbers = _numbers(cells, sheet, reading)
    column = Column(sheet, name, np.array([at for at, _ in present], np.intp), cells, numbers)
    column = column.where(~np.isin(numbers, _numbers(list(map(str, given)), sheet, reading)))
    column = _without_minus_nine(column, reading.minus_nine)
    if not column.cells:
        raise InputError(f"{sheet.file.name}: column {name!r} is missing for every sample in use.")
    return column


def _numbers(cells: list[str], sheet: Sheet, reading: TextOptions) -> np.ndarray:
    plain = [c if c.isascii() else unicodedata.normalize("NFKC", c).replace("\u2212", "-") for c in cells]
    text = pa.array(plain, pa.string())
    given = reading.decimal if sheet.file.is_text else None
    decimal = given or guess_decimal(text, sheet.file.layout.decimal)
    return convert(text, "FP64", decimal).to_numpy(zero_copy_only=False) + 0.0


def _without_minus_nine(column: Column, choice: str | None) -> Column:
    """PLINK writes -9 for missing. It is taken so among class codes and labels, and asked about elsewhere."""
    nines = column.numbers == -9
    if not nines.any() or choice == "value":
        return column
    others = np.unique(column.numbers[~nines & ~np.isnan(column.numbers)])
    are_codes = np.isin(others, (0, 1, 2)).all() or (
        len(others) <= 2 and np.isin(others, range(-1, 100)).all()
    )
    if choice is None and not are_codes:
        raise InputError(
            f"{column.place(int(nines.argmax()))}: -9 is among real values ({others[0]:g} to "
            f"{others[-1]:g}), and may be PLINK's code for missing or a measurement. "
            "Give --minus-nine missing or --minus-nine value."
        )
    log.info(
        "%r: -9 is read as missing, in %s samples (--minus-nine value keeps it).",
        column.name,
        f"{nines.sum():,}",
    )
    return column.where(~nines)


def without_missing_codes(column: Column, reading: TextOptions) -> Column:
    """A number such as -999 that stands apart is missing. One that could well be a value is asked about."""
    while (is_code := column.numbers == (code := _suspect(column))).any():
        others = column.numbers[~is_code]
        if code == 9 and not np.isin(others, (0, 1, 2)).all():  # the top of a breeder's scale
            break
        found = (
            f"{column.place(int(is_code.argmax()))}: {code:.10g} stands apart from the other values, in "
            f"{is_code.sum():,} of {len(is_code):,} samples"
        )
        is_sure = code <= -99 or (code > 100 and not (others > code / 4).any())
        if reading.minus_nine == "value" or (not is_sure and len(others) < _FEWEST_TO_DOUBT):
            log.warning(f"{found}, and is used as it is. {code_advice(code)}")
            break
        if not is_sure:
            raise InputError(f"{found}. {code_advice(code)} If it is a value, give --minus-nine value.")
        log.warning(f"{found}, and is read as missing. --minus-nine value keeps it.")
        column = column.where(~is_code)
    return column


def _suspect(column: Column) -> float:
    """A number that is more likely a code for missing than one of the column's values, or NaN."""
    if column.is_numeric and column.cells:
        return float(suspect_codes(column.numbers[None])[0])
    numbers = np.unique(column.numbers[~np.isnan(column.numbers)])  # the one number among labels
    return float(numbers[0]) if len(numbers) == 1 and numbers[0] in CODES else np.nan


def without_unknown_sex(column: Column) -> Column:
    """PLINK writes 0 for an unknown sex, and for a missing status in a .fam. Fitted, it would be a third."""
    name, is_fam = plain_name(column.name), "pat" in map(plain_name, column.sheet.file.names)
    codes, counts = np.unique(column.numbers, return_counts=True)
    is_sex = bool(re.fullmatch(r"(genetic|reported|ped|snp)?(sex|gender)(code)?", name))
    if not column.is_numeric or not (is_sex or (is_fam and name.startswith("pheno"))):
        return column
    is_plinks = codes.tolist() == [0, 1, 2] and (is_fam or counts.argmin() == 0)
    if is_plinks or (is_sex and is_fam and codes[0] == 0 and codes[-1] <= 2):
        if len(codes) == 1:
            raise InputError(f"{column.sheet.file.name}: {column.name!r} is 0, unknown, for every sample.")
        log.info("%r: 0 is read as unknown, in %s samples.", column.name, f"{counts[0]:,}")
        return column.where(column.numbers != 0)
    if is_sex and len(codes) == 3:
        raise InputError(
            f"{column.sheet.file.name}: {column.name!r} holds {a_few(sorted(set(column.cells)))}. Give the "
            f"code for unknown as --na-value, or fit all three with --covar-categorical {column.name!r}."
        )
    return column


def _check_thousands(column: Column) -> None:
    """1.200 beside 950 is more likely twelve hundred than a number a thousandth the size of the others."""
    marked = [at for at, cell in enumerate(column.cells) if "." in cell or "," in cell]
    if not marked or not all(_THOUSANDS.fullmatch(column.cells[at]) for at in marked):
        return
    whole = np.abs(np.delete(column.numbers, marked))
    if len(whole) and np.abs(column.numbers[marked]).min() * 10 < whole.max() < 1000:
        cell = column.cells[marked[0]]
        raise InputError(
            f"{column.place(marked[0])}: {cell!r}, beside {whole.max():g}, may have a thousands mark. "
            f"Remove such marks, or give --decimal {cell[-4]!r} if it is a decimal mark."
        )


def _check_labels(column: Column, as_labels: str) -> None:
    """A spreadsheet's error, or a dash or question mark typed for "unknown", would become a class."""
    labels = set(column.cells)
    doubtful = {label for label in labels if _NO_LABEL.fullmatch(label)}
    if any(label.startswith("+") for label in labels):
        doubtful -= {"-", "--"}
    if doubtful:
        at = min(map(column.cells.index, doubtful))
        raise InputError(
            f"{column.place(at)}: {column.cells[at]!r} does not look like a label. Correct it, or give "
            f"--na-value={column.cells[at]!r} if it means missing. If it is a label, give {as_labels}."
        )


def check_numbers(column: Column, reading: TextOptions, as_labels: str, required: bool = False) -> None:
    """Refuse words in what is, or is `required` to be, a column of numbers. `as_labels` is a way out."""
    if np.isinf(column.numbers).any() and (required or column.is_numeric):
        at = int(np.isinf(column.numbers).argmax())
        raise InputError(
            f"{column.place(at)}: {column.cells[at]!r} is not finite. "
            f"Correct it, or give --na-value {column.cells[at]!r}."
        )
    words = np.flatnonzero(np.isnan(column.numbers))
    if not len(words):
        if reading.decimal is None and column.sheet.file.is_text:
            _check_thousands(column)
        return
    dressed = {column.cells[at] for at in words if _DRESSED_NUMBER.fullmatch(column.cells[at])}
    numeric = len(column.cells) - len(words) + sum(column.cells[at] in dressed for at in words)
    distinct = len(np.unique(column.numbers[~np.isnan(column.numbers)])) + len(dressed)
    spellings = len({column.cells[at] for at in words} - dressed)
    if required or 2 * numeric > len(column.cells) or distinct > min(10, 2 * spellings):
        cell = column.cells[words[0]]
        remedy = (
            "Write plain numbers, without units or thousands marks; give --decimal if that is a decimal mark"
            if cell in dressed
            else f"Correct it, or give --na-value {cell[:80]!r} if it means missing"
        )
        raise InputError(
            f"{column.place(int(words[0]))}: {cell[:80]!r} is not a number, in a column of numbers. "
            f"{remedy}. If the values are labels, give {as_labels}."
        )
    _check_labels(column, as_labels)


def labels_of(column: Column, label_case: str | None) -> list[str]:
    """Each cell's label. Spellings of one number, such as 1 and 1.0, are one label."""
    if column.is_numeric and np.abs(column.numbers).max(initial=0) < 2**53:
        return [repr(number).removesuffix(".0") for number in column.numbers.tolist()]
    cells = [unicodedata.normalize("NFC", cell) for cell in column.cells]
    if label_case == "keep":
        return cells
    counts = Counter(cells)
    spelling: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual = spelling.setdefault(loose_label(label), label)
        if usual != label and label_case is None:
            raise InputError(
                f"{column.place(cells.index(label))}: {label!r} differs from {usual!r} only in letter "
                "case, spacing or a full stop. Give --label-case merge if they are the same, "
                "or --label-case keep if not."
            )
    usual_of = {label: spelling[loose_label(label)] for label in counts}
    return [usual_of[cell] for cell in cells]
