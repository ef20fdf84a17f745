"""`weald pca`."""

import logging
import os
from typing import TYPE_CHECKING, Any

import click

from weald._cli.engine_flags import EngineFlags, engine_flags, open_engine
from weald._cli.filter_flags import filter_flags
from weald._cli.genotype_flags import genotype_flags
from weald._version import __version__

if TYPE_CHECKING:
    from weald._genotypes.cohort import Genotypes
    from weald.imru import Engine

_READING = ("region", "dosages", "bgen_sample", "bgen_ref")

log = logging.getLogger("weald")


@click.command("pca", short_help="Find the principal components of a cohort's ancestry.")
@click.argument("inputs", nargs=-1, required=True, metavar="GENOTYPES...")
@click.option("--out", required=True, metavar="PREFIX", help="The start of the output files' names.")
@click.option("--pcs", type=click.IntRange(1, 100), default=10, metavar="K", help="Components. Default: 10.")
@click.option(
    "--prune",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.2,
    metavar="R2",
    help="Leave out a variant linked above this r2 to one kept within 500 kb. Default: 0.2; 1 keeps all.",
)
@filter_flags
@genotype_flags
@engine_flags
def command(
    inputs: tuple[str, ...], out: str, pcs: int, prune: float, where: EngineFlags, **flags: Any
) -> None:
    """Find principal components, from the common autosomal variants after pruning for linkage.

    Writes PREFIX.eigenvec and .eigenval as PLINK 2 does, .loadings.tsv and .log. The .eigenvec file
    serves as --covar, though `weald fit --pcs K` needs no file and also adjusts new samples.

    \b
    Example:
      weald pca cohort.vcf.gz --pcs 10 --out cohort
    """
    from weald._genotypes.reading import read_genotypes
    from weald._pca.components import principal_components
    from weald._study.component_files import SUFFIXES, write_components
    from weald._study.outputs import check_outputs, outputs
    from weald._study.run import recorded_log

    check_outputs(out, SUFFIXES, [*inputs, *flags.values()])
    given = {"pcs": pcs, "prune": prune} | {name: flags[name] for name in flags if flags[name] is not None}
    with recorded_log() as lines, open_engine(where) as engine:
        lines += [f"Weald {__version__}", f"In {os.getcwd()}: pca of {', '.join(inputs)}, with {given}"]
        reading = {name: flags.pop(name) for name in _READING}
        memory = where.memory and where.memory // 2
        scratch = os.path.dirname(os.path.abspath(out))
        genotypes = read_genotypes(inputs, engine=engine, memory=memory, scratch=scratch, **reading)
        genotypes = _filtered(genotypes, engine, flags)
        found = principal_components(
            genotypes, pcs, engine, partitions=where.partitions, memory=memory, r2=prune
        )
        log.info(found.describe())
    with outputs(out) as place:
        write_components(place, genotypes, found)
        place("log").write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")
    log.info(f"Wrote {out}.eigenvec, {out}.eigenval and {out}.loadings.tsv.")


def _filtered(genotypes: "Genotypes", engine: "Engine", flags: dict[str, Any]) -> "Genotypes":
    from weald._genotypes.filters import Filters, apply_filters
    from weald._study.traits import read_id_list, read_sample_list

    log.info(f"Read {genotypes.shape[0]:,} samples at {genotypes.shape[1]:,} variants.")
    for phrase, count in genotypes.notes.items():
        log.info(f"{count:,} {phrase}.")
    given = {name: value for name, value in flags.items() if value is not None}
    for name in sorted(given.keys() & {"keep", "remove"}):
        given[name] = read_sample_list(given[name], genotypes.samples)
    for name in sorted(given.keys() & {"extract", "exclude"}):
        given[name] = read_id_list(given[name])
    filtered = apply_filters(genotypes, Filters(**given), engine)
    for removal in filtered.removals:
        log.info(str(removal))
    return filtered.genotypes
