"""A pedigree as people keep it: in any order, with any word for nobody, and parents without a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from weald._breeding.pedigree import UNKNOWN, Loop, Pedigree
from weald._errors import InputError, a_few
from weald._frames.table_file import TableFile, open_table
from weald._frames.text.head import ID_NAMES, LINE_NAMES, plain_name
from weald._inputs.notes import Notes
from weald._log import log, muted
from weald._spelling import respelling
from weald._traits.options import TextOptions
from weald._traits.source import SheetSource

_NOBODY = r"(?i)^(|0+|0[.,]0+|-9|[-.?*\x{2013}\x{2014}]+|na|n/a|#n/a|<na>|nan|null|none|unk|unknown|missing)$"
_PARENT = re.compile(
    r"(sire|dam|father|mother|pat|mat|paternal|maternal|male|female|(parent|par|p)[12ab]"
    r"|(male|female|seed|pollen)parent)(id|name|no)?"
)
_OWN = (*ID_NAMES, "animal", "animalid", "progeny", "offspring", *LINE_NAMES)
_MOST_COMPARED = 200_000  # IDs, for other spellings


def _opened(sheet: SheetSource, text: TextOptions) -> tuple[TableFile, pa.Table]:
    """A first row of IDs looks like a header, and is told from one by its cells."""

    def read(header: bool | None) -> tuple[TableFile, pa.Table]:
        file = open_table(sheet.source(), **replace(text, header=header).for_table() | {"na_values": [""]})
        if not (batches := [batch.table for batch in file.batches()]):
            raise InputError(f"{file.name}: the pedigree has no rows.")
        return file, pa.concat_tables(batches)

    with muted():
        file, table = read(None)
    first = file.names if file.layout.header else [column[0].as_py() or "" for column in table.columns]
    is_header = any(_PARENT.fullmatch(plain_name(cell)) or plain_name(cell) in _OWN for cell in first)
    is_row = any(re.search(r"[0-9]", cell) for cell in first if not re.fullmatch(r"[VXC][0-9]", cell))
    is_row |= any(pc.any(pc.equal(column[1:], first[0])).as_py() for column in table.columns)
    if is_header and any(pc.any(pc.equal(column[1:], first[0])).as_py() for column in table.columns):
        is_header = not is_row  # lines that are named P1 and P2
    wanted = is_header or (bool(file.layout.header) and not is_row)
    return (file, table) if wanted == bool(file.layout.header) else read(wanted)


def _columns(file: TableFile, table: pa.Table) -> list[int]:
    """Those of the individual and its two parents."""
    names = [plain_name(name) for name in file.names]
    filled = [at for at in range(len(names)) if at not in file.layout.unnamed or not file.layout.header]
    filled = [at for at in filled if at < 3 or table[at].null_count < len(table)]
    parents = [at for at, name in enumerate(names) if _PARENT.fullmatch(name)]
    others = [at for at in [*filled, *range(len(names))] if at not in parents and names[at] != "fid"]
    if len(parents) == 2 and others:
        return [next((names.index(name) for name in _OWN if name in names), others[0]), *parents]
    if len(filled) == 3:
        return filled
    if file.name.removesuffix(".gz").endswith(".fam") and len(names) >= 4:
        return [1, 2, 3]
    raise InputError(
        f"{file.name}: a pedigree has a column for the individual and one for each parent, but it is not "
        f"clear which of {a_few(file.names, 8)} those are. Head them id, sire and dam."
    )


def _ids(cells: pa.ChunkedArray, text: TextOptions) -> pa.Array:
    """Null for nobody. A column of numbers with gaps may have been saved as 12.0, and means 12."""
    cells = pc.utf8_trim_whitespace(cells.combine_chunks())
    is_nobody = pc.match_substring_regex(cells, _NOBODY)
    is_nobody = pc.or_(is_nobody, pc.is_in(cells, pa.array(map(str, text.na_values), pa.string())))
    cells = pc.if_else(is_nobody, None, cells)
    return (
        pc.utf8_slice_codeunits(cells, 0, -2)
        if pc.all(pc.match_substring_regex(cells, r"^[0-9]+[.,]0$")).as_py()
        else cells
    )


def read_pedigree(
    sheet: SheetSource, genotyped: Sequence[str], text: TextOptions, notes: Notes
) -> tuple[pa.Array, Pedigree]:
    """Everyone's name and parents: first the `genotyped`, then the other rows, then parents without a row."""
    file, table = _opened(sheet, text)
    columns = _columns(file, table)
    cells = [_ids(table[at], text) for at in columns]
    has_id, has_parent = (~each.is_null().to_numpy(False) for each in (cells[0], pc.coalesce(*cells[1:])))
    if (lost := has_parent & ~has_id).any():
        raise InputError(
            f"{file.place(int(lost.argmax()), columns[0])}: the row has parents but no ID. Fill it in."
        )
    given, rows = pa.array(genotyped, pa.string()), np.flatnonzero(has_id)
    names = pa.concat_arrays([given, *cells]).drop_null().unique()
    numbers = np.column_stack([pc.index_in(own, names).fill_null(UNKNOWN).to_numpy()[rows] for own in cells])
    own, parents = numbers[:, 0], np.full((len(names), 2), UNKNOWN)
    parents[own[::-1]] = numbers[::-1, 1:]
    if (differs := (np.sort(parents[own]) != np.sort(numbers[:, 1:])).any(axis=1)).any():
        at = int(differs.argmax())
        raise InputError(
            f"{file.place(int(rows[at]), columns[0])}: {names[own[at]].as_py()!r} has other parents at "
            f"{file.place(int(rows[(own == own[at]).argmax()]), columns[0])}. Keep one of the two rows."
        )
    if (parents == UNKNOWN).all():
        raise InputError(
            f"{file.name}: nobody has a known parent. Check the columns, or leave --pedigree out."
        )
    try:
        pedigree = Pedigree.of(parents)
    except Loop as loop:
        chain = [repr(name) for name in names.take(loop.args[0]).to_pylist()]
        chain = chain if len(chain) <= 12 else [*chain[:10], "...", chain[-1]]
        place = file.place(int(rows[(own == loop.args[0][0]).argmax()]), columns[0])
        raise InputError(
            f"{place}: the pedigree has a loop, in which each is a child of the next: {', '.join(chain)}. "
            "Correct the parents of one of them."
        ) from None
    has_row, is_parent = (np.bincount(some[some >= 0], minlength=len(names)) > 0 for some in (own, parents))
    _compare(file.name, names, len(given), has_row, is_parent, notes)
    log.info(
        f"{file.name}: a pedigree of {(has_row | is_parent).sum():,} individuals, of which "
        f"{(is_parent & ~has_row).sum():,} are parents without a row. Mean inbreeding: "
        f"{pedigree.inbreeding.mean():.3f}."
    )
    return names, pedigree


def _compare(
    name: str, names: pa.Array, genotyped: int, has_row: np.ndarray, is_parent: np.ndarray, notes: Notes
) -> None:
    """An ID that is spelt in two ways would count as two individuals."""

    def those(marked: np.ndarray) -> list[str]:
        return names.filter(marked)[:_MOST_COMPARED].to_pylist() if marked.any() else []

    is_listed, is_genotyped = has_row | is_parent, np.arange(len(names)) < genotyped
    if (is_parent & ~has_row).any() and (cause := respelling(those(is_parent & ~has_row), those(has_row))):
        notes.warn(f"{name}: some parents have no row, and count as unrelated founders. {cause}")
    if absent := those(~is_listed):
        cause = respelling(absent, those(is_listed & ~is_genotyped))
        if len(absent) == genotyped:
            raise InputError(
                f"{name}: no genotyped sample is in the pedigree. It has {a_few(those(is_listed))}; the "
                f"genotypes have {a_few(absent)}. {cause or 'Spell the IDs alike.'}"
            )
        said = f"{len(absent):,} genotyped samples are not in {name}, and count as founders: {a_few(absent)}."
        notes.warn(f"{said} {cause}".strip())
