"""The `weald` command. Each subcommand is a module that imports nothing heavy until it runs."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from weald._errors import InputError, RunError
from weald._log import printable
from weald._version import __version__

_QUESTIONS = {
    "Start here": ("demo",),
    "Which variants and genes affect a trait?": ("assoc", "fit", "rare", "pairs"),
    "Is the cohort large? Fit once, test each chromosome, and join": ("null", "gather"),
    "Whom to keep, whom to cross, and what to expect of new samples?": ("blup", "crosses", "predict"),
    "How are the samples related?": ("kinship", "pca"),
    "Files": ("import", "schema", "view", "convert"),
}
_MODULES = {name: name + "_" * iskeyword(name) for names in _QUESTIONS.values() for name in names}
_SYNONYMS = {"train": "fit", "importance": "fit", "gwas": "assoc", "score": "predict", "test": "predict"}
_PASTED_DASHES = ("\N{EN DASH}", "\N{EM DASH}", "\N{MINUS SIGN}")


class _Terminated(KeyboardInterrupt):
    """SIGTERM, with which a batch system ends a job. It unwinds as Ctrl-C does."""


class _Messages(logging.Handler):
    """Looks standard error up for each message, so that a progress bar can make room for it."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # nobody is reading; the work goes on
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)


class _WithoutPandas:
    """No command needs pandas, which pyarrow would import at its first array: a tenth of a short run."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the weald command does without pandas", name=name)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"weald._cli.{_MODULES[cmd_name]}").command if cmd_name in _MODULES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for question, names in _QUESTIONS.items():
            formatter.write(f"\n{question}{':' * (question[-1] != '?')}\n")
            for name in names:
                if command := self.get_command(ctx, name):
                    formatter.write(f"  {name:9}{command.get_short_help_str(68)}\n")

    def invoke(self, ctx: click.Context) -> Any:
        """A reader such as `head` has had enough. click would make that status 1, which fails a pipeline."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 0

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[str | None, Any, list[str]]:
        for word in args:
            if word.startswith(_PASTED_DASHES) and not os.path.exists(word):
                ctx.fail(f"{word!r} starts with a dash from a word processor. Type it again, with --.")
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            guesses = get_close_matches(args[0].lower(), [*_MODULES, *_SYNONYMS], 1)
            hint = f"Did you mean {_SYNONYMS.get(guesses[0], guesses[0])!r}? " if guesses else ""
            ctx.fail(f"No such command {args[0]!r}. {hint}The commands are {', '.join(_MODULES)}.")
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="weald")
def weald() -> None:
    """Find the variants that matter for a trait, and predict it, with random forests and mixed models.

    \b
    Example:
      weald assoc cohort.vcf.gz --pheno traits.csv --pheno-name height --out height
      weald assoc --help
    """


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Expected errors are caught here and nowhere else."""
    log, handler = logging.getLogger("weald"), _Messages()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        status = weald.main(argv, "weald", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt) as error:
        return 143 if isinstance(error.__cause__ or error, _Terminated) else 130
    except InputError as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        return 2
    except (RunError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        return 1
    except MemoryError:
        click.echo("Error: out of memory. Give the run more, or set --memory below what is free.", err=True)
        return 1
    finally:
        log.removeHandler(handler)


def _terminate(*_: object) -> None:
    raise _Terminated


def _fill_closed_streams() -> None:
    """Give a closed standard stream the null device, or the next file to be opened would take its place."""
    while (handle := os.open(os.devnull, os.O_RDWR)) <= 2:
        name = ("stdin", "stdout", "stderr")[handle]
        os.set_inheritable(handle, True)
        setattr(sys, name, os.fdopen(handle, "w" if handle else "r", errors="backslashreplace"))
    os.close(handle)


def run() -> None:
    _fill_closed_streams()
    signal.signal(signal.SIGTERM, _terminate)
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    status = main()
    gc.freeze()  # spares the search for garbage at exit
    sys.exit(status)
