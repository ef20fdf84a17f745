"""A fitted model, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from weald import _archive
from weald._errors import InputError
from weald._files import StrPath
from weald._forest.trees import LEAF, Forest
from weald._genotypes.source import MISSING_CODE, VARIANTS
from weald._pca.loadings import Loadings
from weald._study.adjustment import Adjustment
from weald._version import __version__

if TYPE_CHECKING:
    from weald._study.table_bins import Bins

VERSION = 1
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class KeptVariants:
    """The variants that a model needs. `numbers`, ascending, are those by which its trees know them."""

    numbers: np.ndarray
    table: pa.Table
    commonest: np.ndarray
    scale: int
    ploidy: int

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, VARIANTS) as writer:
            writer.write_table(self.table.combine_chunks())
        arrays = {"numbers": self.numbers.astype("<i8"), "commonest": self.commonest}
        meta = {"scale": int(self.scale), "ploidy": int(self.ploidy)}
        return meta, arrays | {"table": np.frombuffer(sink.getvalue(), np.uint8)}

    @classmethod
    def checked(cls, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        table = pa.ipc.open_stream(arrays["table"].tobytes()).read_all()
        table.validate(full=True)
        numbers, commonest = arrays["numbers"], arrays["commonest"]
        kinds = (table.schema, numbers.dtype, commonest.dtype) == (VARIANTS, np.int64, np.uint8)
        if not (kinds and numbers.shape == commonest.shape == (len(table),) and (np.diff(numbers) > 0).all()):
            raise ValueError("its list of variants is not whole")
        scale, ploidy = int(meta["scale"]), int(meta["ploidy"])
        if not (0 <= scale < MISSING_CODE and 0 < ploidy < MISSING_CODE):
            raise ValueError("its coding of calls is impossible")
        return cls(numbers, table, commonest, scale, ploidy)


@dataclass(frozen=True)
class Fitted:
    """What a model holds: `variants` if it is of genotypes, and `columns` if it is of a table."""

    trait: str
    labels: Sequence[str] | None
    forests: Sequence[Forest]
    variants: KeptVariants | None = None
    columns: "Bins | None" = None
    adjustment: Adjustment | None = None
    loadings: Loadings | None = None

    @property
    def forest_classes(self) -> int:
        """An adjusted model's forests are regressions on residuals."""
        return 0 if self.labels is None or self.adjustment else len(self.labels)

    def save(self, path: StrPath) -> None:
        labels = None if self.labels is None else list(self.labels)
        meta: dict[str, Any] = {"release": __version__, "trait": self.trait, "labels": labels}
        parts: dict[str, Arrays] = {f"forest{i}": forest.arrays() for i, forest in enumerate(self.forests)}
        if self.variants is not None:
            meta["variants"], parts["variants"] = self.variants.stored()
        if self.columns is not None:
            meta["columns"], parts["columns"] = self.columns.stored()
        if self.adjustment is not None:
            meta["adjustment"] = self.adjustment.meta()
        if self.loadings is not None:
            parts["loadings"] = self.loadings.arrays()
        arrays = {f"{part}.{name}": array for part, named in parts.items() for name, array in named.items()}
        _archive.save(path, "model", VERSION, meta, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        _, meta, arrays = _archive.load(path, "model", VERSION)
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            part, _, name = key.partition(".")
            parts.setdefault(part, {})[name] = array
        try:
            return cls._checked(meta, parts)
        except (ValueError, KeyError, TypeError, OverflowError, OSError, pa.ArrowException) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: the model is damaged: {cause}. Fit it again.") from None

    @classmethod
    def _checked(cls, meta: Mapping[str, Any], parts: Mapping[str, Arrays]) -> Self:
        labels = None if meta["labels"] is None else [str(label) for label in meta["labels"]]
        variants = columns = adjustment = loadings = None
        if "columns" in meta:
            from weald._study.table_bins import Bins

            columns = Bins.checked(meta["columns"], parts["columns"])
            features = len(columns.names)
        else:
            variants = KeptVariants.checked(meta["variants"], parts["variants"])
            features = int(variants.numbers.max(initial=0)) + 1
            adjustment = Adjustment.checked(meta["adjustment"]) if "adjustment" in meta else None
            loadings = Loadings.checked(parts["loadings"]) if "loadings" in parts else None
        count, classes = (adjustment.outputs, 0) if adjustment else (1, len(labels or []))
        forests = [Forest.checked(parts[f"forest{i}"], features, classes) for i in range(count)]
        fitted = cls(str(meta["trait"]), labels, forests, variants, columns, adjustment, loadings)
        fitted._check_agreement()
        return fitted

    def _check_agreement(self) -> None:
        if not all(map(len, self.forests)) or (self.labels is not None and len(self.labels) < 2):
            raise ValueError("it has no trees, or no classes")
        components = 0 if self.loadings is None else self.loadings.weights.shape[1]
        if components != (self.adjustment.components if self.adjustment else 0):
            raise ValueError("its components disagree with its adjustment")
        if self.adjustment and self.adjustment.classes != len(self.labels or []):
            raise ValueError("its classes disagree with its adjustment")
        if self.variants is not None:
            needed = needed_variants(self.forests, self.loadings)
            if not np.array_equal(needed, self.variants.numbers):
                raise ValueError("its variants are not those that its trees use")


def needed_variants(forests: Sequence[Forest], loadings: Loadings | None) -> np.ndarray:
    used = [forest.feature[forest.feature != LEAF] for forest in forests]
    return np.unique(np.concatenate(used if loadings is None else [*used, loadings.variants]))
