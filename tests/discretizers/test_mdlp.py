import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from diffbayes.discretizers import MDLPDiscretizer


def cuts_of(x, y, sample_weight=None, **options):
    return MDLPDiscretizer(**options).fit(np.reshape(x, (-1, 1)), y, sample_weight).cuts_[0].tolist()


def entropy(labels):
    return -sum(n / len(labels) * math.log2(n / len(labels)) for n in Counter(labels).values())


def textbook_cuts(x, y):
    """The paper's recursion, in bits and exact integers."""
    values = np.unique(x)
    if len(x) < 3 or len(values) < 2:
        return []
    cuts = (values[1:] + values[:-1]) / 2
    costs = [sum(side.mean() * entropy(y[side]) for side in (x < cut, x > cut)) for cut in cuts]
    best = int(np.argmax(np.array(costs) < min(costs) + 1e-10))
    left, right = x < cuts[best], x > cuts[best]
    whole, *parts = (len(set(labels)) * entropy(labels) for labels in (y, y[left], y[right]))
    price = math.log2(len(x) - 1) + math.log2(3 ** len(set(y)) - 2) - whole + sum(parts)
    if entropy(y) - costs[best] <= price / len(x):
        return []
    return [*textbook_cuts(x[left], y[left]), cuts[best], *textbook_cuts(x[right], y[right])]


def steps(seed, rows=150):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 30, rows).astype(float)
    return x, ((x + rng.normal(size=rows)) // rng.integers(3, 12)).astype(int) % rng.integers(2, 6)


def test_iris_gets_the_known_cuts():
    found = MDLPDiscretizer().fit(*load_iris(return_X_y=True)).cuts_
    np.testing.assert_allclose(found, [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]])


@given(st.integers(0, 10_000), st.integers(2, 150))
def test_cuts_are_those_of_the_textbook_recursion(seed, rows):
    x, y = steps(seed, rows)
    assert cuts_of(x, y) == textbook_cuts(x, y)


@given(st.integers(0, 10_000))
def test_class_numbering_does_not_matter(seed):
    x, y = steps(seed)
    assert cuts_of(x, np.random.default_rng(seed).permutation(6)[y]) == cuts_of(x, y)


def test_a_thousand_labels_do_not_overflow_the_penalty():
    y = np.repeat(np.arange(1000), 20)
    assert cuts_of(y, y) == (np.arange(999) + 0.5).tolist()


def test_a_cap_keeps_the_most_informative_cuts():
    x = np.arange(440.0)
    y = np.searchsorted([20, 220, 320], x, side="right")
    assert cuts_of(x, y) == [19.5, 219.5, 319.5]
    assert cuts_of(x, y, max_cuts=1) == [219.5]
    assert cuts_of(x, y, max_cuts=2) == cuts_of(x, y, max_cuts=2 / 440) == [219.5, 319.5]


@pytest.mark.parametrize(
    ("limit", "count"), [({"max_depth": 2}, 3), ({"min_length": 100}, 3), ({"min_length": 101}, 1)]
)
def test_depth_and_length_stop_the_splitting(limit, count):
    x = np.arange(200)
    assert len(cuts_of(x, x // 25)) == 7
    assert len(cuts_of(x, x // 25, **limit)) == count


def test_weights_that_add_up_to_one_are_shares():
    x, y = np.arange(60.0), np.arange(60) // 20
    assert cuts_of(x, y, np.full(len(x), 1 / len(x))) == cuts_of(x, y) != []
