"""A checkpoint follows every few seconds of growing, however long the whole takes."""

from dataclasses import replace

import numpy as np
import pytest
from cohorts import random_codes

import weald
from weald._forest.grow import sizing
from weald._forest.grow.sizing import ROUND_SECONDS, Pace, Sizes
from weald._forest.spec import Features, ForestSpec, Settings, Target
from weald._ranking import by_samples
from weald._runtime import checkpoint


def test_rounds_follow_the_time_that_they_take_but_keep_a_useful_size():
    features = Features(weald.Genotypes.from_codes(random_codes(5, 10)))
    spec = ForestSpec(Target(np.arange(10_000) % 2, 2), Settings(1000, 45_000))
    sizes = Sizes("trees", 2, trees=600, jobs=1, resident=1, streamed=0, same_assignment=True)
    pace, seen = Pace(features, spec, sizes, 2), []
    for trees, seconds in ((100, 2), (3, 0.5), (50, 0.01), (200, 0.01), (600, 1000)):
        seen.append(pace.trees)
        pace.took(trees, seconds * ROUND_SECONDS)
    assert [*seen, pace.trees] == [100, 50, 50, 200, 600, 24]
    assert Pace(features, spec, replace(sizes, partitions=20), 2).trees == 24


def test_batches_stay_large_when_each_must_read_the_calls_again():
    features = Features(weald.Genotypes.from_codes(random_codes(5, 10)))
    spec = ForestSpec(Target(np.arange(10_000) % 2, 2), Settings(1000, 100_000))
    sizes = Sizes("variants", 2, trees=600, jobs=1, resident=1, streamed=1, same_assignment=True)
    pace = Pace(features, spec, sizes, 2)
    assert pace.trees == 300
    pace.took(300, 10 * ROUND_SECONDS)
    assert pace.trees == 300
    assert Pace(features, spec, replace(sizes, trees=40), 2).trees == 40  # all that the memory holds


@pytest.mark.parametrize(
    "options",
    [{"partition_by": "trees"}, {"partition_by": "variants"}, {"partition_by": "samples", "partitions": 2}],
)
def test_a_slow_run_saves_after_each_short_round_and_resumes_to_the_same_forest(
    fit, tmp_path, monkeypatch, options
):
    options = {"trees": 40, "threads": 1, "importance": "impurity", **options}
    expected, save = fit("height", **options), checkpoint.Checkpoint.save
    for module in (sizing, by_samples):
        monkeypatch.setattr(module, "ROUND_SECONDS", 1e-9)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)

    def save_and_stop(self):
        save(self)
        if self.parts == 3:
            monkeypatch.setattr(checkpoint.Checkpoint, "save", save)
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit("height", out=tmp_path / "run", **options)
    assert len(list((tmp_path / "run.checkpoint").iterdir())) == 3
    resumed = fit("height", out=tmp_path / "run", resume=True, **options)
    assert (resumed.summary["forest_digest"], resumed.oob) == (
        expected.summary["forest_digest"],
        expected.oob,
    )
