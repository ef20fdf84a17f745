"""Making a store, in a folder beside it that takes its name only when all is written."""

import hashlib
import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from weald._earlier import move_aside, new_folder
from weald._errors import InputError
from weald._files import StrPath, locked
from weald._genotypes.cohort import Genotypes
from weald._genotypes.formats.finding import UNFINISHED, open_files
from weald._genotypes.formats.registry import STORE_INDEX, ReadOptions, as_texts
from weald._genotypes.packing import row_bytes
from weald._genotypes.parsing import RECEIPT, Parser, tidy
from weald._genotypes.random_access import RandomAccessReader
from weald._genotypes.reading import check_variants, has_alt, log_ploidy, without_negative_positions
from weald._genotypes.regions import Regions
from weald._genotypes.source import NO_ALT_STORED, QUALITY, UNSTATED, Chunk, Samples, StreamingReader
from weald._genotypes.store.layout import TEMPORARY, StoreReader
from weald._log import log
from weald._version import __version__
from weald.imru import Engine
from weald.imru._threads import given_or_threads
from weald.records._paths import expand_shards

_PART_BYTES = 1 << 25
_CHUNK_BYTES = 1 << 21
_INPUTS = "inputs.sha256"


def import_genotypes(
    paths: StrPath | Iterable[StrPath],
    out: StrPath,
    *,
    region: str | None = None,
    dosages: bool = False,
    bgen_sample: StrPath | None = None,
    bgen_ref: Literal["first", "last"] | None = None,
    map: StrPath | None = None,
    sheet: str | None = None,
    na_values: str | Iterable[str] = (),
    engine: Engine | None = None,
    partitions: int | None = None,
    resume: bool = True,
) -> Genotypes:
    """Parse genotypes into a store at `out`, and open it. An older store of other calls is moved aside.

    With `resume`, the parts that an interrupted import of the same inputs finished are kept.
    `partitions` groups the parts into at most so many tasks, and does not change the store. The other
    arguments are those of `read_genotypes`.
    """
    store = Path(os.path.abspath(out))
    options = ReadOptions(
        dosages, bgen_sample, bgen_ref, True, map, sheet, as_texts(na_values), scratch=store.parent
    )
    regions = None if region is None else Regions(region)
    if partitions is not None and partitions < 1:
        raise InputError(f"partitions must be 1 or more, not {partitions}.")
    _check_replaceable(store)
    files = open_files(paths, options)
    if store.exists() and any(os.path.exists(path) and store.samefile(path) for path in files):
        raise InputError(f"{out}: the new store would replace this input. Choose another name for it.")
    sources = [
        _Streamed.of(path, file) if isinstance(file, RandomAccessReader) else file
        for path, file in files.items()
    ]
    with given_or_threads(engine) as running:
        parser = Parser(sources, regions, running, partitions)
        inputs = (__version__, region, options, _identities(files), parser.from_indexes)
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()
        with _draft(store, key, resume) as draft:
            if finished := len(list(draft.glob(f"*{RECEIPT}"))):
                log.info(
                    "Going on with an earlier import, which finished %d of %d parts.", finished, parser.parts
                )
            parser.into_store(str(draft), salt=int(key[:8], 16))
            check_variants(Genotypes([StoreReader(str(draft), empty=None)]), files, regions, parser.contigs)
            _publish(draft, store)
    log_ploidy(genotypes := Genotypes([StoreReader(str(store))]))
    return genotypes


def _identities(files: dict[str, RandomAccessReader | StreamingReader]) -> list[object]:
    """What tells these inputs from others, or from themselves after a change."""
    identities: list[object] = []
    for path, file in files.items():
        for name in getattr(file, "files", None) or expand_shards(path):
            status = os.stat(name)
            identities.append((os.path.abspath(name), status.st_size, status.st_mtime_ns))
    return identities


def _is_ours(path: Path) -> bool:
    is_part = path.name[:6].isdigit() and path.suffix in (".calls", ".variants", TEMPORARY, RECEIPT)
    return is_part or path.name in (STORE_INDEX, _INPUTS) or path.name.startswith(".weald-")


def _check_replaceable(folder: Path) -> None:
    if folder.is_symlink() or (
        folder.exists() and not (folder.is_dir() and all(map(_is_ours, folder.iterdir())))
    ):
        raise InputError(
            f"{folder}: something other than a store is there. Choose another name for the store."
        )


@contextmanager
def _draft(store: Path, key: str, resume: bool) -> Iterator[Path]:
    """The locked folder of the unfinished store. Bad input removes it, and any other end leaves it."""
    draft = Path(f"{store}{UNFINISHED}")
    _check_replaceable(draft)
    try:
        draft.mkdir(exist_ok=True)
        inputs = (draft / _INPUTS).open("a+")
    except OSError as error:
        raise InputError(
            f"{store.parent}: cannot write there ({error.strerror}). Create the folder, or choose another."
        ) from None
    with inputs, ExitStack() as stack:
        try:
            stack.enter_context(locked(draft / _INPUTS))
        except (BlockingIOError, FileNotFoundError):
            raise InputError(
                f"{store}: another import is writing it. Wait, or choose another name."
            ) from None
        inputs.seek(0)
        earlier = inputs.read()
        if resume and earlier != key and any(draft.glob(f"*{RECEIPT}")):
            _move_draft_aside(draft, store)
        if not resume or earlier != key:
            for path in draft.glob("[0-9]*"):
                path.unlink()
            inputs.truncate(0)
            inputs.write(key)
            inputs.flush()
        if sys.platform == "win32":  # which renames no folder that has an open file
            inputs.close()
        try:
            yield draft
        except InputError:
            shutil.rmtree(draft, ignore_errors=True)
            raise


def _move_draft_aside(draft: Path, store: Path) -> None:
    """Keep the parts that an import of other inputs finished. The locked file must stay, so it is copied."""
    folder = new_folder(store, "unfinished")
    (folder / draft.name).mkdir()
    shutil.copy(draft / _INPUTS, folder / draft.name)
    for path in draft.glob("[0-9]*"):
        path.rename(folder / draft.name / path.name)
    log.warning(
        f"Moved an unfinished import of other inputs. To go on with it, give --out {folder / store.name}."
    )


def _hold_the_same(*stores: Path) -> bool:
    try:
        old, new = (Genotypes([StoreReader(str(store), empty=None)]) for store in stores)
        is_alike = old.samples == new.samples and old.variants == new.variants
        return is_alike and old.stats().fingerprint == new.stats().fingerprint
    except InputError:  # damaged, or from a later release
        return False


def _publish(draft: Path, store: Path) -> None:
    """An older store of the same calls first moves into the new one, and is removed from there."""
    _check_replaceable(store)
    if store.exists() and any(store.iterdir()) and not _hold_the_same(store, draft):
        move_aside(store, [store.name], new_folder(store, "import"), "an earlier import")
    if store.exists():
        shutil.rmtree(draft / ".weald-old", ignore_errors=True)
        store.rename(draft / ".weald-old")
    draft.rename(store)
    tidy(store)
    (store / _INPUTS).unlink()
    for leftover in store.glob(".weald-*"):
        shutil.rmtree(leftover, ignore_errors=True)


@dataclass(frozen=True)
class _Range:
    empty: bool
    start: int
    variants: pa.Table

    def __reduce__(self) -> tuple[Any, ...]:
        """A slice would be pickled with the whole table behind it."""
        return _Range, (self.empty, self.start, self.variants.take(np.arange(len(self.variants))))


@dataclass(frozen=True)
class _Streamed:
    """A file that is read by range, in parts. A part brings its variants, so no worker parses the .bim."""

    path: str
    genotypes: Genotypes
    empty_sites: Genotypes

    @classmethod
    def of(cls, path: str, reader: RandomAccessReader) -> "_Streamed":
        if isinstance(reader, StoreReader):
            return cls(path, *(Genotypes([StoreReader(path, empty=empty)]) for empty in (False, True)))
        every = without_negative_positions(Genotypes([reader]))
        usable = has_alt(every)
        return cls(path, every.select(variants=usable), every.select(variants=~usable))

    @property
    def samples(self) -> Samples:
        return self.genotypes.samples

    def parts(self) -> list[_Range]:
        parts = []
        for empty, genotypes in ((False, self.genotypes), (True, self.empty_sites)):
            variants, step = genotypes.variants, _rows_in(genotypes, _PART_BYTES)
            if (quality := genotypes.quality()) is not None:
                variants = variants.append_column(QUALITY, pa.array(quality))
            parts += [_Range(empty, at, variants[at : at + step]) for at in range(0, len(variants), step)]
        return parts

    def read(self, part: _Range) -> Iterator[Chunk]:
        genotypes = self.empty_sites if part.empty else self.genotypes
        step = _rows_in(genotypes, _CHUNK_BYTES)
        ploidy = genotypes.ploidy if genotypes.ploidy in genotypes.stated_ploidies else UNSTATED
        for offset in range(0, len(part.variants), step):
            start, table = part.start + offset, part.variants[offset : offset + step]
            notes = Counter() if start or part.empty else genotypes.notes.copy()
            del notes[NO_ALT_STORED]  # a store counts them as it opens
            calls = genotypes.calls(start, start + len(table))
            yield Chunk(table, calls, genotypes.scale, notes, part.empty, ploidy)


def _rows_in(genotypes: Genotypes, size: int) -> int:
    return max(1, size // row_bytes(genotypes.shape[0], genotypes.scale))
