"""A client of our own, and keeping its chatter from the user."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from weald._errors import InputError, RunError

_CONNECT_SECONDS = 15
_CLOSE_SECONDS = 3
_LOGGERS = ("distributed", "tornado", "tornado.application", "tornado.general")


@contextmanager
def quiet() -> Iterator[None]:
    """Dask logs a traceback for each broken connection. The engine reports what matters of those."""
    loggers = [logging.getLogger(name) for name in (*_LOGGERS, "distributed.client")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            if level <= logging.CRITICAL:  # else an engine opened earlier is the one to restore it
                logger.setLevel(level)


@contextmanager
def connect(address: str, security: Any, timeout: float) -> Iterator[Client]:
    security = security or Security()
    if "://" not in address:
        address = f"{'tls' if security.tls_ca_file else 'tcp'}://{address}"
    if address.startswith("tls://") and not (security.tls_ca_file and security.tls_client_cert):
        raise InputError(
            f"{address}: a TLS scheduler needs certificates. Give --tls-ca-file, --tls-cert and --tls-key, "
            "or set distributed.comm.tls in Dask's configuration."
        )
    try:
        security.get_connection_args("client")
    except OSError as error:
        raise InputError(
            f"{address}: cannot use the TLS files ({error}). They must be in PEM form."
        ) from error
    # A client that fails to connect keeps its thread, and can deadlock the next one when it is collected.
    # So it is made in two steps, which lets us close it.
    client = Client.__new__(Client)
    try:
        _start(client, address, security, min(timeout, _CONNECT_SECONDS))
        yield client
    finally:
        with suppress(OSError, AttributeError):  # it has lost its scheduler, or never began
            client.close(timeout=_CLOSE_SECONDS)
            client._loop_runner.stop()  # `close` leaves the thread of a client that gave up by itself


def _start(client: Client, address: str, security: Any, timeout: float) -> None:
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            Client.__init__(client, address, security=security, timeout=timeout, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{address}: not a usable scheduler address ({error}). Write it as tcp://host:8786."
        ) from error
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"{address}: cannot reach the Dask scheduler ({error.__cause__ or error}). "
            "Check that it runs, and its address and TLS settings."
        ) from error
