"""`weald` with small batches, a checkpoint after each, and a fault before one of the forest's rounds.

python -m imru.doomed_driver kill|fill ROUND DELAY fit ...
"""

import os
import resource
import signal
import sys
import threading
from dataclasses import replace

from imru.faults import Meddler

from weald._cli import main
from weald._cli.flags import studies
from weald._forest.grow import driver
from weald._runtime import checkpoint


def cramp(patch, **sizes):
    """Small batches, so that a small forest takes many rounds and is saved in many parts."""
    choose = driver.choose_sizes
    patch(driver, "choose_sizes", lambda *given: replace(choose(*given), trees=8, **sizes))
    patch(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    patch(checkpoint, "WORK_PER_SAVE", 0)


if __name__ == "__main__":
    fault, number, delay, *arguments = sys.argv[1:]
    at, killer = int(number), threading.Timer(float(delay), os.kill, [os.getpid(), signal.SIGKILL])
    strikes = {
        "kill": {at: killer.start, at + 7: killer.join},  # or the run could finish before a late timer
        "fill": {at: lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))},
    }[fault]
    cramp(setattr)
    open_engine = studies.open_engine
    studies.open_engine = lambda where: Meddler(open_engine(where), strikes, only="forest")
    sys.exit(main(arguments))
