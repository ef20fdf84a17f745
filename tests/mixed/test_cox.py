"""A time to an event, beside Cox's partial likelihood with Efron's ties, written out."""

import numpy as np
import pytest
from cohorts import random_codes
from relatives import held, sheet
from scipy.optimize import minimize

import weald

COUNT = 1200
CODES = random_codes(300, COUNT)
CODES[7] = np.random.default_rng(7).binomial(2, 0.3, COUNT)
GENOTYPES = held(CODES)


def partial_likelihood(columns, times, events):
    def deviance(effects):
        total, risks = -columns[events].sum(axis=0) @ effects, np.exp(columns @ effects)
        for time in np.unique(times[events]):
            tied = risks[events & (times == time)]
            total += np.log(risks[times >= time].sum() - np.arange(len(tied)) / len(tied) * tied.sum()).sum()
        return total

    return minimize(deviance, np.zeros(columns.shape[1])).x


@pytest.mark.parametrize(
    ("effect", "end", "steps"), [(0.3, 2, 6), (-0.6, 1, 40), (1.4, 0.05, 20), (2, 1, 40)]
)
def test_beta_is_the_log_hazard_ratio_in_assoc_and_fit(effect, end, steps):
    rng = np.random.default_rng(1)
    age = rng.normal(size=COUNT)
    time = rng.exponential(np.exp(-1.0 * effect * CODES[7] - 0.5 * age))
    events, times = time < end, np.ceil(steps * np.minimum(time / end, 1))
    expected = partial_likelihood(np.column_stack([CODES[7], age]), times, events)[0]
    given = {"pheno": sheet(GENOTYPES, y=1 * events, t=times, age=age), "pheno_name": "y", "time": "t"}
    given |= {"covar_name": "age", "kinship": "none"}
    tables = (
        weald.assoc(GENOTYPES, **given).assoc,
        weald.fit(GENOTYPES, trees=20, model="forest", **given).importance,
    )
    for table in tables:
        assert table["beta"][table["variant"].to_pylist().index("v7")].as_py() == pytest.approx(
            expected, rel=0.05
        )
