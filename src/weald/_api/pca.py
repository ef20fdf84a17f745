"""`weald.pca`: principal components from their inputs to their files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from weald._api.command import open_command, shell_command
from weald._api.keywords import Keywords, as_paths, fields_of
from weald._errors import InputError
from weald._files import StrPath
from weald._frames.writing import write_tsv
from weald._genetics.pca.components import PRUNE_R2, Components, principal_components
from weald._genotypes.cohort import Genotypes, variant_names
from weald._inputs.genotypes import GenotypeInput, filtered_genotypes
from weald._log import log, write_log
from weald._report import next_steps
from weald._runtime.outputs import Run, outputs, running
from weald._runtime.resources import Limits
from weald._traits.options import TextOptions

_SUFFIXES = ("eigenvec", "eigenval", "loadings.tsv", "log")
KEYWORDS = {"pcs": None, "prune": None, "sheet": None, "na_values": ()} | fields_of(GenotypeInput, Limits)


@dataclass(frozen=True, repr=False, eq=False)
class PcaResult:
    """What `pca` found. `scores` has a row a sample, and `loadings` one for each variant that was used."""

    scores: pa.Table
    eigenvalues: np.ndarray
    loadings: pa.Table
    _log: Sequence[str]
    _run: Run | None = field(default_factory=running.get, init=False)

    @classmethod
    def _of(cls, genotypes: Genotypes, components: Components, lines: Sequence[str]) -> Self:
        samples, loadings = genotypes.samples, components.loadings
        ids = ({"FID": samples.families} if samples.families else {}) | {"IID": samples.ids}
        variants = genotypes.variants.take(loadings.variants)
        sites = {name: variants[name] for name in ("chrom", "pos", "ref", "alt")}
        weights = {"mean": loadings.means} | _numbered(loadings.weights)
        table = pa.table({"variant": variant_names(variants)} | sites | weights)
        return cls(pa.table(ids | _numbered(components.scores)), components.eigenvalues, table, lines)

    def write(self, prefix: StrPath) -> None:
        """Write `PREFIX.eigenvec`, `.eigenval`, `.loadings.tsv` and `.log`, all or none."""
        first, *rest = self.scores.column_names
        with outputs(prefix, self._run) as place:
            write_tsv(place("eigenvec"), self.scores.rename_columns([f"#{first}", *rest]))
            place("eigenval").write_text("".join(f"{value:.6g}\n" for value in self.eigenvalues), "utf-8")
            write_tsv(place("loadings.tsv"), self.loadings)
            write_log(place("log"), self._log)

    def __repr__(self) -> str:
        return f"<{len(self.eigenvalues)} principal components of {len(self.scores):,} samples>"


def _numbered(matrix: np.ndarray) -> dict[str, np.ndarray]:
    return {f"PC{number}": column.astype(np.float32) for number, column in enumerate(matrix.T, 1)}


def pca(
    inputs: Any, *, pcs: int = 10, prune: float = PRUNE_R2, out: StrPath | None = None, **options: Any
) -> PcaResult:
    """Find the principal components of a path, a list of paths, or what `read_genotypes` returns.

    The `options` are the other flags of `weald pca`, with underscores for dashes; `engine` takes an
    engine from `weald.imru`. With `out`, the files are written under that prefix.

        weald.pca("cohort.vcf.gz", pcs=4, maf=0.05).scores.to_pandas()
    """
    keywords, inputs = Keywords("pca", {"pcs": pcs, "prune": prune, **options}, KEYWORDS), as_paths(inputs)
    return run_pca(inputs, keywords, out, shell_command("pca", inputs, keywords, out))


def run_pca(inputs: Any, keywords: Keywords, out: StrPath | None, command: str) -> PcaResult:
    pcs, prune = keywords.given.get("pcs", 10), keywords.given.get("prune", PRUNE_R2)
    if not 0 < prune <= 1:
        raise InputError(f"--prune is an r2 above 0 and at most 1, not {prune!r}.")
    with open_command(command, inputs, keywords, out, _SUFFIXES) as (resources, lines):
        genotypes = filtered_genotypes(
            inputs, keywords.record(GenotypeInput), resources, text=keywords.record(TextOptions)
        ).genotypes
        memory, partitions = resources.spare_memory(), resources.partitions
        found = principal_components(
            genotypes,
            pcs,
            resources.engine,
            partitions=partitions,
            memory=memory,
            r2=prune,
            scratch=resources.scratch,
        )
        log.info(found.describe())
        if unused := genotypes.shape[1] - len(found.loadings.variants):
            log.info(f"{unused:,} variants were left out as rare, linked or not on an autosome.")
        result = PcaResult._of(genotypes, found, lines)
        if out is not None:
            result.write(out)
    if out is not None:
        log.info(f"Wrote {out}.eigenvec, {out}.eigenval and {out}.loadings.tsv.")
        log.info("%s", *next_steps.use_components(out))
    return result
