import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.errors import NetworkError
from tests.helpers import enumerate_joint, random_network

COIN, COPY = [0.5, 0.5], [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("parents", "tables", "states", "message"),
    [
        ({"a": ["b"], "b": ["a"]}, {"a": COPY, "b": COPY}, None, "cycle: .*'a'"),
        ({"a": ["a"]}, {"a": COPY}, None, "cycle"),
        ({"rain": [], "b": ["rian"]}, {"rain": COIN, "b": COPY}, None, "'rian'. Did you mean 'rain'"),
        ({"a": [], "b": ["a", "a"]}, {"a": COIN, "b": COPY}, None, "parents of 'b' have a duplicate"),
        ({"a": [], "b": "a"}, {"a": COIN, "b": COPY}, None, "must be a list"),
        ({"a": [], "b": [], "c": {"a", "b"}}, {}, None, "must be a list"),
        ({"a": []}, {}, None, "'a' has no table"),
        ({"a": []}, {"a": COIN, "z": COIN}, None, "unknown variable 'z'"),
        ({"a": [], "b": ["a"]}, {"a": COIN, "b": COIN}, None, r"'b' has shape \(2,\)"),
        ({"a": []}, {"a": COIN}, {"a": ["x", "y", "z"]}, r"need shape \(3,\)"),
        ({"a": []}, {"a": COIN}, {"a": ["x", "x"]}, "duplicate: 'x'"),
        ({"a": []}, {"a": []}, None, "no states"),
        ({"a": []}, {"a": [1.5, -0.5]}, None, "negative entry"),
        ({"a": []}, {"a": [np.nan, 1]}, None, "non-finite"),
        ({"a": []}, {"a": [np.inf, 1]}, None, "non-finite"),
        ({"a": []}, {"a": ["x", "y"]}, None, "no parameter"),
        ({"a": [], "b": ["a"]}, {"a": COIN, "b": [[1, 0.3], [0, 0.6]]}, None, "'b' given a=1 sum to 0.9"),
    ],
)
def test_faults_are_refused_by_name(parents, tables, states, message):
    with pytest.raises(NetworkError, match=message):
        db.BayesNet(parents, tables, states)


def test_rounded_columns_are_renormalised():
    assert db.BayesNet({"a": []}, {"a": [0.333] * 3}).tables["a"] == pytest.approx([1 / 3] * 3, abs=1e-16)


def test_nothing_can_change_a_network():
    table = np.array(COIN)
    net = db.BayesNet({"a": []}, {"a": table})
    table[0] = 9
    assert net.tables["a"][0] == 0.5
    with pytest.raises(ValueError, match="WRITEABLE"):
        net.tables["a"].setflags(write=True)
    with pytest.raises(TypeError):
        net.parents["a"] = ("a",)
    with pytest.raises(AttributeError, match="immutable"):
        net.variables = ()


@given(st.integers(0, 10_000))
def test_copies_keep_every_bit(seed):
    net = random_network(seed, most_states=9, variables=4)
    assert pickle.loads(pickle.dumps(net)) == net == copy.deepcopy(net)
    assert net != random_network(seed + 1, most_states=9, variables=4)


@pytest.mark.parametrize("make", db.examples.EXAMPLES.values())
def test_examples_are_distributions(make):
    assert enumerate_joint(make()).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("factor", "message"),
    [
        ((["z"], [1, 1]), "unknown variable 'z'"),
        ((["a"], [1, 1, 1]), "shape"),
        ((["a"], [1, -1]), "negative"),
    ],
)
def test_markov_faults_are_refused(factor, message):
    with pytest.raises(NetworkError, match=message):
        db.MarkovNet({"a": [0, 1]}, [factor])
