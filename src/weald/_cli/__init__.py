"""The `weald` command. Each subcommand is a module that imports nothing heavy until it runs."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from weald._errors import InputError, RunError
from weald._version import __version__

_MODULES = {
    "demo": "demo",
    "fit": "fit",
    "predict": "predict",
    "import": "import_",
    "pca": "pca",
    "schema": "schema",
    "view": "view",
    "convert": "convert",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"weald._cli.{_MODULES[cmd_name]}").command if cmd_name in _MODULES else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="weald")
def weald() -> None:
    """Find the variants that matter for a trait, and predict it, with random forests.

    \b
    Example:
      weald fit cohort.vcf.gz --pheno traits.csv --pheno-name height --out height
    """


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Expected errors are caught here and nowhere else."""
    log, handler = logging.getLogger("weald"), logging.StreamHandler(sys.stderr)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        status = weald.main(argv, "weald", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        return 2
    except (RunError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        return 1
    finally:
        log.removeHandler(handler)


def run() -> None:
    sys.exit(main())
