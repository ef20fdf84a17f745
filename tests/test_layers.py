"""Imports point down the table in docs/architecture.md."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from paths import DOCS

import weald

SOURCE = Path(weald.__file__).parent
LAYERS = [
    {"__main__"},
    {"_cli"},
    {"_api"},
    {"_report"},
    {"_study"},
    {"_breeding"},
    {"_prediction"},
    {"_ranking"},
    {"_association", "_rare"},
    {"_inputs"},
    {"_models"},
    {"_tables", "_pairs"},
    {"_forest", "_mixed"},
    {"_genetics", "_stats", "_traits"},
    {"_linalg"},
    {"_genotypes"},
    {"_frames", "_kernels", "_runtime"},
    {"records", "imru"},
    {"_jit"},
]
HEIGHT = {name: len(LAYERS) - index for index, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


@cache
def imported(module):
    """Weald's modules that this one imports, even inside a function or for types alone."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module}: kernel caches follow absolute imports only"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found.update(name if name in MODULES else node.module for name in names)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
    return found & MODULES.keys()


def package(module):
    return (*module.split("."), "")[1]


def test_imports_point_down():
    wrong = [
        f"{module} imports {other}"
        for module in MODULES
        for other in imported(module)
        if package(other) != package(module)
        and HEIGHT.get(package(other), -1) >= HEIGHT.get(package(module), 0)
    ]
    assert wrong == []


def test_every_package_has_its_place_in_the_order_and_on_the_page():
    packages = {path.parent.name for path in SOURCE.glob("*/__init__.py")}
    assert packages == HEIGHT.keys() - {"__main__"}
    page = (DOCS / "architecture.md").read_text("utf-8")
    assert [name for name in packages if f"`{name}/`" not in page] == []


def test_there_is_no_circle_of_imports():
    order = list(TopologicalSorter({module: imported(module) for module in MODULES}).static_order())
    assert order.index("weald._errors") < order.index("weald._api.fit")


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from weald._cli import main; main(['--help']); main(['fit', '--help']); "
        "print(*{'numba', 'numpy', 'pyarrow', 'pysam'} & set(sys.modules), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Example" in done.stdout
    assert done.stderr.split() == []
