"""What keeps a local cluster to the run that started it.

Any user of a machine can reach its loopback ports, and a Dask worker runs whatever code it is sent. So each
connection must show a certificate that is made for the run. Dask's HTTP ports ask for none, and are shut.
"""

import json
from typing import Any

from distributed import Scheduler, Security, Worker


class _WithoutHttp:
    def start_http_server(self: Any, *args: Any, **kwargs: Any) -> None:
        """Dask has no setting for this. The port closes before the event loop can accept a connection."""
        super().start_http_server(*args, **kwargs)  # type: ignore[misc]
        self.http_server.stop()


class GuardedScheduler(_WithoutHttp, Scheduler):
    pass


class GuardedWorker(_WithoutHttp, Worker):
    pass


def credentials_line(security: Security) -> bytes:
    """What a worker reads from its standard input. Other users could see its arguments."""
    fields = {name: getattr(security, name) for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key")}
    return json.dumps(fields).encode() + b"\n"


def security_from(line: bytes) -> Security:
    return Security(require_encryption=True, **json.loads(line))
