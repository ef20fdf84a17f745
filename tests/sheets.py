"""The readers of traits, with flat keywords as `weald.fit` takes them."""

from weald._api.fit import KEYWORDS
from weald._api.keywords import Keywords
from weald._traits import reading
from weald._traits.options import TextOptions, TraitCoding


def read_trait(path, name, samples, **options):
    given = Keywords("fit", options, KEYWORDS)
    return reading.read_trait(path, name, samples, given.record(TraitCoding), given.record(TextOptions))


def read_covariates(path, names, samples, covar_categorical=(), **options):
    text = Keywords("fit", options, KEYWORDS).record(TextOptions)
    return reading.read_covariates(path, names or (), covar_categorical, samples, text)


def read_labels(path, name, samples, **options):
    return reading.read_labels(path, name, samples, TextOptions(**options))
