"""Old names of modules. Users keep estimators with pickle, whose files name their release's modules."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    "weald._study.estimators": "weald._api.estimators",
    "weald._study.model": "weald._models.data",
    "weald._study.table_bins": "weald._tables.bins",
}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(_MOVED[self.__name__]), name)


sys.modules.update({name: _Moved(name) for name in _MOVED})
