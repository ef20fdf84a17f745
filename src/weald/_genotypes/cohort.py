"""A cohort's genotypes, wherever they are kept."""

import copy
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from weald._errors import InputError, a_few
from weald._genotypes.joining import merged_samples
from weald._genotypes.packing import HIGHEST_CODE, SamplePicker, pack, row_bytes, unpack
from weald._genotypes.random_access import MemoryReader, RandomAccessReader, join_variants
from weald._genotypes.regions import with_plain_contigs
from weald._genotypes.rows import Rows
from weald._genotypes.source import MISSING_CODE, QUALITY, UNSTATED, VARIANTS, Chunk, Samples, sample_names
from weald._genotypes.statistics import Stats, variant_stats
from weald.imru import Engine

_CACHES = ("samples", "variants", "names", "_picker", "_stats")
_Found = TypeVar("_Found")


class Genotypes:
    """ALT allele counts of samples at variants. Make one with `read_genotypes` or `from_codes`.

    Calls that live in files are read when asked for, and a pickle then holds only paths and indices.
    """

    def __init__(self, readers: Sequence[RandomAccessReader]) -> None:
        self._readers = readers
        self._rows = Rows(
            [piece for reader in readers for piece in reader.pieces], len(readers[0].samples.ids)
        )
        self._chosen_samples: np.ndarray | None = None
        self._chosen_variants: np.ndarray | None = None
        self._shared: dict[object, Any] = {}
        self.notes: Counter[str] = sum((reader.notes for reader in readers), Counter())

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        *,
        samples: Samples | Sequence[str] | None = None,
        variants: pa.Table | None = None,
        scale: int = 0,
        ploidy: int = UNSTATED,
    ) -> "Genotypes":
        """Hold a matrix with one row a variant: ALT counts (times `scale`, unless 0), or 255 for missing.

        Without names, samples are `S0`, `S1` and so on, and variants are `v0`, `v1` at 1:1 A>G, 1:2 A>G.
        """
        given = np.asarray(codes)
        allowed = [*range((HIGHEST_CODE if scale else 2) + 1), MISSING_CODE]
        if given.ndim != 2 or not np.isin(given, allowed).all():
            raise InputError(
                f"Codes must be a matrix of whole numbers from 0 to {allowed[-2]}, or 255 for missing."
            )
        if not isinstance(samples, Samples):
            samples = Samples(
                [f"S{at}" for at in range(given.shape[1])] if samples is None else list(samples)
            )
        table = _numbered_variants(len(given)) if variants is None else variants.select(VARIANTS.names)
        if given.shape != (len(table), len(samples.ids)):
            raise InputError(
                f"The codes have the shape {given.shape}, but there are {len(table)} variants (rows) "
                f"and {len(samples.ids)} samples (columns)."
            )
        calls = given.astype(np.uint8, order="C")
        chunk = Chunk(table.cast(VARIANTS), calls if scale else pack(calls), scale, ploidy=ploidy)
        return cls([MemoryReader(samples, [chunk])])

    @property
    def shape(self) -> tuple[int, int]:
        """Samples, then variants."""
        return (
            self._rows.samples if self._chosen_samples is None else len(self._chosen_samples),
            self._rows.count if self._chosen_variants is None else len(self._chosen_variants),
        )

    @property
    def scale(self) -> int:
        """0 for diploid calls. Otherwise a code is a count or dosage times this."""
        return self._rows.scale

    @property
    def ploidy(self) -> int:
        """The highest ploidy of any call, and at least 2. With dosages alone, the highest of those."""
        return self._rows.ploidy

    @property
    def stated_ploidies(self) -> set[int]:
        """The ploidies that the files' calls show, with haploid counted as 2."""
        return self._rows.stated_ploidies

    @property
    def files(self) -> Sequence[str]:
        """The files that calls are read from on demand."""
        return [path for reader in self._readers for path in reader.files]

    @property
    def on_disk(self) -> bool:
        return all(reader.files for reader in self._readers)

    @cached_property
    def samples(self) -> Samples:
        every = merged_samples([reader.samples for reader in self._readers])
        if self._chosen_samples is None:
            return every
        chosen = self._chosen_samples.tolist()
        return Samples(
            [every.ids[at] for at in chosen],
            every.families and [every.families[at] for at in chosen],
            every.sexes and [every.sexes[at] for at in chosen],
        )

    @cached_property
    def variants(self) -> pa.Table:
        """The columns `chrom`, `pos`, `id`, `ref` and `alt`."""
        return with_plain_contigs(self._columns(VARIANTS.names))

    def quality(self) -> np.ndarray | None:
        """Each variant's quality of imputation, with NaN where it has none. None if no file gives any."""
        if not any(QUALITY.name in reader.variants.column_names for reader in self._readers):
            return None
        return self._columns([QUALITY.name])[0].to_numpy()

    def _columns(self, names: list[str]) -> pa.Table:
        table = join_variants([reader.variants for reader in self._readers]).select(names)
        return table if self._chosen_variants is None else table.take(self._chosen_variants)

    @cached_property
    def names(self) -> pa.ChunkedArray:
        """Each variant's ID, or else CHROM_POS_REF_ALT."""
        return variant_names(self.variants)

    def select(self, *, samples: ArrayLike | None = None, variants: ArrayLike | None = None) -> "Genotypes":
        """A view of some samples and variants, each given as names, indices or a mask. No call is read."""
        view = copy.copy(self)
        if _are_names(samples):
            samples = _rows_named(samples, pa.array(sample_names(self.samples), pa.string()), "sample")
        if _are_names(variants):
            variants = _rows_named(variants, self.names, "variant")
        view._chosen_samples = _narrow(self._chosen_samples, samples, self.shape[0])
        view._chosen_variants = _narrow(self._chosen_variants, variants, self.shape[1])
        unchanged = (
            view._chosen_samples is self._chosen_samples and view._chosen_variants is self._chosen_variants
        )
        return self if unchanged else view

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        """`genotypes[samples]` or `genotypes[samples, variants]`: `select`, as scikit-learn spells it.

        As in NumPy, one variant's number in place of a list gives an array: its counts.
        """
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) == 2 and isinstance(keys[1], int | np.integer):
            return self[keys[0], [range(self.shape[1])[keys[1]]]].to_numpy()[:, 0]
        if len(keys) > 2 or any(np.isscalar(key) for key in keys):
            raise TypeError(
                "Index genotypes with slices, or lists of names, indices or booleans: samples, then variants."
            )
        samples, variants = (
            None if key is ... else np.arange(count)[key] if isinstance(key, slice) else key
            for key, count in zip((*keys, ...), self.shape, strict=False)
        )
        return self.select(samples=samples, variants=variants)

    def calls(self, start: int, stop: int) -> np.ndarray:
        """A new array with a row for each variant in the range, packed as `scale` says."""
        start, stop, _ = slice(start, stop).indices(self.shape[1])
        if self._chosen_variants is not None:
            return self._read(self._chosen_variants[start:stop])
        if self._chosen_samples is not None:
            return self._read(np.arange(start, stop))
        out = np.empty((max(stop - start, 0), self._rows.width), np.uint8)
        self._rows.fill(start, out)
        return out

    def codes(self, indices: ArrayLike) -> np.ndarray:
        """A row for each of these variants and a byte for each sample, which is 255 for a missing call."""
        calls = self._calls_of(_indices(indices, self.shape[1]))
        return calls if self.scale else unpack(calls, self.shape[0])

    def _calls_of(self, variants: np.ndarray) -> np.ndarray:
        """As `calls`, for variants anywhere."""
        return self._read(variants if self._chosen_variants is None else self._chosen_variants[variants])

    def to_numpy(self) -> np.ndarray:
        """ALT counts as float32, samples by variants, with NaN for a missing call."""
        values = np.arange(256, dtype=np.float32) / max(self.scale, 1)
        values[MISSING_CODE] = np.nan
        out = np.empty(self.shape[::-1], np.float32)
        for start in range(0, len(out), self._rows.block):
            stop = min(start + self._rows.block, len(out))
            out[start:stop] = values[self.codes(np.arange(start, stop))]
        return out.T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """`to_numpy`, for `np.asarray` and for whatever in scikit-learn takes only arrays."""
        if copy is False:
            raise ValueError("Genotypes are packed, so they cannot become an array without a copy.")
        return np.asarray(self.to_numpy(), dtype)

    def copy(self) -> np.ndarray:
        """`to_numpy`. scikit-learn asks for a copy in order to write into it, and genotypes never change."""
        return self.to_numpy()

    def to_pandas(self) -> Any:
        """`to_numpy` as a DataFrame, with its rows and columns named for the samples and variants."""
        import pandas

        index = pandas.Index(sample_names(self.samples), name="sample")
        return pandas.DataFrame(self.to_numpy(), index, self.names.to_pylist(), copy=False)

    def stats(self, engine: Engine | None = None) -> Stats:
        """Frequencies and missing counts for each variant. The first call reads all the calls."""
        if "_stats" not in vars(self):
            self._stats = variant_stats(self, engine)
        return self._stats

    @property
    def _rows_in_files(self) -> np.ndarray:
        """The numbers of these samples among all that were read."""
        return np.arange(self._rows.samples) if self._chosen_samples is None else self._chosen_samples

    def _once_for_all_views(self, work: Callable[["Genotypes"], _Found]) -> _Found:
        """What `work` gives for all the samples and variants that were read. Views share the result."""
        if work not in self._shared:
            whole = self
            if self._chosen_samples is not None or self._chosen_variants is not None:
                whole = copy.copy(self)
                whole._chosen_samples = whole._chosen_variants = None
            self._shared[work] = work(whole)
        return self._shared[work]

    @cached_property
    def _picker(self) -> SamplePicker:
        assert self._chosen_samples is not None
        return SamplePicker(self._chosen_samples, self._rows.samples)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        if (np.diff(rows) <= 0).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return self._read(distinct).take(places, axis=0)
        out = np.empty((len(rows), row_bytes(self.shape[0], self.scale)), np.uint8)
        done = 0
        for block in self._rows.blocks(rows):
            target = out[done : done + len(block)]
            if self._chosen_samples is None:
                target[:] = block
            elif self.scale:
                block.take(self._chosen_samples, axis=1, out=target, mode="clip")
            else:
                self._picker(block, target)
            done += len(block)
        return out

    def __copy__(self) -> "Genotypes":
        twin = object.__new__(Genotypes)
        vars(twin).update({name: value for name, value in vars(self).items() if name not in _CACHES})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state, chosen = vars(copy.copy(self)), self._chosen_variants
        state["_shared"] = {}
        if chosen is not None and len(chosen) > self._rows.count // 64 and (np.diff(chosen) > 0).all():
            mask = np.zeros(self._rows.count, bool)
            mask[chosen] = True
            state["_chosen_variants"] = np.packbits(mask).tobytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(bits := state["_chosen_variants"], bytes):
            self._chosen_variants = np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8)))

    def __repr__(self) -> str:
        return f"<Genotypes of {self.shape[0]:,} samples at {self.shape[1]:,} variants>"


def variant_names(variants: pa.Table) -> pa.ChunkedArray:
    if not variants["id"].null_count:
        return variants["id"]
    parts = (variants["chrom"], variants["pos"].cast(pa.string()), variants["ref"], variants["alt"])
    return pc.coalesce(variants["id"], pc.binary_join_element_wise(*parts, "_"))


def _numbered_variants(count: int) -> pa.Table:
    ids = [f"v{at}" for at in range(count)]
    return pa.table([["1"] * count, range(1, count + 1), ids, ["A"] * count, ["G"] * count], schema=VARIANTS)


def _are_names(wanted: Any) -> bool:
    if isinstance(wanted, pa.Array | pa.ChunkedArray):
        return pa.types.is_string(wanted.type) or pa.types.is_large_string(wanted.type)
    return (
        isinstance(wanted, Collection)
        and getattr(wanted, "ndim", 1) == 1
        and isinstance(next(iter(wanted), None), str)
    )


def _rows_named(wanted: Any, names: pa.Array | pa.ChunkedArray, what: str) -> np.ndarray:
    """The rows with these names, in the order asked for. A name that several rows share gives them all."""
    asked = [wanted] if isinstance(wanted, str) else [str(name) for name in wanted]
    listed = np.flatnonzero(pc.is_in(names, pa.array(asked, pa.string())).to_numpy(zero_copy_only=False))
    rows: dict[str, list[int]] = {}
    for row, name in zip(listed.tolist(), names.take(listed).to_pylist(), strict=True):
        rows.setdefault(name, []).append(row)
    if unknown := [name for name in asked if name not in rows]:
        raise InputError(
            f"There is no {what} {a_few(unknown)}. The {what}s are {a_few(names[:6].to_pylist())}."
        )
    return np.array([row for name in asked for row in rows[name]], np.int64)


def _indices(wanted: ArrayLike, count: int) -> np.ndarray:
    given = np.asarray(wanted)
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (
        given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= count)
    ):
        raise InputError(
            f"Select with names, with indices from 0 to {count - 1}, or with a mask of {count} booleans."
        )
    return given.astype(np.int64)


def _narrow(chosen: np.ndarray | None, wanted: ArrayLike | None, count: int) -> np.ndarray | None:
    if wanted is None:
        return chosen
    indices = _indices(wanted, count)
    if len(indices) == count and (np.diff(indices) > 0).all():
        return chosen
    return indices if chosen is None else chosen[indices]
