"""A table file's columns: which is the label, which the IDs, and which hold numbers or categories."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._errors import InputError, a_few
from weald._frames.in_memory import Cells
from weald._frames.kinds import convert
from weald._frames.options import NA_VALUES, gather_options, na_spellings
from weald._frames.storage import find_parts
from weald._frames.table_file import TableFile, lay_out
from weald._frames.text.head import ID_NAMES, plain_name
from weald._frames.text.layout import find_column
from weald._frames.text.parsing import parse
from weald._log import log
from weald._missing_codes import CODES, code_advice, suspect_codes
from weald._spelling import loose_label
from weald._tables.bins import Bins, Tally
from weald._tables.descriptor import CATEGORY, LABEL, NUMBER, parse_descriptor

_MISSING = (*NA_VALUES, "?", ".", "NaN", "nan", "NULL")
_LIKE_A_NUMBER = re.compile(r"[(<>~$€£+\u2212-]?\s?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?[)%€-]?")
_LIKE_A_DATE = re.compile(
    r"(?i)(\d{1,4}[-/. ](\d\d?|[a-z]{3,9})|[a-z]{3,9} \d\d?,?)[-/. ]\d{1,4}([ T]\d\d?:.*)?"
)


@dataclass(frozen=True)
class Roles:
    """Columns by index. `text` are the features that hold categories, or None until that is detected."""

    label: int
    ids: int | None
    features: Sequence[int]
    text: frozenset[int] | None
    amounts: Mapping[str, int] = field(default_factory=dict)
    """The columns of the "weight" and the "time", where there are such."""

    @property
    def named(self) -> list[int]:
        """The columns that are read as text and are no features."""
        return [self.label, *self.amounts.values(), *([] if self.ids is None else [self.ids])]


def open_files(sources: Any, reading: Mapping[str, Any], descriptor: str | None = None) -> TableFile:
    """Open a table, or several with the same columns as one. `reading` has options of `read_frame`."""
    sources = sources if isinstance(sources, list | tuple) else [sources]
    options = gather_options(sources[0], {**reading, "na_values": None})
    missing = {*_MISSING, *options.na_values, *na_spellings(reading.get("na_values") or ())}
    found = [find_parts(source, options.encoding, options.sheet) for source in sources]
    options = replace(
        options, na_values=tuple(sorted(missing)), rows=options.rows if len(found) == 1 else None
    )
    lay = partial(lay_out, found[0][0], [part for _, parts in found for part in parts])
    if descriptor is None or NUMBER in descriptor.upper() or options.header is not None:
        return lay(options)
    # Without columns of numbers any row can pass for a header, so the label decides.
    bare = lay(replace(options, header=False))
    label = parse_descriptor(descriptor, len(bare.names), bare.name).index(LABEL)
    first, *below = next(bare.batches()).table[label].to_pylist()
    is_data = first is None or first in below or _LIKE_A_NUMBER.fullmatch(first)
    return bare if is_data else lay(options)


def refuse_text_options(reading: Collection[str]) -> None:
    """For a table in memory, whose features would silently keep a code such as -999."""
    if reading:
        raise InputError(
            f"{', '.join(reading)}: only for files, and this table is in memory. "
            "Make its missing cells null or NaN."
        )


def roles_of(
    source: str, names: Sequence[str], label: str | None, descriptor: str | None, id_column: str | None
) -> Roles:
    if descriptor is None:
        own = find_column(source, names, label or "")
        others, text = [i for i in range(len(names)) if i != own], None
        ids = find_ids(source, names, id_column, others)
        family = ids is not None and plain_name(names[ids]) == "iid"
        features = [i for i in others if i != ids and not (family and plain_name(names[i]) == "fid")]
    else:
        letters = parse_descriptor(descriptor, len(names), source)
        own = letters.index(LABEL)
        ignored = [i for i, role in enumerate(letters) if role not in (NUMBER, CATEGORY, LABEL)]
        ids = find_ids(source, names, id_column, ignored)
        features = [i for i, role in enumerate(letters) if role in (NUMBER, CATEGORY) and i != ids]
        text = frozenset(i for i in features if letters[i] == CATEGORY)
    if ids == own:
        raise InputError(
            f"{source}: {names[own]!r} cannot be both the label and the IDs. Change --id-column."
        )
    if not features:
        raise InputError(
            f"{source}: there is no column to predict {names[own]!r} from, among {a_few(names)}."
        )
    return Roles(own, ids, features, text)


def find_ids(source: str, names: Sequence[str], id_column: str | None, among: Sequence[int]) -> int | None:
    """The column named, or else one `among` these with a usual name for IDs, or none over a row index."""
    if id_column is not None:
        return find_column(source, names, id_column)
    plain = {plain_name(names[i]): i for i in reversed(among)}
    if 0 in among and names[0] == "C1" and tuple(names[1:2]) != ("C2",):
        plain[""] = 0  # as pandas and R write their row names
    return next((plain[name] for name in (*ID_NAMES, "") if name in plain), None)


def with_text(file: TableFile, columns: Collection[int]) -> TableFile:
    """The same file, with `columns` read exactly as they are written."""
    types = tuple(None if i in columns else given for i, given in enumerate(file.layout.types))
    return replace(file, layout=replace(file.layout, types=types, text=file.layout.text.union(columns)))


def read_batches(file: TableFile, wanted: Sequence[int], text: Collection[int]) -> Iterator[pa.Table]:
    """The columns `wanted`, a few megabytes at a time: as strings if in `text`, and otherwise as numbers."""
    as_text = set(range(len(file.names))).difference(wanted).union(text)
    for block in file.blocks():
        parsed = parse(block, as_text)
        if parsed.rows:
            columns = [
                parsed.columns[i].cast(pa.string())
                if i in text
                else numeric(parsed.columns[i], file.layout.decimal, partial(block.place, column=i))
                for i in wanted
            ]
            yield pa.Table.from_arrays(columns, [file.names[i] for i in wanted])


def numeric(cells: Any, decimal: str, place: Callable[[int], str]) -> Any:
    """A column that must hold numbers, where true and false count as 1 and 0. `place` describes a row."""
    if cells.type != pa.string():
        return cells
    values = pc.coalesce(
        convert(cells, "FP64", decimal), convert(cells, "BOOLEAN", decimal).cast(pa.float64())
    )
    if values.null_count > cells.null_count:
        row = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
        cell = cells[row].as_py()[:80]
        raise InputError(
            f"{place(row)}: {cell!r} is not a number, in a column of numbers. Write a plain number, or give "
            f"--na-value {cell!r} if it means missing. To fit it as categories, mark it C in --descriptor."
        )
    return values


def without_empty(file: TableFile, roles: Roles, empty: Collection[int]) -> Roles:
    """Drop `empty` columns, which spreadsheets leave between others, unless a descriptor asked for them."""
    features = [i for i in roles.features if i not in empty]
    if roles.text is not None or not empty or not features:
        return roles
    log.info("%s: left out as empty: %s.", file.name, a_few(file.names[i] for i in sorted(empty)))
    return replace(roles, features=features)


def check_categories(file: TableFile, roles: Roles, tallies: Mapping[int, Tally]) -> None:
    """Look for columns that were not meant as the categories that they were read as."""
    for feature, counts in tallies.items():
        column = roles.features[feature]
        where, cells = f"{file.name}: {file.names[column]!r}", [cell for cell in counts if cell is not None]
        if roles.text is None and _mostly(_LIKE_A_DATE, counts):
            log.warning(
                "%s holds dates, which count as categories. For their order, give numbers of days.", where
            )
        # Digits alone, such as 007, are text on purpose.
        elif roles.text is None and _mostly(_LIKE_A_NUMBER, counts) and not all(map(str.isdigit, cells)):
            for batch in file.batches():
                numeric(batch.table[column], file.layout.decimal, partial(batch.place, column=column))
        warn_of_spellings(where, cells)


def warn_of_spellings(where: str, categories: Iterable[str]) -> None:
    spellings = defaultdict(list)
    for category in categories:
        spellings[loose_label(category)].append(category)
    if alike := [" and ".join(map(repr, group[:3])) for group in spellings.values() if len(group) > 1]:
        log.warning(
            "%s has %s, which differ only in letter case or spacing but count as different categories.",
            where,
            "; ".join(alike[:3]),
        )


def warn_of_missing_codes(source: str, bins: Bins, cells: Cells) -> None:
    """Name the columns of numbers that seem to hold a code for missing."""
    assert bins.ranges is not None
    columns = np.flatnonzero(np.isin(bins.ranges, CODES).any(axis=1))
    step = max(1, (1 << 20) // cells.rows)
    blocks = (cells.numbers(columns[start : start + step]) for start in range(0, len(columns), step))
    codes = np.concatenate([[], *map(suspect_codes, blocks)])
    for code, count in Counter(codes[~np.isnan(codes)].tolist()).most_common(3):
        names = a_few(bins.names[column] for column in columns[codes == code])
        log.warning(
            f"{source}: {code:.10g} stands apart from the other values in {count:,} of the columns "
            f"({names}), and is used as it is. {code_advice(code)}"
        )


def _mostly(pattern: re.Pattern[str], counts: Tally) -> bool:
    alike = sum(count for cell, count in counts.items() if cell is not None and pattern.fullmatch(cell))
    return 2 * alike > counts.total() - counts[None]


def log_roles(source: str, names: Sequence[str], roles: Roles, is_text: np.ndarray) -> None:
    categories = [names[roles.features[i]] for i in np.flatnonzero(is_text).tolist()]
    log.info(
        "%s: %s columns of numbers and %s of categories%s. Samples are named by %s.",
        source,
        f"{len(roles.features) - len(categories):,}",
        f"{len(categories):,}",
        f" ({a_few(categories, 8)})" if categories else "",
        "row number" if roles.ids is None else f"{names[roles.ids]!r}, which is not a feature",
    )
