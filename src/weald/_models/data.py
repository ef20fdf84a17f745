"""A fitted model, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from weald import _archive
from weald._errors import InputError
from weald._files import StrPath
from weald._forest.trees import Forest
from weald._genetics.pca.loadings import Loadings
from weald._genotypes.cohort import Genotypes
from weald._genotypes.source import MISSING_CODE, VARIANTS
from weald._models.doubt import Doubt
from weald._models.ensemble import Ensemble
from weald._models.markers import checked
from weald._models.training import TrainingRecord
from weald._stats.adjustment import Adjustment
from weald._stats.survival import Baseline
from weald._tables.bins import Bins
from weald._tasks import Survival, Task, task_of
from weald._version import __version__

VERSION = 3
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class KeptVariants:
    """The variants that a model needs. `numbers`, ascending, are those by which its trees know them.

    `states_ploidy` says that `ploidy` came from the calls. A model of version 1 had it from the highest
    count, and lacks the ALT `frequencies`.
    """

    numbers: np.ndarray
    table: pa.Table
    commonest: np.ndarray
    scale: int
    ploidy: int
    states_ploidy: bool = False
    frequencies: np.ndarray | None = None

    @classmethod
    def of(cls, genotypes: Genotypes, numbers: np.ndarray) -> Self:
        stats, ploidy = genotypes.stats(), genotypes.ploidy
        table, stated = genotypes.variants.take(numbers), ploidy in genotypes.stated_ploidies
        frequencies = stats.alt_frequency[numbers].astype("<f4")
        return cls(numbers, table, stats.commonest[numbers], genotypes.scale, ploidy, stated, frequencies)

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, VARIANTS) as writer:
            writer.write_table(self.table.combine_chunks())
        arrays = {"numbers": self.numbers.astype("<i8"), "commonest": self.commonest}
        arrays |= {} if self.frequencies is None else {"frequencies": self.frequencies}
        meta = {"scale": int(self.scale), "ploidy": int(self.ploidy), "states_ploidy": self.states_ploidy}
        return meta, arrays | {"table": np.frombuffer(sink.getvalue(), np.uint8)}

    @classmethod
    def from_stored(cls, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        table = pa.ipc.open_stream(arrays["table"].tobytes()).read_all()
        table.validate(full=True)
        numbers, commonest = arrays["numbers"], arrays["commonest"]
        kinds = (table.schema, numbers.dtype, commonest.dtype) == (VARIANTS, np.int64, np.uint8)
        if not (kinds and numbers.shape == commonest.shape == (len(table),) and (np.diff(numbers) > 0).all()):
            raise ValueError("its list of variants is inconsistent")
        scale, ploidy = int(meta["scale"]), int(meta["ploidy"])
        if not (0 <= scale < MISSING_CODE and 0 < ploidy < MISSING_CODE):
            raise ValueError("its coding of calls is impossible")
        frequencies = arrays.get("frequencies")
        if frequencies is not None and (frequencies.dtype, frequencies.shape) != ("<f4", numbers.shape):
            raise ValueError("its frequencies are not those of its variants")
        return cls(numbers, table, commonest, scale, ploidy, bool(meta.get("states_ploidy")), frequencies)


@dataclass(frozen=True)
class ModelData:
    """What a model holds: `variants` if it reads genotypes, and `columns` if it reads a table.

    An estimator's model can have both. Its trees then number the columns from `first_column`.
    With an `ensemble`, that predicts, and `forests` is empty unless it is a member. A time to an event
    has a baseline `hazard`. With a `doubt`, each sample's interval has a width of its own. A model of
    breeding values has the marker effects of all its `traits`, at its one member's variants.
    """

    trait: str
    task: Task
    forests: Sequence[Forest]
    variants: KeptVariants | None = None
    columns: Bins | None = None
    adjustment: Adjustment | None = None
    loadings: Loadings | None = None
    first_column: int = 0
    ensemble: Ensemble | None = None
    training: TrainingRecord | None = None
    hazard: Baseline | None = None
    doubt: Doubt | None = None
    traits: Mapping[str, np.ndarray] | None = None

    @property
    def forest_classes(self) -> int:
        """An adjusted model's forests are regressions on residuals."""
        return 0 if self.adjustment else self.task.classes

    @property
    def version(self) -> int:
        """The first that has all its parts. A model of version 1 has no frequencies or ranges of training."""
        members = self.ensemble.members if self.ensemble else ()
        if (
            self.doubt
            or self.traits
            or any(each.features or each.name not in ("gblup", "kernel", "forest") for each in members)
        ):
            return 3
        later = self.variants.frequencies if self.variants else self.columns and self.columns.ranges
        return 1 if later is None else 2

    def features(self) -> np.ndarray:
        """Those that the forests and the members read, in ascending order."""
        members = self.ensemble.members if self.ensemble else ()
        used = [forest.used() for forest in self.forests] + [v for each in members for v in each.variants()]
        used += [self.doubt.errors.variants] if self.doubt else []
        is_one_forest = len(self.forests) == len(used) == 1
        return used[0] if is_one_forest else np.unique(np.concatenate([np.empty(0, np.int64), *used]))

    def importance(self, features: np.ndarray) -> np.ndarray:
        """Each feature's fall in impurity in the trees or, with none, the variance that its effect gives."""
        total = np.zeros(int(features.max(initial=0)) + 1)
        members = self.ensemble.members if self.ensemble else ()
        for forest in self.forests or (members[0].forests if members else ()):
            total += forest.importance(len(total))[: len(total)]
        if not self.forests and self.variants and (own := members[0].effects):
            spread = own.means * (self.variants.ploidy - own.means)
            total[own.variants] = spread * (own.effects**2).sum(axis=1)
        return total[features]

    def save(self, path: StrPath) -> None:
        meta: dict[str, Any] = {"release": __version__, "trait": self.trait, "labels": self.task.labels}
        parts: dict[str, Arrays] = {f"forest{i}": forest.arrays() for i, forest in enumerate(self.forests)}
        if self.variants is not None:
            meta["variants"], parts["variants"] = self.variants.stored()
        if self.columns is not None:
            meta["columns"], parts["columns"] = self.columns.stored()
        if self.adjustment is not None:
            meta["adjustment"] = self.adjustment.meta()
        if self.loadings is not None:
            parts["loadings"] = self.loadings.arrays()
        if self.ensemble is not None:
            meta["members"], held = self.ensemble.stored()
            parts |= held
        if self.traits is not None:
            meta["traits"], parts["traits"] = (
                list(self.traits),
                {"effects": np.array([*self.traits.values()])},
            )
        for name, part in (("training", self.training), ("hazard", self.hazard), ("doubt", self.doubt)):
            parts |= {} if part is None else {name: part.arrays()}
        arrays = {f"{part}.{name}": array for part, named in parts.items() for name, array in named.items()}
        _archive.save(path, "model", self.version, meta, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        version, meta, arrays = _archive.load(path, "model", VERSION)
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            part, _, name = key.partition(".")
            parts.setdefault(part, {})[name] = array
        try:
            fitted = cls._from_stored(meta, parts)
            if fitted.version != version:
                raise ValueError(f"its parts are not those of version {version}")
            return fitted
        except (ValueError, KeyError, TypeError, OverflowError, OSError, pa.ArrowException) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: the model is damaged: {cause}. Fit it again.") from None

    @classmethod
    def _from_stored(cls, meta: Mapping[str, Any], parts: Mapping[str, Arrays]) -> Self:
        labels = None if meta["labels"] is None else [str(label) for label in meta["labels"]]
        variants = columns = adjustment = loadings = ensemble = None
        if "columns" in meta:
            columns = Bins.from_stored(meta["columns"], parts["columns"])
            features = len(columns.names)
        else:
            variants = KeptVariants.from_stored(meta["variants"], parts["variants"])
            features = int(variants.numbers.max(initial=0)) + 1
            adjustment = Adjustment.from_stored(meta["adjustment"]) if "adjustment" in meta else None
            loadings = Loadings.from_stored(parts["loadings"]) if "loadings" in parts else None
            if "members" in meta:
                width = len(adjustment.coefficients) if adjustment else 1
                sizes = width, len(labels or []), features, variants.scale
                ensemble = Ensemble.from_stored(meta["members"], parts, *sizes)
        count, classes = (adjustment.outputs, 0) if adjustment else (1, len(labels or []))
        count *= ensemble is None or any(member.fixed is None for member in ensemble.members)
        forests = [Forest.from_stored(parts[f"forest{i}"], features, classes) for i in range(count)]
        training = TrainingRecord.from_stored(parts["training"]) if "training" in parts else None
        hazard = Baseline.from_stored(parts["hazard"]) if "hazard" in parts and labels is None else None
        doubt = Doubt.from_stored(parts["doubt"]) if "doubt" in parts and ensemble else None
        task, later = Survival() if hazard else task_of(labels), (ensemble, training, hazard, doubt)
        fitted = cls(str(meta["trait"]), task, forests, variants, columns, adjustment, loadings, 0, *later)
        if "traits" in meta:
            names = [str(name) for name in meta["traits"]]
            if variants is None or ensemble is None or ensemble.members[0].effects is None:
                raise ValueError("its traits have no markers")
            effects = checked(
                parts["traits"], "effects", "<f8", len(names), len(ensemble.members[0].effects.means)
            )
            fitted = replace(fitted, traits=dict(zip(names, effects, strict=True)))
        fitted._check_agreement()
        return fitted

    def _check_agreement(self) -> None:
        if not all(map(len, self.forests)) or (self.task.labels is not None and self.task.classes < 2):
            raise ValueError("it has no trees, or no classes")
        components = 0 if self.loadings is None else self.loadings.weights.shape[1]
        if components != (self.adjustment.components if self.adjustment else 0):
            raise ValueError("its components disagree with its adjustment")
        if self.adjustment and self.adjustment.classes != self.task.classes:
            raise ValueError("its classes disagree with its adjustment")
        if self.variants is not None:
            if self.ensemble and self.variants.frequencies is None:
                raise ValueError("it lacks its variants' frequencies")
            needed = np.union1d(self.features(), self.loadings.variants if self.loadings else [])
            if not np.array_equal(needed, self.variants.numbers):
                raise ValueError("its variants are not those that it uses")
