import struct
import zlib
from contextlib import suppress
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weald._errors import InputError
from weald._genotypes.formats.bgen import quick
from weald._genotypes.formats.bgen import source as bgen
from weald._genotypes.formats.bgen.dosages import layout_2_codes
from weald._genotypes.reading import read_genotypes


def random_block(rng, ploidies, alleles, phased, bits):
    """A block of probabilities by the specification, and each sample's exact counts, or None."""
    values, counts, certain = [], [], 2**bits - 1
    for ploidy in ploidies:
        genotypes = sorted(combinations_with_replacement(range(alleles), ploidy), key=lambda g: g[::-1])
        copies = [Fraction(0)] * alleles
        for outcomes in [[(allele,) for allele in range(alleles)]] * ploidy if phased else [genotypes]:
            chances = np.diff([0, *sorted(rng.integers(0, certain + 1, len(outcomes) - 1)), certain]).tolist()
            values += chances[:-1]
            for outcome, chance in zip(outcomes, chances, strict=True):
                for allele in outcome:
                    copies[allele] += Fraction(chance * (2 if ploidy == 1 else 1), certain)
        counts.append(None if rng.random() < 0.2 else copies)
    packed = sum(value << bits * at for at, value in enumerate(values))
    flags = [
        ploidy | (0x80 if copies is None else 0) for ploidy, copies in zip(ploidies, counts, strict=True)
    ]
    head = struct.pack("<IHBB", len(ploidies), alleles, min(ploidies), max(ploidies))
    return head + bytes([*flags, phased, bits]) + packed.to_bytes(
        (len(values) * bits + 7) // 8, "little"
    ), counts


def write_bgen(path, blocks, ids=("a", "b", "c"), compression=1, sites=None):
    """A site is its own ID, its rsID and its alleles."""
    names = b"".join(struct.pack("<H", len(name)) + name.encode() for name in ids)
    names = struct.pack("<II", 8 + len(names), len(ids)) + names if ids else b""
    data = struct.pack(
        "<IIII4sI", 20 + len(names), 20, len(blocks), 3, b"bgen", bool(ids) << 31 | 2 << 2 | compression
    )
    data += names
    for at, block in enumerate(blocks):
        own, rsid, *alleles = sites[at] if sites else (b"", b"r%d" % at, b"A", b"G")
        data += b"".join(struct.pack("<H", len(name)) + name for name in (own, rsid, b"1"))
        data += struct.pack("<IH", at + 1, len(alleles))
        data += b"".join(struct.pack("<I", len(allele)) + allele for allele in alleles)
        if compression:
            packed = zlib.compress(block) if compression == 1 else pa.compress(block, "zstd", asbytes=True)
            block = struct.pack("<I", len(block)) + packed
        data += struct.pack("<I", len(block)) + block
    path.write_bytes(data)
    return path


@pytest.fixture
def blocks():
    return [random_block(np.random.default_rng(at), [2, 2, 2], 2, 0, 8)[0] for at in range(4)]


@given(
    st.one_of(
        st.tuples(st.just([2] * 70), st.just(2), st.sampled_from([8, 16])),
        st.tuples(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.integers(2, 4), st.integers(1, 32)),
    ),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.integers(0, 999),
)
def test_decoding_equals_exact_fractions(shape, switches, seed):
    (ploidies, alleles, bits), (phased, ref_last, dosages) = shape, switches
    block, counts = random_block(np.random.default_rng(seed), ploidies, alleles, phased, bits)
    ref = alleles - 1 if ref_last else 0
    codes, scale, _, top, _ = layout_2_codes(block, len(ploidies), alleles, ref, dosages)
    own = [max(ploidy, 2) for ploidy in ploidies]
    is_whole = not (dosages or any(top % ploidy for ploidy in own))
    assert (top, scale) == (max(own), top > 2 if is_whole else {2: 100, 6: 25}.get(top, 50))

    def code(count, ploidy):
        count = count if dosages else int(count + Fraction(1, 2))
        return int(count * Fraction(top * max(scale, 1), ploidy) + Fraction(1, 2))

    assert codes.tolist() == [
        [
            255 if copies is None else code(copies[allele], ploidy)
            for copies, ploidy in zip(counts, own, strict=True)
        ]
        for allele in range(alleles)
        if allele != ref
    ]


@given(st.integers(0, 2**32 - 1))
def test_many_records_at_once_are_read_as_one_by_one(tmp_path_factory, seed):
    rng, blocks, sites = np.random.default_rng(seed), [], []
    bits, names = int(rng.choice([8, 16])), [b"", b".", b".5", b"rs1", "\u00e9".encode()]
    for is_odd in [False] * 4 + list(rng.random(rng.integers(12)) < 0.15):
        alleles = [b"A", b"GT" * rng.choice([1, 900])]
        if is_odd:
            alleles = [[b"A", b"G", b"T"], [b".", b"<*>"], alleles][rng.integers(3)]
        ploidies = [2, 2, int(rng.choice([2, 1]) if is_odd else 2)]
        blocks.append(random_block(rng, ploidies, len(alleles), int(rng.integers(2)), bits + int(is_odd))[0])
        sites.append((*(names[at] for at in rng.integers(len(names), size=2)), *alleles))
    folder, compression = tmp_path_factory.mktemp("bgen"), int(rng.integers(3))
    path = write_bgen(folder / "a.bgen", blocks, compression=compression, sites=sites)
    options = {"dosages": bool(rng.integers(2)), "bgen_ref": str(rng.choice(["first", "last"]))}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bgen, "_CHUNK_CALLS", 3 * int(rng.integers(1, 5)))
        patch.setattr(bgen, "_PART_CHUNKS", 2)
        patch.setattr(quick, "_WINDOW", int(rng.choice([100, 3000])))
        taken, read_records = [], quick.read_records
        patch.setattr(quick, "read_records", lambda *args: taken.append(r := read_records(*args)) or r)
        ours = read_genotypes(path, **options)
        patch.setattr(quick, "read_records", lambda *_: None)
        patch.setattr(quick, "record_offsets", lambda *_: None)
        plain = read_genotypes(path, **options)
    assert any(taken)
    assert (ours.variants, ours.notes, ours.scale) == (plain.variants, plain.notes, plain.scale)
    assert np.array_equal(ours.to_numpy(), plain.to_numpy(), equal_nan=True)


@pytest.mark.parametrize("name", ["8bits", "3bits", "16bits.zstd", "v11"])
def test_examples_have_their_makers_dosages(shared_data, monkeypatch, name):
    monkeypatch.setattr(bgen, "_PART_CHUNKS", 4)
    monkeypatch.setattr(bgen, "_CHUNK_CALLS", 7_000)
    path = shared_data / "formats" / "bgen" / f"example.{name}.bgen"
    genotypes = read_genotypes(path, dosages=True)
    values = genotypes.to_numpy()
    assert (values.shape, np.isnan(values).sum(), genotypes.samples.ids[0]) == ((500, 199), 2, "sample_001")
    assert np.nansum(values, dtype=float) == pytest.approx(99_582.3 if name == "3bits" else 99_581.1, abs=5)
    theirs = np.array([variant.alt_dosage for variant in pytest.importorskip("bgen").BgenReader(path)]).T
    np.testing.assert_allclose(values, theirs, atol=0.0052)
    np.testing.assert_allclose(read_genotypes(path).to_numpy(), theirs, atol=0.5002)


@pytest.mark.parametrize("bits", ["", ".1bits", ".8bits", ".16bits", ".23bits", ".32bits"])
def test_complex_samples_equal_their_vcf(shared_data, bits):
    folder, expected = shared_data / "formats" / "bgen", []
    for line in (folder / "complex.vcf").read_text().splitlines()[5:]:
        fields = line.split("\t")
        calls = [field.split(":")[0].replace("|", "/").split("/") for field in fields[9:]]
        for alt in range(1, fields[4].count(",") + 2):
            expected.append([4 * call.count(str(alt)) / len(call) for call in calls])
    genotypes = read_genotypes(folder / f"complex{bits}.bgen")
    assert (genotypes.scale, genotypes.ploidy) == (50, 4)
    np.testing.assert_allclose(genotypes.to_numpy().T, expected, atol=0.0101)


def test_haplotypes_equal_their_haps_file(shared_data):
    folder = shared_data / "formats" / "bgen"
    expected = np.loadtxt(folder / "haplotypes.haps", usecols=range(6, 14)).reshape(4, 4, 2).sum(axis=2).T
    assert np.array_equal(read_genotypes(folder / "haplotypes.bgen").to_numpy(), expected)
    turned = read_genotypes(folder / "haplotypes.bgen", bgen_ref="last")
    assert np.array_equal(turned.to_numpy(), 2 - expected)
    assert turned.variants["ref"].to_pylist() == ["G"] * 4


def test_every_cut_is_refused_and_no_damage_crashes(tmp_path, blocks):
    path = write_bgen(tmp_path / "a.bgen", blocks)
    whole = path.read_bytes()
    assert read_genotypes(path).names.to_pylist() == ["r0", "r1", "r2", "r3"]
    for data in [*(whole[:size] for size in range(len(whole))), whole + b"\0"]:
        path.write_bytes(data)
        with pytest.raises(InputError):
            read_genotypes(path)
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xF1]) + whole[at + 1 :])
        with suppress(InputError):
            assert read_genotypes(path).shape == (3, 4)


def test_impossible_probabilities_name_the_variant(tmp_path, blocks):
    for wrong in (blocks[2][:-1], blocks[2] + b"\0", blocks[2][:8] + b"\2\2\2\0\x08" + b"\xff" * 6):
        with pytest.raises(InputError, match="variant 3 of 4: its probabilities"):
            read_genotypes(write_bgen(tmp_path / "a.bgen", [*blocks[:2], wrong, blocks[3]]))


def test_the_sample_file(tmp_path, blocks):
    named, nameless = write_bgen(tmp_path / "a.bgen", blocks), write_bgen(tmp_path / "b.bgen", blocks, ids=())
    with pytest.raises(InputError, match="--bgen-sample"):
        read_genotypes(nameless)
    file = tmp_path / "people.txt"
    file.write_text("ID_1 ID_2 missing sex\n0 0 0 D\nf c 0 1\nf b 0 2\ng a 0 NA\n")
    samples = read_genotypes(nameless, bgen_sample=file).samples
    assert (samples.families, samples.ids, samples.sexes) == (["f", "f", "g"], ["c", "b", "a"], [1, 2, 0])
    with pytest.raises(InputError, match="in another order"):
        read_genotypes(named, bgen_sample=file)
    for text, cause in (("ID\n0\na\n", "lists 1 samples"), ("a\nb\nc\n", "a line of their types")):
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_genotypes(nameless, bgen_sample=file)
