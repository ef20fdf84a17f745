"""One worker of a local cluster. It lives until its standard input closes, however the driver ends."""

import asyncio
import os
import shutil
import sys
import threading
from typing import NoReturn

import dask
from distributed import Security

from weald.imru._dask.connecting import quiet
from weald.imru._dask.guarding import GuardedWorker, security_from


def _end(status: int) -> NoReturn:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _follow_driver(folder: str) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    _end(0)


async def _serve(scheduler: str, folder: str, security: Security) -> None:
    try:
        # No memory limit: Dask would count the pages of a mapped file against it.
        worker = await GuardedWorker(
            scheduler,
            security=security,
            protocol="tls",
            nthreads=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            memory_limit=0,
            local_directory=folder,
        )
    except Exception as error:
        print(f"Dask worker: {error.__cause__ or error}", file=sys.stderr)
        _end(os.EX_UNAVAILABLE)
    await worker.finished()
    await asyncio.sleep(1)  # if the driver has gone, `_follow_driver` is about to clean up
    _end(1)


if __name__ == "__main__":
    _, address, scratch = sys.argv
    credentials = sys.stdin.buffer.readline()
    threading.Thread(target=_follow_driver, args=[scratch], daemon=True).start()
    with quiet(), dask.config.set({"distributed.worker.profile.enabled": False}):
        asyncio.run(_serve(address, scratch, security_from(credentials)))
