"""The engine for finding a job's faults: one thread, and every message through its codec."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from weald.imru._engine import Engine, Round
from weald.imru._job import Continue, Job
from weald.imru._tree import Tree


class SequentialEngine(Engine):
    """Runs one mapper after another, and copies each one's input and output as a cluster would."""

    @property
    def workers(self) -> int:
        return 1

    @contextmanager
    def _rounds(self, job: Job) -> Iterator[Round]:
        mappers: dict[int, Any] = {}

        def copied(output: Any) -> Any:
            return job.output_codec.decode(job.output_codec.encode(output))

        def run_round(step: Continue) -> Any:
            message = job.input_codec.encode(step.input)
            tree = Tree(len(job.partitions), job.reduce)
            for index, partition in enumerate(job.partitions):
                if index not in mappers:
                    mappers[index] = job.load(partition)
                tree.add((index, index + 1), copied(mappers[index](job.input_codec.decode(message))))
            return copied(tree.root()) if len(mappers) > 1 else tree.root()

        try:
            yield run_round
        finally:
            mappers.clear()
