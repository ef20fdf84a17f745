"""Damage random VCF and BCF files, and check that the kernels and htslib agree or both refuse.

cd tests && python -m genotypes.formats.vcf.fuzz --seconds 120
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from genotypes.formats.vcf.making import bgzf, header, plain_bcf
from genotypes.formats.vcf.twin import REFUSED, by_htslib, by_kernels

FORMATS = ["GT", "GT", "GT", "GT:AD:DP", "GT:DP:PID:GP", "GT:DS", "GT:GP:DS", "DS", "DP", "DP:GT"]
SPLINTERS = [
    *(bytes([code]) for code in b"\t\t\n\r\0 ::,,..//||0112399-+eE#<>=;*\x01\x7f\x80\xff"),
    *(
        b"",
        b"",
        b"",
        b"nan",
        b"inf",
        b"1e-3",
        b"GT",
        b"DS",
        b":DS",
        b":DP",
        b":GT",
        b"\t0/1",
        b"9" * 20,
        "é".encode(),
    ),
]
BYTES = [
    0,
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    9,
    0x11,
    0x12,
    0x15,
    0x17,
    0x21,
    0x2C,
    0x2E,
    0x7F,
    0x80,
    0x81,
    0xF1,
    0xF7,
    0xFF,
]


def random_lines(rng, samples, count):
    """Valid records of every kind."""
    return "".join(_record(rng, samples) for _ in range(count)).encode()


def _record(rng, samples):
    alts = [rng.choice(["C", "G", "TT", "*", "<DEL>", "<NON_REF>", "<*>"]) for _ in range(_alt_count(rng))]
    keys = rng.choice(FORMATS)
    ploidies, absent = rng.choice([[2], [2], [2], [1, 2], [1], [4], [1, 2, 3, 6]]), rng.choice([0, 0.2])
    columns = [_column(rng, keys.split(":"), len(alts), rng.choice(ploidies), absent) for _ in range(samples)]
    site = [rng.choice(["1", "chr2A", "007", "X"]), str(rng.randrange(10 ** rng.randint(1, 9)))]
    site += [rng.choice([".", "rs1", ".x;y"]), rng.choice(["A", "ACGT" * 20]), ",".join(alts) or "."]
    site += [rng.choice([".", "9.5"]), rng.choice([".", "PASS", "q10"]), rng.choice([".", "AF=0.5"])]
    return "\t".join([*site, keys, *columns]) + "\n"


def _alt_count(rng):
    return rng.choice([1] * 12 + [0, 2, 2, 3, 9, 10, 70])


def _column(rng, keys, alts, ploidy, absent):
    def values(count, make, joint=","):
        return joint.join("." if rng.random() < absent else str(make()) for _ in range(count)) or "."

    def dosage():
        return format(rng.random() ** 3 * ploidy, rng.choice([".0f", ".1f", ".2f", ".3f", "g"]))

    makers = {
        "GT": lambda: values(ploidy, lambda: rng.randint(0, alts), rng.choice("/|")),
        "DS": lambda: values(alts, dosage),
        "AD": lambda: values(alts + 1, lambda: rng.randrange(300)),
        "DP": lambda: values(1, lambda: rng.randrange(-1, 99)),
        "GP": lambda: values(3, dosage),
        "PID": lambda: values(1, lambda: "12_A_G"),
    }
    kept = rng.randint(1, len(keys)) if rng.random() < absent else len(keys)
    return ":".join(makers[key]() for key in keys[:kept])


def _damaged(rng, content, start, binary):
    content = bytearray(content)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        at = rng.randrange(start, len(content))
        if binary:
            content[at] = rng.choice([*BYTES, rng.randrange(256)])
        else:
            content[at : at + rng.choice([0, 1, 1, 2])] = rng.choice(SPLINTERS)
    return bytes(content) if binary else bytes(content) + b"\n"


def trial(seed, folder):
    """Compare the two readers on one file, and say how it went."""
    rng = random.Random(seed)
    samples, binary = rng.choice([1, 2, 3, 5, 33]), rng.random() < 0.4
    content, start = header(samples) + random_lines(rng, samples, rng.randint(1, 3)), len(header(samples))
    if binary:
        content = plain_bcf(content, folder)
        start = 9 + int.from_bytes(content[5:9], "little")
    content = _damaged(rng, content, start, binary)
    path, dosages = folder / "fuzzed", rng.random() < 0.5
    path.write_bytes(bgzf(content, rng.choice([50, 300, 60_000])) if rng.random() < 0.5 else content)
    found = by_kernels(path, dosages, part_bytes=rng.choice([90, 10**6]), batch_bytes=rng.choice([1, 10**5]))
    assert found == by_htslib(path, dosages), f"seed {seed}: the readers differ on {content[start:]!r}"
    return ("BCF " if binary else "VCF ") + ("refused" if found == REFUSED else "read")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0, help="the first trial's seed")
    options = parser.parse_args()
    outcomes, deadline = Counter(), time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            outcomes[trial(options.seed + outcomes.total(), Path(folder))] += 1
    print(f"{outcomes.total():,} files, no differences: {dict(outcomes)}")


if __name__ == "__main__":
    main()
