"""What the checks share: their sizes, and how they print figures and judge claims."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binom

LEVEL = 0.05


@dataclass
class Suite:
    work: Path
    images: Path
    data: Path
    cohort: Path | None
    traits: int
    trees: int
    heritable_traits: int
    soybean_step: int
    cohorts: list[str] | None
    kinds: list[str] | None
    rscript: str
    earlier: str | None
    samples: int
    variants: int
    failed: list[str] = field(default_factory=list)

    def claim(self, text: str, holds: bool) -> None:
        print(f"{'holds' if holds else 'FAILS'}: {text}", flush=True)
        if not holds:
            self.failed.append(text)

    def save(self, figure: plt.Figure, name: str) -> None:
        self.images.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.images / f"validation-{name}.png", dpi=110)
        plt.close(figure)


def panels(count: int, width: float = 3.6) -> tuple[plt.Figure, Sequence[plt.Axes]]:
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})
    figure, axes = plt.subplots(1, count, figsize=(width * count, 3.2), layout="constrained", squeeze=False)
    return figure, axes[0]


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print()
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def chance_range(runs: int) -> tuple[int, int]:
    """The counts between which a 5% event falls, 99 times in 100."""
    low, high = binom.interval(0.99, runs, LEVEL)
    return int(low), int(high)


def uniform_plot(axes: plt.Axes, p: np.ndarray, **style: object) -> None:
    """The share of `p` at or below each level. A valid test stays on or under the diagonal."""
    levels = np.linspace(0, 1, 201)
    axes.plot([0, 1], [0, 1], color="0.8", zorder=0)
    axes.plot(levels, (p[:, None] <= levels).mean(axis=0), **style)
    axes.set(xlabel="level", ylabel="share of runs with a locus at that level")
