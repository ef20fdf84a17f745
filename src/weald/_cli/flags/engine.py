"""The flags that say where a command's work runs."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from weald._cli.flags.group import flag_group
from weald._errors import InputError
from weald._memory import parse_size

if TYPE_CHECKING:
    from weald.imru import Engine


@dataclass(frozen=True)
class EngineFlags:
    """The flags' values, None where not given and without a default. `memory` is in bytes."""

    threads: int | None = None
    memory: int | None = None
    engine: str | None = None
    scheduler: str | None = None
    scheduler_file: str | None = None
    partitions: int | None = None
    cluster_timeout: int = 60
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


_FILE = click.Path(exists=True, dir_okay=False)
threads_flag = click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Cores to use on this machine. Default: all that the process may use.",
)
_OPTIONS = [
    threads_flag,
    click.option(
        "--memory",
        callback=_size,
        metavar="SIZE",
        help="Memory to use on this machine, as 500M or 8G. Default: what is free.",
    ),
    click.option(
        "--engine",
        type=click.Choice(["sequential", "threads", "dask"], case_sensitive=False),
        help="Where the work runs. Default: threads. Without --scheduler, dask starts a local cluster.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as tcp://host:8786."),
    click.option("--scheduler-file", metavar="FILE", help="Or on the one whose scheduler wrote this file."),
    click.option(
        "--partitions",
        type=click.IntRange(1, 1_000_000),
        metavar="N",
        help="Pieces to cut the work into. Default: chosen from the data and the workers.",
    ),
    click.option(
        "--cluster-timeout",
        type=click.IntRange(1),
        default=EngineFlags.cluster_timeout,
        metavar="SECONDS",
        help=f"The wait for a Dask worker or a silent scheduler. Default: {EngineFlags.cluster_timeout}.",
    ),
    click.option("--tls-ca-file", type=_FILE, help="The certificate authority of a tls:// scheduler."),
    click.option("--tls-cert", type=_FILE, help="The certificate to show a tls:// scheduler."),
    click.option("--tls-key", type=_FILE, help="Its private key, unless the certificate's file holds it."),
]


def engine_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, which gets them as one argument, `where: EngineFlags`."""

    @wraps(command)
    def gathered(**values: Any) -> Any:
        where = EngineFlags(**{field.name: values.pop(field.name) for field in fields(EngineFlags)})
        if where.scheduler_file is not None:
            if where.scheduler is not None:
                raise click.UsageError("Give --scheduler or --scheduler-file, and not both.")
            where = replace(where, scheduler=_address_in(where.scheduler_file, where.cluster_timeout))
        if where.scheduler is not None and where.engine not in (None, "dask"):
            raise click.UsageError(f"--scheduler needs --engine dask, not {where.engine}.")
        if where.scheduler is None and (where.tls_ca_file or where.tls_cert or where.tls_key):
            raise click.UsageError("The --tls flags need --scheduler.")
        return command(where=where, **values)

    return flag_group(*_OPTIONS)(gathered)


def _address_in(path: str, timeout: float) -> str:
    """A batch script may start the scheduler just before Weald, so this waits until the file is whole."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            content = json.loads(Path(path).read_bytes())
            break
        except FileNotFoundError:
            cause = f"did not appear in {timeout} s"
        except OSError as error:  # a shared disk can fail for a moment while another machine writes
            cause = f"could not be read in {timeout} s ({error.strerror})"
        except ValueError:
            cause = f"was still not whole JSON after {timeout} s"
        if time.monotonic() > deadline:
            raise _not_a_scheduler_file(path, cause)
        time.sleep(0.2)
    if not isinstance(content, dict) or "address" not in content:
        raise _not_a_scheduler_file(path, "holds no scheduler's address")
    return str(content["address"])


def _not_a_scheduler_file(path: str, cause: str) -> InputError:
    return InputError(
        f"--scheduler-file {path}: it {cause}. Give the file that `dask scheduler --scheduler-file` writes."
    )


def open_engine(where: EngineFlags) -> "Engine":
    """Start the engine that the flags ask for. Use it in a `with` block."""
    from weald import imru

    if where.engine == "sequential":
        return imru.SequentialEngine()
    if where.scheduler is not None:
        return imru.DaskEngine(where.scheduler, security=_security(where), timeout=where.cluster_timeout)
    if where.engine == "dask":
        return imru.DaskEngine(workers=where.threads, memory=where.memory, timeout=where.cluster_timeout)
    return imru.ThreadsEngine(where.threads)


def _security(where: EngineFlags) -> Any:
    """Dask's own TLS settings, with those of the flags in their place."""
    from weald.imru._dask.engine import require_dask

    require_dask()
    from distributed import Security

    flags = {
        "tls_ca_file": where.tls_ca_file,
        "tls_client_cert": where.tls_cert,
        "tls_client_key": where.tls_key,
    }
    given = {name: path for name, path in flags.items() if path is not None}
    return Security(require_encryption=True, **given) if given else None
