"""The benchmarks and the validation suite use private modules, and run too long to be tested whole."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("folder", ["benchmarks", "validation"])
def test_every_script_can_be_imported_and_so_can_what_it_takes_from_weald(folder):
    scripts = sorted((Path(__file__).parents[1] / folder).glob("*.py"))
    lines = ["import sys", "sys.modules['msprime'] = sys"]  # which only simulates, and is not installed
    lines += [f"import {script.stem}" for script in scripts]
    for script in scripts:  # also the imports inside functions
        nodes = ast.walk(ast.parse(script.read_text("utf-8")))
        imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
        lines += [line for line in imports if line.split()[1].startswith("weald")]
    command = [sys.executable, "-B", "-c", "\n".join(lines)]
    done = subprocess.run(command, cwd=scripts[0].parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
