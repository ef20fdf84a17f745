"""Imports point down the table in docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import weald

SOURCE = Path(weald.__file__).parent
LAYERS = [
    {"__main__"},
    {"_cli"},
    {"_fitting"},
    {"_report"},
    {"_study"},
    {"_forest", "_pca"},
    {"_genotypes", "_frames"},
    {"records", "imru"},
]
HEIGHT = {name: len(LAYERS) - index for index, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: kernel caches follow absolute imports only"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_down():
    wrong = []
    for path in SOURCE.rglob("*.py"):
        own = path.relative_to(SOURCE).with_suffix("").parts[0]
        for name in imported(path):
            package, other, *_ = (*name.split("."), "")
            if package == "weald" and other != own and HEIGHT.get(other, -1) >= HEIGHT.get(own, 0):
                wrong.append(f"{path.relative_to(SOURCE)} imports {name}")
    assert wrong == []


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from weald._cli import main; main(['--help']); main(['fit', '--help']); "
        "print(*{'numba', 'numpy', 'pyarrow', 'pysam'} & set(sys.modules), file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Example" in done.stdout
    assert done.stderr.split() == []
