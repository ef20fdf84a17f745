"""What is public stays for good. `public.txt` records it, one fact a line.

Running this file adds new facts to the record. It never takes one away.
"""

import inspect
from pathlib import Path

import click
import pytest
from paths import DOCS

import weald
from weald import _cli, imru, records
from weald._api import assoc, blup, crosses, fit, kinship, null, pairs, pca, predict, rare
from weald._api.fit import Result
from weald._genotypes.source import Samples
from weald._genotypes.statistics import Stats
from weald._genotypes.store import layout as store
from weald._models import data as model
from weald._runtime import checkpoint

RECORD = Path(__file__).with_name("public.txt")
RETURNED = (
    Result,
    blup.BlupResult,
    crosses.CrossesResult,
    assoc.AssocResult,
    null.NullResult,
    kinship.KinshipResult,
    pairs.PairsResult,
    rare.RareResult,
    predict.Model,
    pca.PcaResult,
    Samples,
    Stats,
)
NOT_FOR_USERS = {
    "Genotypes": {
        "calls",
        "codes",
        "files",
        "from_codes",
        "on_disk",
        "ploidy",
        "quality",
        "scale",
        "stated_ploidies",
    },
    "Stats": {"commonest", "fingerprint"},
}
MADE_BY_WEALD = {*RETURNED, weald.Genotypes, weald.Frame}
KEYWORDS = {
    "weald.fit": fit.KEYWORDS,
    "weald.assoc": assoc.KEYWORDS,
    "weald.blup": blup.KEYWORDS,
    "weald.crosses": crosses.KEYWORDS,
    "weald.kinship": kinship.KEYWORDS,
    "weald.pairs": pairs.KEYWORDS,
    "weald.pca": pca.KEYWORDS,
    "weald.rare": rare.KEYWORDS,
    "Model.predict": predict.KEYWORDS,
}
PROTOCOLS = {
    "__init__",
    "__len__",
    "__getitem__",
    "__iter__",
    "__next__",
    "__enter__",
    "__arrow_c_stream__",
    "__array__",
}


def parameters(name, function):
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name == "self":
            continue
        kind = {parameter.KEYWORD_ONLY: "keyword", parameter.VAR_KEYWORD: "keywords"}
        yield f"{name}({parameter.name}: {kind.get(parameter.kind, f'argument {place}')})"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name}: optional)"
    yield from (f"{name}({keyword}: keyword)" for keyword in KEYWORDS.get(name, ()))


def members(name, kind):
    yield name
    if hasattr(kind, "DESCRIPTOR"):
        yield from (f"{name}.{field.name} = {field.number}" for field in kind.DESCRIPTOR.fields)
        return
    ours = [base for base in kind.__mro__ if base.__module__.startswith("weald")]
    names = {member for base in ours for member in [*vars(base), *inspect.get_annotations(base)]}
    if kind is weald.Genotypes:
        names |= vars(kind.from_codes([[0]])).keys()
    hidden = NOT_FOR_USERS.get(kind.__name__, set()) | ({"__init__"} if kind in MADE_BY_WEALD else set())
    for member in names - hidden:
        value = inspect.getattr_static(kind, member, None)
        if (member.startswith("_") and member not in PROTOCOLS) or member.endswith("_request"):
            continue
        if inspect.isfunction(value) and value.__module__.startswith("weald"):
            yield from parameters(f"{name}.{member}", value)
        elif not member.startswith("_"):
            yield f"{name}.{member}"


def flags():
    context = click.Context(_cli.weald)
    for name in _cli.weald.list_commands(context):
        yield f"weald {name}"
        for option in _cli.weald.get_command(context, name).params:
            if isinstance(option, click.Option):
                for flag in option.opts + option.secondary_opts:
                    yield f"weald {name} {flag}"
                    yield from (f"weald {name} {flag} {word}" for word in getattr(option.type, "choices", ()))


def facts():
    found = set(flags())
    for module in (weald, records, imru):
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            describe = members if inspect.isclass(value) else parameters
            found.update(describe(full, value) if callable(value) else [full])
    for kind in RETURNED:
        found.update(members(kind.__name__, kind))
    return found


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


def test_nothing_public_is_gone():
    assert sorted(recorded() - facts()) == []


def test_nothing_becomes_public_by_accident():
    assert sorted(facts() - recorded()) == [], "Make these private, or run: python tests/test_public.py"


@pytest.mark.parametrize("kind", [*RETURNED, weald.Genotypes, weald.Frame])
def test_the_manual_lists_the_members_of_what_weald_returns(kind):
    manual = (DOCS / "python.md").read_text("utf-8").split("## What is public")[1]
    names = {fact.split(".")[1].split("(")[0] for fact in members("kind", kind) if "." in fact}
    assert [name for name in names if not name.startswith("_") and f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("module", "name"),
    [(model, "genotypes-v{}.model"), (store, "store-{}"), (checkpoint, "study-v{}.checkpoint")],
)
def test_every_version_of_a_format_has_a_stored_file(module, name):
    for version in range(1, module.VERSION + 1):
        assert (RECORD.with_name("stored") / name.format(version)).exists()


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | facts())), "utf-8")
