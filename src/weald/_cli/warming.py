"""Compiling, on idle cores, the kernels that a first run will need later.

Numba compiles one kernel at a time in a process. So helper processes each do a step of a study on a tiny
cohort, and leave its kernels in the cache. The run waits for a kernel that a helper has begun, and compiles
any other itself, so a helper that fails costs nothing.
"""

import gc
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from weald._memory import available, cores

_HELPER_BYTES = 500 << 20


def _forest() -> None:
    import numpy as np

    from weald._forest.grow.driver import grow
    from weald._forest.predicting import predict
    from weald._forest.pruning import pruned
    from weald._forest.spec import Features, ForestSpec, PackedCalls, Placement, Settings, Target
    from weald.imru import SequentialEngine

    codes, placement = np.arange(48, dtype=np.uint8).reshape(3, 16) % 3, Placement(SequentialEngine())
    features, spec = Features(PackedCalls.of(codes)), ForestSpec(Target(codes[0] / 2), Settings(1, 3))
    ((_, grown),) = grow(features, [spec], placement)
    forest = pruned(features, spec, grown.forest, placement, 2)
    predict(forest, codes[forest.used()], 0)


def _study(command: str, folder: str) -> None:
    import pyarrow as pa

    import weald
    from weald._genetics.simulate import simulate

    cohort, traits = simulate(600, 2), Path(folder, f"{command}.csv")
    cohort.write_traits(traits)
    sites = {"chrom": cohort.chrom.astype(str), "pos": cohort.pos, "id": cohort.variants}
    alleles = {"ref": ["A"] * len(cohort.pos), "alt": ["G"] * len(cohort.pos)}
    # Reading a file would mean waiting for the kernels that the run itself starts with.
    genotypes = weald.Genotypes.from_codes(
        cohort.calls, samples=cohort.samples, variants=pa.table(sites | alleles)
    )
    getattr(weald, command)(genotypes, pheno=traits, pheno_name="height", threads=1)


def warm(step: str, folder: str) -> None:
    if step == "forest":
        _forest()
    else:
        _study(step, folder)


def _start_helpers(stack: ExitStack) -> None:
    """The run itself mostly waits for them, so it needs no core of its own."""
    count = min(cores(), available() // _HELPER_BYTES - 1)
    shares = (
        [["forest"], ["assoc"], ["pairs"]] if count > 2 else [["forest"], ["assoc", "pairs"]] * (count == 2)
    )
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with suppress(OSError):
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weald-"))
        for steps in shares:
            argv, nothing = [sys.executable, "-P", "-m", __name__, folder, *steps], subprocess.DEVNULL
            helper = subprocess.Popen(
                argv, stdin=nothing, stdout=nothing, stderr=nothing, env=settings | {"TMPDIR": folder}
            )
            stack.enter_context(helper)
            stack.callback(helper.kill)


@contextmanager
def warming() -> Iterator[None]:
    """Start the helpers as soon as the block has to compile a kernel, and end them with it."""
    from weald._jit.caching import before_compiling

    with ExitStack() as stack, before_compiling(lambda: _start_helpers(stack)):
        yield


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[2:]:
        warm(name, sys.argv[1])
