import hashlib
import json
import os
import resource

import numpy as np
import pytest
from paths import STORED

from weald import InputError, _archive
from weald.imru import RunError

META = {"name": "größe", "sizes": [1, 2.5, None]}
ARRAYS = {
    "odd": np.arange(3, dtype=np.uint8),
    "columns": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "strided": np.arange(6)[::2],
    "none": np.zeros((0, 2), bool),
    "one": np.array(7, ">i2"),
    "text": np.array(["007", "é"]),
}


@pytest.fixture
def path(tmp_path):
    _archive.save(tmp_path / "a.model", "model", 2, META, ARRAYS)
    return tmp_path / "a.model"


def assert_whole(path):
    version, meta, arrays = _archive.load(path, "model", 3)
    assert (version, meta, repr(arrays)) == (2, META, repr(ARRAYS))
    assert all(array.flags.aligned and array.flags.writeable for array in arrays.values())


def test_what_is_saved_comes_back(path):
    assert_whole(path)


def test_the_stored_file_opens():
    assert_whole(STORED / "archive-1.bin")


def test_every_cut_and_every_changed_byte_is_caught(path):
    data = path.read_bytes()
    cuts = [data[:size] for size in range(len(data))]
    flips = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    for bad in [*cuts, *flips, data + b"\0"]:
        path.write_bytes(bad)
        with pytest.raises(InputError, match=r"a\.model: .*damaged"):
            _archive.load(path, "model", 2)


@pytest.mark.parametrize("arrays", [[["a", "O", [0]]], [["a", "u1", [10**15]]], [["a", "u1", [-1]]], 3, [[]]])
def test_a_wrong_header_with_a_right_checksum(path, arrays):
    header = json.dumps({"kind": "model", "version": 1, "meta": {}, "arrays": arrays}).encode().ljust(112)
    body = path.read_bytes()[:8] + len(header).to_bytes(8, "little") + header
    path.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(InputError, match="damaged"):
        _archive.load(path, "model", 1)


def test_the_wrong_file_is_named(path):
    with pytest.raises(InputError, match="newer version"):
        _archive.load(path, "model", 1)
    with pytest.raises(InputError, match="a Weald model, not a checkpoint"):
        _archive.load(path, "checkpoint", 2)
    with pytest.raises(InputError, match="No such file"):
        _archive.load(path.with_name("absent"), "model", 2)
    with pytest.raises(TypeError, match="cannot be stored"):
        _archive.save(path, "model", 2, {}, {"objects": np.array([None])})


def test_a_failed_write_leaves_the_old_file(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(RunError, match=r"a\.model: cannot write the model"):
            _archive.save(path, "model", 2, {}, {"big": np.zeros(100_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_whole(path)
    assert os.listdir(path.parent) == [path.name]
