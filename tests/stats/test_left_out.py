"""Out-of-bag figures owe nothing to a covariate model that saw the sample."""

import numpy as np
import pyarrow as pa
import pytest

from weald._stats.adjustment import Adjustment, _logistic, _probabilities
from weald._stats.left_out import left_out_baseline

FAMILIES = {
    "none": None,
    "trios": np.arange(90) % 30,
    "uneven": np.random.default_rng(0).permutation(np.repeat(np.arange(24), [1, 1, 2, 3, 6, 9, 4, 4] * 3)),
}


@pytest.mark.parametrize("kind", FAMILIES)
@pytest.mark.parametrize(("classes", "tolerance"), [(0, 1e-4), (2, 0.03), (3, 0.03)])
def test_it_equals_a_refit_without_each_family(classes, tolerance, kind):
    rng, families = np.random.default_rng(3), FAMILIES[kind]
    age, site = rng.normal(size=90), rng.choice(list("abc"), 90)
    values = 170 + age + 2 * rng.normal(size=90)
    if classes:
        values = values.argsort().argsort() * classes // 90
    covariates = pa.table({"age": age, "site": site})
    adjustment = Adjustment.fit(values, classes, covariates, None)
    design = adjustment.design(covariates, None)
    refitted = []
    for row in range(90):
        out = row if families is None else families == families[row]
        rest = np.delete(design, out, axis=0), np.delete(values, out)
        if classes:
            refitted.append(_probabilities(design[[row]], _logistic(*rest, classes))[0])
        else:
            refitted.append(design[[row]] @ np.linalg.lstsq(*rest)[0])
    baseline = adjustment.baseline(design)
    error = np.abs(left_out_baseline(design, values, baseline, families) - refitted)
    assert error.max() < tolerance and error.mean() < np.abs(baseline - refitted).mean() / 10


@pytest.mark.parametrize(("trait", "figure", "most"), [("noise", "oob_r2", 0), ("coin", "oob_auc", 0.6)])
def test_a_meaningless_category_of_many_levels_predicts_nothing(fit, small, trait, figure, most):
    rng, samples = np.random.default_rng(1), small.columns["sample"]
    plates = [f"P{number}" for number in rng.integers(0, 70, len(samples))]
    assert min(map(plates.count, plates)) == 1
    noise = rng.normal(size=len(samples))
    pheno = {"sample": samples, "plate": plates, "noise": noise, "coin": (noise > 0).astype(int)}
    result = fit(trait, pheno=pheno, covar_name="plate", importance="impurity")
    assert result.summary[figure] < most and result.summary["oob_error"] < 3


@pytest.mark.parametrize(("trait", "figure", "most"), [("shared", "oob_r2", 0), ("coin", "oob_auc", 0.6)])
def test_relatives_in_one_pen_do_not_predict_each_other(fit, small, trait, figure, most):
    rng, family = np.random.default_rng(1), np.arange(len(small.columns["sample"])) // 6
    shared = rng.normal(size=40)[family] + 0.5 * rng.normal(size=len(family))
    pheno = {"sample": small.columns["sample"], "family": family, "pen": [f"P{f}" for f in family]}
    pheno |= {"shared": shared, "coin": (shared > 0).astype(int)}
    options = {"pheno": pheno, "covar_name": "pen", "importance": "impurity"}
    assert fit(trait, **options).summary[figure] > most + 0.15
    assert fit(trait, **options, families="family").summary[figure] < most
