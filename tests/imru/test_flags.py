import shutil
import subprocess

import click
import pytest
from imru.faults import Processes

from weald import InputError
from weald._cli.flags.engine import engine_flags, open_engine
from weald.imru import RunError, SequentialEngine
from weald.imru._once import once


@click.command()
@engine_flags
def command(where):
    return where


def parsed(*arguments):
    return command.main(list(map(str, arguments)), standalone_mode=False)


def test_the_flags_choose_the_engine():
    where = parsed("--threads", 3, "--memory", "2G", "--partitions", 5)
    assert (open_engine(where).workers, where.memory, where.partitions) == (3, 2**31, 5)
    assert isinstance(open_engine(parsed("--engine", "Sequential")), SequentialEngine)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--threads", 0], "not in the range"),
        (["--memory", "lots"], "500M, 8G"),
        (["--engine", "threads", "--scheduler", "127.0.0.1:1"], "needs --engine dask"),
        (["--tls-cert", __file__], "need --scheduler"),
    ],
)
def test_wrong_flags(arguments, message):
    with pytest.raises(click.UsageError, match=message):
        parsed(*arguments)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make certificates")
def test_tls_from_flags_and_from_dasks_configuration(tmp_path):
    dask = pytest.importorskip("dask")

    def certificate(name):
        cert, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
        subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
        return ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]

    def total(*arguments):
        with open_engine(parsed(*arguments)) as engine:
            return once(engine, "sum", range(5), int, int.__add__)

    flags = certificate("own")
    cert, key = str(flags[3]), str(flags[5])
    files = {"ca-file": cert, "client.cert": cert, "client.key": key}
    with Processes(tmp_path, *flags) as cluster:
        cluster.add_workers(2)
        assert cluster.address.startswith("tls://")
        assert total("--scheduler", cluster.address, *flags) == 10
        with dask.config.set({f"distributed.comm.tls.{name}": path for name, path in files.items()}):
            assert total("--scheduler", cluster.address.removeprefix("tls://")) == 10
        with pytest.raises(InputError, match="needs certificates"):
            total("--scheduler", cluster.address)
        with pytest.raises(InputError, match="cannot use the TLS files"):
            total("--scheduler", cluster.address, *flags, "--tls-ca-file", __file__)
        with pytest.raises(RunError, match=r"cannot reach .*certificate"):
            total("--scheduler", cluster.address, "--cluster-timeout", 2, *certificate("other"))


def test_a_scheduler_file_gives_the_address(save, tmp_path):
    assert parsed("--scheduler-file", save('{"address": "tcp://head:1"}')).scheduler == "tcp://head:1"
    with pytest.raises(InputError, match="holds no scheduler's address"):
        parsed("--scheduler-file", save("[1]"))
    with pytest.raises(InputError, match="did not appear in 1 s"):
        parsed("--scheduler-file", tmp_path / "absent", "--cluster-timeout", 1)
    with pytest.raises(InputError, match="still not whole JSON after 1 s"):
        parsed("--scheduler-file", save('{"address": "tcp'), "--cluster-timeout", 1)


def test_a_scheduler_file_is_awaited_while_it_is_written(tmp_path, monkeypatch):
    """Each pause finds one more byte there. A shared disk may also show the full length as zeros first."""
    path, whole = tmp_path / "scheduler.json", '{"id": "é", "address": "tcp://head:1"}'.encode()
    states = [whole[:length] for length in range(len(whole))] + [bytes(len(whole)), whole]
    monkeypatch.setattr("time.sleep", lambda _: path.write_bytes(states.pop(0)))
    assert parsed("--scheduler-file", path).scheduler == "tcp://head:1"
    assert not states
