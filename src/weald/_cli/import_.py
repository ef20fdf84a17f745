"""`weald import`."""

from dataclasses import replace
from typing import Any

import click

from weald._cli.command import Command
from weald._cli.flags.engine import EngineFlags, engine_flags, open_engine
from weald._cli.flags.genotypes import genotype_flags
from weald._cli.flags.tables import matrix_flags
from weald._log import log
from weald._memory import available, cores, format_size

_PROCESS_BYTES = 300 << 20
_THREAD_BYTES = 100 << 20


@click.command("import", cls=Command, short_help="Parse genotypes once, into a store that opens at once.")
@click.argument("genotypes", nargs=-1, required=True)
@click.option("--out", required=True, metavar="STORE", help="The store to make: a folder.")
@genotype_flags
@matrix_flags
@click.option(
    "--resume/--restart",
    default=True,
    help="Go on from an interrupted import of the same files, or start afresh. Default: go on.",
)
@engine_flags
def command(genotypes: tuple[str, ...], out: str, where: EngineFlags, **options: Any) -> None:
    """Parse genotypes once, into a store that opens at once.

    GENOTYPES are VCF, BCF, PLINK .bed, .pgen or .ped, BGEN, HapMap or TFRecord files with the same samples,
    or matrices of numbers with --map. Every command takes the store in their place.

    \b
    Example:
      weald import chr*.vcf.gz --out cohort.weald
      weald fit cohort.weald --pheno traits.csv --pheno-name height --out height
    """
    from weald._genotypes.store.importing import import_genotypes

    try:
        with open_engine(_within_memory(where)) as engine:
            store = import_genotypes(genotypes, out, engine=engine, partitions=where.partitions, **options)
    except KeyboardInterrupt:
        log.warning("Stopped. Run the same command again to go on.")
        raise
    for note, count in store.notes.items():
        log.info("%s %s.", f"{count:,}", note)
    log.info("Wrote %s: %s samples, %s variants.", out, *(f"{count:,}" for count in store.shape))
    log.info("Next, give %s to any command in place of the genotypes.", out)


def _within_memory(where: EngineFlags) -> EngineFlags:
    """Memory grows with the workers and not with the input. Each of a local cluster's is a process."""
    if where.scheduler is not None:
        return where
    each = _THREAD_BYTES + _PROCESS_BYTES * (where.engine == "dask")
    fitting = ((available() if where.memory is None else where.memory) - _PROCESS_BYTES) // each
    if fitting < 1:
        log.warning(
            "Using one worker, which may still take up to %s of memory.", format_size(_PROCESS_BYTES + each)
        )
    return replace(where, threads=min(where.threads or cores(), max(1, fitting)))
