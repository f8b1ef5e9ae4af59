from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from diffbayes.classifiers import KDB, TAN
from diffbayes.classifiers.training.structure import MAX_TABLE_ENTRIES, k_tree


def related(seed, rows=200, features=6):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (rows, features + 1))
    for at in range(1, features + 1):
        X[:, at] = np.where(rng.random(rows) < rng.random(), X[:, rng.integers(at)], X[:, at])
    return X[:, 1:], X[:, 0]


def conditional_information(X, y, i, j):
    return sum(np.mean(y == c) * mutual_info_score(X[y == c, i], X[y == c, j]) for c in set(y))


def parents_of(model):
    return [
        [int(name[1:]) for name in model.network_.parents[f"x{at}"][1:]] for at in range(model.n_features_in_)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_tan_is_kruskals_tree_rooted_at_the_most_telling_feature(seed):
    X, y = related(seed)
    X[:, 4] = 0  # all its edges tie
    parents, component, expected = parents_of(TAN(categorical_features="all").fit(X, y)), np.arange(6), set()
    for i, j in sorted(
        combinations(range(6), 2), key=lambda pair: -round(conditional_information(X, y, *pair), 9)
    ):
        if component[i] != component[j]:
            component[component == component[j]] = component[i]
            expected.add(frozenset((i, j)))
    assert {frozenset((at, *each)) for at, each in enumerate(parents) if each} == expected
    assert parents.index([]) == np.argmax([mutual_info_score(column, y) for column in X.T])


@pytest.mark.parametrize("seed", range(5))
def test_kdb_takes_the_best_earlier_features_above_theta(seed):
    X, y = related(seed)
    parents = parents_of(KDB(2, 0.04, categorical_features="all").fit(X, y))
    order = sorted(range(6), key=lambda at: -mutual_info_score(X[:, at], y))
    for rank, at in enumerate(order):
        nats = {other: conditional_information(X, y, at, other) for other in order[:rank]}
        assert parents[at] == [
            other for other in sorted(nats, key=nats.get, reverse=True)[:2] if nats[other] > 0.04
        ]


def test_no_table_outgrows_the_limit():
    X = np.random.default_rng(0).integers(0, 30, (500, 6))
    net = KDB(k=5, categorical_features="all").fit(X, X[:, 0] % 2).network_
    assert 30**4 < max(table.size for table in net.tables.values()) <= MAX_TABLE_ENTRIES


@given(st.integers(0, 10_000), st.integers(1, 3))
def test_a_k_trees_parents_are_within_the_family_of_the_last_of_them(seed, k):
    rng = np.random.default_rng(seed)
    structure = k_tree(rng.permutation(9), rng.normal(0.5, size=(9, 9)), k)
    for parents in filter(None, structure.values()):
        last = max(parents, key=list(structure).index)
        assert len(parents) <= k
        assert set(parents) <= {last, *structure[last]}
