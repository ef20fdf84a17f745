import io
import pickle
import sys

import pytest

from weald._runtime import progress
from weald._runtime.progress import Steps


def test_steps_are_reported_once_done_and_not_from_another_process():
    seen = []
    steps = Steps(lambda *pair: seen.append(pair), 3)
    assert [(step, len(seen)) for step in steps.each("ab")] == [("a", 0), ("b", 1)]
    assert list(pickle.loads(pickle.dumps(steps)).each("c")) == ["c"]
    assert seen == [(1, 3), (2, 3)]


def test_a_log_gets_the_time_left(monkeypatch, caplog):
    clock = iter([0, 10, 20]).__next__
    with monkeypatch.context() as patch, caplog.at_level("INFO", "weald"):
        patch.setattr(progress, "time", type("Clock", (), {"monotonic": staticmethod(clock)}))
        report = progress.in_lines("Traits")
        report(1, 10), report(2, 10)
    assert caplog.messages == ["Traits: 20% done, about 80 s left"]


def test_work_within_work_shares_a_terminal_and_gives_it_back(monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with pytest.raises(KeyError), progress.progress("Outer"), progress.progress("Inner") as report:
        report(1, 4)
        progress._display().refresh()
        raise KeyError
    assert all(word in terminal.getvalue() for word in ("Outer", "Inner", "25%"))
    assert sys.stderr is terminal
