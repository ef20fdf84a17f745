"""Iterative map, reduce and update: write a job once, and run it on any engine."""

from weald._errors import RunError
from weald.imru._codec import Codec
from weald.imru._dask.engine import DaskEngine
from weald.imru._engine import Engine
from weald.imru._job import Continue, Done, Job
from weald.imru._sequential import SequentialEngine
from weald.imru._threads import ThreadsEngine

__all__ = [
    "Codec",
    "Continue",
    "DaskEngine",
    "Done",
    "Engine",
    "Job",
    "RunError",
    "SequentialEngine",
    "ThreadsEngine",
]
