"""Files that are in a run's way are moved into `NAME.earlier`, where nothing is ever replaced or removed."""

import filecmp
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from weald._errors import a_few
from weald._files import StrPath, staged
from weald._log import log


def earlier_folder(out: StrPath) -> Path:
    return Path(f"{os.fspath(out)}.earlier")


def new_folder(out: StrPath, label: str = "") -> Path:
    """Make the next of the numbered folders, such as `study.earlier/2-fit-height`."""
    parent = earlier_folder(out)
    parent.mkdir(exist_ok=True)
    numbers = [int(found[0]) for name in os.listdir(parent) if (found := re.match("[0-9]+", name))]
    words = re.findall(r"[A-Za-z0-9]+", label)
    folder = parent / "-".join([str(max(numbers, default=0) + 1), *words])[:60]
    folder.mkdir()
    return folder


def move_aside(out: StrPath, names: Sequence[str], folder: Path, whose: str = "") -> str:
    """Move files or folders that lie beside `out` into `folder`. Say so, and give that sentence."""
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        Path(os.path.dirname(out), name).rename(folder / name)
    sentence = f"Moved {a_few(names, 8)}{whose and f', from {whose},'} to {folder}{os.sep}."
    log.warning("%s", sentence)
    return sentence


@contextmanager
def staged_beside(out: StrPath) -> Iterator[Callable[[str], Path]]:
    """As `staged`, in the folder of `out`. A file that is there with other content is moved aside."""
    with staged(Path(out).parent, partial(_keep_what_differs, out)) as place:
        yield place


def _keep_what_differs(out: StrPath, stage: Path, names: Sequence[str]) -> None:
    there = {name: path for name in names if (path := Path(out).parent / name).is_file()}
    if differing := [name for name, path in there.items() if not filecmp.cmp(path, stage / name, False)]:
        move_aside(out, differing, new_folder(out))
