"""The defaults that follow a cohort's size. A run that is resumed keeps those that it began with."""

from collections.abc import Mapping
from typing import Any

from weald._tasks import Task

KEY = "the defaults"  # in a checkpoint's identity. The first release wrote none
_SHARE = 0.1
_FEWEST_CANDIDATES = 4
_REGRESSION_NODE, _LARGEST_NODE = 5, 25
_SAMPLES_A_DRAW, _VARIANTS_A_DRAW = 200, 4_000
_MANY_SAMPLES, _MANY_VARIANTS = 2_000, 4_000
_RANKING_NODES, _LARGEST_RANKING_NODE = 25, 200


class FirstDefaults:
    """Those of the first release, which also took components from the chosen variants alone."""

    number = 1
    every_threshold = True
    components_of_whole_genome = False

    def mtry(self, variants: int) -> int:
        return max(1, int(round(_SHARE * variants, 6)))

    def regression_node_size(self, samples: int, variants: int) -> int:
        return _REGRESSION_NODE

    def ranking_node_size(self, samples: int, variants: int) -> int:
        """Where the forest with permuted copies stops, or 0 to grow it as deep as the one that predicts."""
        return 0

    def node_size(self, samples: int, variants: int, task: Task, adjusted: bool) -> int:
        return 1 if task.classes and not adjusted else self.regression_node_size(samples, variants)


class Defaults(FirstDefaults):
    """Today's. `benchmarks/defaults.py` compares them with the first."""

    number = 2
    every_threshold = False
    components_of_whole_genome = True

    def mtry(self, variants: int) -> int:
        """A node whose few candidates are all constant in it would end as a leaf."""
        return max(super().mtry(variants), min(variants, _FEWEST_CANDIDATES))

    def regression_node_size(self, samples: int, variants: int) -> int:
        """Among very many variants, the best split of a small node is luck."""
        size = min(samples // _SAMPLES_A_DRAW, variants // _VARIANTS_A_DRAW, _LARGEST_NODE)
        return max(size, _REGRESSION_NODE)

    def ranking_node_size(self, samples: int, variants: int) -> int:
        """Small nodes add only noise to importances. A small cohort needs them, to show the null."""
        is_large = samples >= _MANY_SAMPLES and variants >= _MANY_VARIANTS
        return min(samples // _RANKING_NODES, _LARGEST_RANKING_NODE) * is_large


def defaults_of(saved: Mapping[str, Any] | None) -> FirstDefaults:
    """For a run that resumes a checkpoint with the identity `saved`, or none."""
    return FirstDefaults() if saved is not None and saved.get(KEY, 1) == 1 else Defaults()
