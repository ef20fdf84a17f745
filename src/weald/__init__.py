"""Random forests over whole genomes.

The public interface is what `__all__` lists here, in `weald.records` and in `weald.imru`.
Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import Any

from weald import _moved  # noqa: F401
from weald._errors import InputError
from weald._version import __version__

_HOMES = {
    "ForestClassifier": "weald._api.estimators",
    "ForestRegressor": "weald._api.estimators",
    "ForestSurvival": "weald._api.estimators",
    "Frame": "weald._frames.frame",
    "GenomicClassifier": "weald._api.genomic_estimators",
    "GenomicRegressor": "weald._api.genomic_estimators",
    "Genotypes": "weald._genotypes.cohort",
    "assoc": "weald._api.assoc",
    "blup": "weald._api.blup",
    "crosses": "weald._api.crosses",
    "detect_schema": "weald._frames.schema",
    "fit": "weald._api.fit",
    "gather": "weald._api.gather",
    "import_genotypes": "weald._genotypes.store.importing",
    "kinship": "weald._api.kinship",
    "load_model": "weald._api.predict",
    "null": "weald._api.null",
    "pairs": "weald._api.pairs",
    "pca": "weald._api.pca",
    "rare": "weald._api.rare",
    "read_frame": "weald._frames.frame",
    "read_genotypes": "weald._genotypes.reading",
}
__all__ = ["InputError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'weald' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
