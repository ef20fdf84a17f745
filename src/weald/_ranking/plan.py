"""The forest that a user asks for, and its defaults."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from weald._errors import InputError, flag
from weald._forest.spec import Settings
from weald._ranking.defaults import Defaults, FirstDefaults
from weald._tasks import Task

DEFAULT_PARTITIONS = 4
_TODAY = Defaults()


@dataclass(frozen=True, kw_only=True)
class ForestPlan:
    """Each field is a flag, and None leaves the choice to Weald."""

    trees: int = 1000
    mtry: int | float | str | None = None
    max_depth: int = 0
    min_node_size: int | None = None
    min_leaf_size: int = 3
    criterion: Literal["gini", "entropy"] | None = None
    seed: int = 1
    balance: bool = False
    importance: Literal["impurity", "corrected", "permutation"] | None = None
    permutations: int = 0
    pcs: int = 0
    partition_by: Literal["trees", "variants", "samples"] | None = None

    def __post_init__(self) -> None:
        if self.mtry is not None:
            _parse_mtry(self.mtry)

    @property
    def by_samples(self) -> bool:
        """Unlike the other partitions, these grow another kind of forest: see `by_samples.py`."""
        return self.partition_by == "samples"

    @property
    def is_tested(self) -> bool:
        """Whether a study of genotypes gives p-values."""
        return self.measure(on_genotypes=True) == "corrected" or self.permutations > 0

    def measure(self, on_genotypes: bool) -> str:
        return self.importance or ("corrected" if on_genotypes and not self.by_samples else "impurity")

    def settings(
        self,
        features: int,
        task: Task,
        on_genotypes: bool,
        adjusted: bool = False,
        samples: int = 0,
        defaults: FirstDefaults = _TODAY,
    ) -> Settings:
        """The forest's settings, with the defaults for this input and task filled in."""
        if adjusted and self.criterion is not None:
            raise InputError(
                "--criterion does not apply with --covar or --pcs: the trees then fit residuals."
            )
        if not task.classes and self.criterion is not None:
            raise InputError("--criterion is for classes, and this is a regression, which reduces variance.")
        if not task.classes and self.balance:
            raise InputError("--balance is for classes, and this is a regression. See --task.")
        for_table = "sqrt" if task.classes else max(1, features // 3)
        default = defaults.mtry(features) if on_genotypes else for_table
        node_size = defaults.node_size(samples, features if on_genotypes else 0, task, adjusted)
        return Settings(
            trees=int(self.trees),
            mtry=_resolve_mtry(default if self.mtry is None else self.mtry, features),
            max_depth=int(self.max_depth),
            min_node_size=int(self.min_node_size or node_size),
            criterion=self.criterion or "gini",
            seed=int(self.seed),
        )

    def identity(self, settings: Settings, measure: str, partitions: int | None) -> Mapping[str, Any]:
        """What a checkpoint must agree with. Older checkpoints hold these names."""
        chosen = asdict(settings) | {
            "importance": measure,
            "balance": bool(self.balance),
            "pcs": int(self.pcs),
        }
        chosen |= {"permutations": int(self.permutations), "partition_by_samples": self.by_samples}
        chosen |= {"partitions": int(partitions or 0) or "the default"} if self.by_samples else {}
        return {flag(name): value for name, value in chosen.items()}

    def methods(self, partitions: int | None) -> list[str]:
        """Sentences for the report."""
        sentences = [
            "Each tree drew as many samples from every class as the rarest class has."
        ] * self.balance
        if self.by_samples:
            sentences.append(
                f"The samples were assigned at random to {partitions or DEFAULT_PARTITIONS} partitions, and"
                " each grew an equal share of the trees from its own samples alone."
            )
        return sentences


def _parse_mtry(value: int | float | str) -> int | float | None:
    """A count, a fraction, or None for the square root."""
    text = str(value).strip().lower()
    if text == "sqrt":
        return None
    try:
        number = int(text) if text.isdigit() else float(text)
    except ValueError:
        number = 0
    if number > 0 and (isinstance(number, int) or number <= 1):
        return number
    raise InputError(f"--mtry is a count such as 300, a fraction from 0 to 1.0, or sqrt, not {value!r}.")


def _resolve_mtry(value: int | float | str, features: int) -> int:
    """How many of `features` are candidates for each split."""
    number = _parse_mtry(value)
    if number is None:
        return max(1, math.isqrt(features))
    if isinstance(number, float):
        return max(1, int(round(number * features, 6)))  # 0.29 * 100 is a hair under 29
    if number > features:
        raise InputError(f"--mtry {number} is more than the {features:,} features. Use 1.0 for all of them.")
    return number
