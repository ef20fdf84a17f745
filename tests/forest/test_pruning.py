"""A model's trees have no leaf of fewer than three samples, and predict as well as those that were grown."""

import numpy as np
import pyarrow as pa
import pytest
from relatives import family_codes, held, sheet

import weald
from weald._forest.grow.bags import bags, tree_keys
from weald._forest.grow.driver import grow
from weald._forest.pruning import pruned
from weald._forest.spec import Columns, Features, ForestSpec, PackedCalls, Placement, Settings, Target
from weald._forest.trees import LEAF, Forest
from weald.imru import ThreadsEngine


def nested(forest):
    """Each tree as (feature, cut or set of codes, first child, second child), or a leaf's value."""
    for number in range(len(forest)):
        tree = forest.part(number, number + 1)
        splits, sets = np.cumsum(tree.feature != LEAF), np.cumsum(tree.cut < 0) - 1

        def node(at, tree=tree, splits=splits, sets=sets):
            if tree.feature[at] == LEAF:
                return tree.value[at]
            rule = (
                tree.cut[at] if tree.cut[at] >= 0 else np.unpackbits(tree.sets[sets[at]], bitorder="little")
            )
            return tree.feature[at], rule, node(2 * splits[at] - 1), node(2 * splits[at])

        yield node(0)


def goes(rule, codes):
    return rule[codes] > 0 if np.ndim(rule) else codes > rule


def leaves(node, codes, rows):
    if not isinstance(node, tuple):
        return [(node, rows)]
    second = goes(node[1], codes[node[0], rows])
    return leaves(node[2], codes, rows[~second]) + leaves(node[3], codes, rows[second])


def plainly_pruned(node, codes, rows, movable):
    """The samples of each leaf."""
    if not isinstance(node, tuple):
        return [rows]
    feature, rule, *children = node
    own = codes[feature, rows].astype(int)
    second = goes(rule, own)
    if min(second.sum(), (~second).sum()) < 3:
        is_first = 2 * (~second).sum() < len(rows)
        if len(rows) >= 6:
            second = own > np.sort(own)[2] if is_first else own >= np.sort(own)[-3]
        small = (second != is_first).sum()
        if feature not in movable or not 3 <= small <= min(6, len(rows) - 3):
            return plainly_pruned(children[int(is_first)], codes, rows, movable)
    sides = zip(children, (rows[~second], rows[second]), strict=True)
    return [leaf for child, side in sides for leaf in plainly_pruned(child, codes, side, movable)]


@pytest.mark.parametrize("seed", range(4))
def test_pruning_agrees_with_its_plain_twin(seed):
    rng, classes = np.random.default_rng(seed), 3 * (seed % 2)
    codes = np.vstack(
        [rng.binomial(2, 0.2, (6, 90)), rng.integers(0, [[9], [40], [256], [6]], (4, 90))]
    ).astype("u1")
    features = Features(PackedCalls.of(codes[:6]), Columns(codes[6:], np.arange(4) == 3))
    y = rng.integers(0, 3, 90) if classes else rng.normal(size=90)
    spec = ForestSpec(Target(y, classes), Settings(trees=8, mtry=4, seed=seed))
    with ThreadsEngine(1) as one, ThreadsEngine(3) as three:
        grown = Forest.join([batch.forest for _, batch in grow(features, [spec], Placement(one))])
        kept, again = (pruned(features, spec, grown, Placement(engine), 3) for engine in (one, three))
    assert kept.digest() == again.digest() == Forest.from_stored(kept.arrays(), 10, classes).digest()
    weights = bags(spec.target, tree_keys(spec, 0, 8)) + 1
    for before, after, own in zip(nested(grown), nested(kept), weights, strict=True):
        found, expected = (
            leaves(after, codes, np.arange(90)),
            plainly_pruned(before, codes, np.arange(90), (6, 7, 8)),
        )
        assert [rows.tolist() for _, rows in found] == [rows.tolist() for rows in expected]
        for value, rows in found if classes else ():
            votes = np.bincount(y[rows], own[rows], 3)
            assert votes[int(value)] == votes.max()


@pytest.mark.parametrize("options", [{}, {"partition_by": "samples", "partitions": 2}, {"min_node_size": 1}])
def test_no_leaf_of_a_saved_model_has_few_samples_or_one_samples_trait(options, tmp_path):
    codes, y = family_codes(120, 300, size=6), np.random.default_rng(1).normal(size=120)
    genotypes = held(codes)
    options = {"pheno": sheet(genotypes, y=y), "trees": 10, "importance": "impurity", **options}
    weald.fit(genotypes, **options).model.save(tmp_path / "m")
    model = weald.load_model(tmp_path / "m")._data
    members = model.ensemble.members if model.ensemble else ()
    for forest in [*model.forests, *(own for member in members for own in member.forests)]:
        found = [leaf for tree in nested(forest) for leaf in leaves(tree, codes, np.arange(120))]
        assert min(len(rows) for _, rows in found) >= 3
        assert not np.isin([value for value, _ in found], np.sort(y)[1:-1]).any()
    (as_grown,) = weald.fit(
        genotypes, **options | {"min_leaf_size": 1, "model": "forest" if model.ensemble else None}
    ).model._data.forests
    assert np.isin(as_grown.value, y).any()


def test_a_pruned_forest_of_a_table_is_as_accurate():
    x = np.random.default_rng(1).random((4, 900))
    y = 10 * np.sin(3 * x[0] * x[1]) + 5 * x[2] + np.random.default_rng(2).normal(size=900)
    table = pa.table([*x, y], names=[*"abcd", "y"])
    models = (weald.fit(table[:400], label="y", trees=60, min_leaf_size=size).model for size in (1, 3))
    grown, kept = (
        np.mean((own.predict(table[400:])["predicted"].to_numpy() - y[400:]) ** 2) for own in models
    )
    assert kept < grown
