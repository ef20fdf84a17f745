"""GBLUP shrinks every marker alike, which wastes a large gene. Here such genes get effects of their own."""

from statistics import NormalDist

import numpy as np

from weald._linalg.centring import centred_calls
from weald._prediction.blup import Factored
from weald._prediction.markers import Markers

_CANDIDATES, _MOST_GENES = 256, 20
_LEVEL = 0.05
_FEWEST_CARRIERS = 10
_DISTINCT = 0.05  # the share of its variance that a marker must keep beside the genes before it


def large_genes(model: Factored, markers: Markers, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places among the `markers`, and their centred calls [samples, genes]. `effects` are GBLUP's.

    They are chosen one by one, for as long as the next is significant across the genome. So few chance
    effects get in, and the unseen predictions stay nearly honest.
    """
    genotypes, moments = markers.variants.genotypes, markers.variants.moments
    is_common = moments.squares * len(genotypes) >= _FEWEST_CARRIERS
    order = np.argsort(-is_common.astype(float) * effects**2 / moments.squares, kind="stable")
    places = np.sort(order[: min(_CANDIDATES, int(is_common.sum()))])
    if not len(places):
        return places, np.empty((len(genotypes), 0))
    calls = centred_calls(genotypes, places, moments.means[places]).T.astype(float)
    scores, products = model.scores(calls)
    floors, chosen = _DISTINCT * products.diagonal() + 1e-6, list[int]()
    threshold = NormalDist().inv_cdf(_LEVEL / 2 / len(markers)) ** 2
    while len(chosen) < min(_MOST_GENES, len(calls) // 20):
        tests = np.where(products.diagonal() > floors, scores**2 / np.maximum(products.diagonal(), floors), 0)
        if tests[best := int(tests.argmax())] < threshold:
            break
        chosen.append(best)
        shares = products[best] / products[best, best]
        scores, products = scores - shares * scores[best], products - np.outer(shares, products[best])
    return places[chosen], calls[:, chosen]
