"""The integer products against their plain twin, which is NumPy's product of whole numbers."""

import os
import platform
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from relatives import centred, family_codes, held

from weald._genotypes.packing import pack
from weald._linalg.centring import Moments
from weald._linalg.operator import GenotypeOperator
from weald._linalg.stripe import FixedPoint, SampleSums, Stripe, largest
from weald._runtime.resources import Resources
from weald.imru import ThreadsEngine


def compare(samples, variants, vectors, digits, is_packed, is_extreme):
    rng, top, highest = np.random.default_rng(samples), largest(digits), 2 if is_packed else 254
    codes = rng.integers(highest * is_extreme, highest + 1, (variants, samples)).astype(np.uint8)
    codes[rng.random(codes.shape) < 0.1 * (not is_extreme)] = 255
    means = rng.integers(2, size=variants).astype(float)
    calls, stripe = (
        np.where(codes == 255, 0, codes - means[:, None]),
        Stripe(pack(codes) if is_packed else codes, is_packed),
    )
    values, effects = (
        rng.integers(-top, -top + 1 if is_extreme else top, (vectors, size)) for size in (samples, variants)
    )
    fixed = FixedPoint(values.astype(np.int32), np.ones(vectors), digits)
    assert (stripe.centred_sums(fixed, means) == values @ calls.T).all()
    sums = SampleSums(vectors, samples, is_packed)
    sums.add(stripe, means, effects, digits, np.arange(vectors))
    assert (sums.total() == effects @ calls).all()


@given(
    st.integers(1, 700),
    st.integers(1, 200),
    st.integers(1, 9),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
)
@example(140_000, 3, 2, 2, False, True)
@example(140_000, 3, 2, 2, True, True)
@example(300, 4096, 4, 2, False, True)
def test_both_directions_are_exact(samples, variants, vectors, digits, is_packed, is_extreme):
    compare(samples, variants, vectors, digits, is_packed, is_extreme)


@pytest.mark.parametrize("features", ["+avx2", ""] if platform.machine() == "x86_64" else [""])
def test_they_are_exact_with_fewer_instructions(features, tmp_path):
    script = (
        "from test_products import compare\n"
        "for packed in (True, False):\n"
        "    compare(9000, 700, 5, 2, packed, True), compare(777, 333, 4, 3, packed, False)"
    )
    here = os.path.dirname(__file__)
    env = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    env["PYTHONPATH"] = os.pathsep.join([here, os.path.dirname(here)])
    subprocess.run([sys.executable, "-c", script], env=os.environ | env, check=True)


def products(genotypes, threads, work):
    with ExitStack() as stack:
        resources = Resources(ThreadsEngine(threads), threads)
        moments, groups = Moments.of(genotypes, resources.engine), np.arange(genotypes.shape[1]) % 3
        return work(GenotypeOperator(genotypes, moments, groups, resources, stack))


@pytest.mark.parametrize("scale", [0, 100])
def test_the_operator_multiplies_by_the_centred_calls_whatever_shares_its_passes(scale):
    rng, codes = np.random.default_rng(0), family_codes(200, 900) * max(scale, 1)
    codes[rng.random(codes.shape) < 0.05] = 255
    genotypes, vectors = held(codes, scale=scale), rng.normal(size=(3, 200)) * [[1e-20], [1], [1e20]]
    calls, uses = centred(genotypes), ~np.eye(3, dtype=bool)
    loads = products(genotypes, 1, lambda own: own.rmatmat(vectors))
    alone = products(genotypes, 1, lambda own: own.gram(vectors, uses))
    for found, plain in (
        (loads, vectors @ calls),
        (alone, vectors @ calls * uses[:, np.arange(900) % 3] @ calls.T),
    ):
        assert (np.abs(found - plain) < 5e-4 * plain.std(axis=1, keepdims=True)).all()

    def shared(own):
        found = own.shared.map(lambda at: own.gram(vectors[[at]], uses[[at]])[0], [2, 0, 1, 0])
        return found, own.passes

    found, passes = products(genotypes, 3, shared)
    assert (found == alone[[2, 0, 1, 0]]).all() and passes == 1
