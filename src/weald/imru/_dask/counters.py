"""What the driver has sent and received."""

from dataclasses import dataclass


@dataclass
class Counters:
    """The driver's part in all rounds so far. Bytes are those of encoded inputs and outputs."""

    rounds: int = 0
    retries: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    cpu_seconds: float = 0.0
