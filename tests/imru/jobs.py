"""Small jobs for the engines' tests. Workers import this module."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from weald import InputError
from weald.imru import Continue, Done, Job


class Script:
    """Sends `inputs` in turn, and hands out each round's output."""

    def __init__(self, inputs):
        self.inputs = list(inputs)

    def start(self):
        return Continue(self.inputs.pop(0))

    def update(self, reduced):
        return Continue(self.inputs.pop(0), reduced) if self.inputs else Done(reduced)


def scripted(load, partitions, inputs=(None,), reduce=lambda left, right: left + right, **more):
    return Job(name="script", partitions=partitions, load=load, reduce=reduce, update=Script(inputs), **more)


def bracket(left, right):
    return f"({left} {right})"


def bracketed(items):
    """The plain twin of the reduce tree."""
    level = [str(item) for item in items]
    while len(level) > 1:
        level = [
            bracket(*level[at : at + 2]) if at + 1 < len(level) else level[at]
            for at in range(0, len(level), 2)
        ]
    return level[0]


class Walker:
    """Its output shows a round that it missed or saw twice."""

    def __init__(self, partition):
        self.partition = partition

    def __call__(self, message):
        if message["restart"]:
            self.place = np.random.default_rng(self.partition).normal(size=4)
        self.place = np.sin(self.place * 3 + message["push"])
        return self.place


class Walk:
    def __init__(self, rounds, period):
        self.rounds, self.period, self.done = rounds, period, 0

    def start(self):
        return Continue({"restart": True, "push": np.ones(4)})

    def update(self, reduced):
        self.done += 1
        if self.done == self.rounds:
            return Done(reduced.tolist())
        restart = self.done % self.period == 0
        return Continue({"restart": restart, "push": reduced}, reduced.tolist(), remembers=not restart)


def lopsided(left, right):
    return np.cos(left) - right / 3


def walk(partitions=7, rounds=9, period=4):
    """A job whose results depend on the mappers' memory, and on the reduce's order and shape."""
    return Job(
        name="walk", partitions=range(partitions), load=Walker, reduce=lopsided, update=Walk(rounds, period)
    )


class Witness:
    """Reports its partition, its process, and how many rounds it has seen."""

    def __init__(self, partition):
        self.partition, self.calls = partition, 0

    def __call__(self, message):
        self.calls += 1
        return [(self.partition, os.getpid(), self.calls)]


class Lodger:
    """Keeps a file at `path` for as long as it exists."""

    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def __call__(self, message):
        return 1

    def __del__(self):
        self.path.unlink()


def _act(partition, message):
    if message == ("bad input", partition):
        raise InputError("cohort.vcf, line 3: no calls.")
    if message == ("bug", partition):
        return {}["nothing"]
    if message == ("full disk", partition):
        Path("/dev/full").write_text("x")
    if message == ("odd output", partition):
        return {1, 2}
    return 1


def actor(partition):
    return partial(_act, partition)
