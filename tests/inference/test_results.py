"""Results as labelled frames."""

import pickle

import numpy as np
import pytest

import diffbayes as db
from tests.helpers import enumerate_joint, grid, marginal, random_network, two_layers


@pytest.mark.parametrize("net", [random_network(4), grid(2)], ids=["names", "tuples"])
def test_frames_have_each_number_under_its_labels(net):
    engine, joint = db.Engine(net), enumerate_joint(net)
    a, b = net.variables[-1], net.variables[0]
    single = engine.query(targets=[a, b]).to_frame()["probability"].to_dict()
    assert list(single) == [(v, state) for v in (a, b) for state in net.states[v]]
    assert list(single.values()) == pytest.approx([*marginal(net, joint, a), *marginal(net, joint, b)])
    both = pickle.loads(pickle.dumps(engine.joint([a, b]))).to_frame()
    assert both.index.names == [a, b]
    for (x, y), probability in both["probability"].items():
        assert probability == pytest.approx(enumerate_joint(net, {a: x, b: y}).sum())
    best = engine.mpe()
    assert best.to_frame()["state"].to_dict() == best.assignment


def test_a_joint_is_an_array_and_what_comes_of_it_is_plain():
    engine = db.Engine(db.examples.asia())
    joint = engine.joint(["lung", "smoke"])
    assert joint.states == {"lung": ("yes", "no"), "smoke": ("yes", "no")}
    assert isinstance(joint, np.ndarray)
    assert type(joint.sum(axis=0)) is type(joint * 2) is np.ndarray
    assert isinstance(joint.sum(), float)
    with pytest.raises(ValueError, match="no labels"):
        joint.T.to_frame()
    assert engine.joint([]).to_frame()["probability"].tolist() == [1]
    assert engine.query(targets=[]).to_frame().empty


def test_gradients_name_their_entries():
    frame = db.Engine(db.examples.asia()).gradients({"lung": "yes"}).to_frame()
    found = frame.set_index(["kind", "variable", "state", "given"])["derivative"].to_dict()
    assert found["parameter", "lung", "yes", "smoke=no"] == pytest.approx(0.5 / 0.055)
    assert found["parameter", "smoke", "yes", ""] == pytest.approx(0.1 / 0.055)
    assert found["parameter", "either", "yes", "lung=yes, tub=no"] == pytest.approx(1 - 0.0104)
    assert found["indicator", "lung", "no", ""] == pytest.approx(0.945 / 0.055)


def test_gradients_of_noisy_nodes_and_markov_networks():
    gradients = db.Engine(two_layers(1, 1, 1)).gradients({"f0": 1})
    own = gradients.to_frame().query("kind == 'parameter' and variable == 'f0' and state == 1")
    assert own["given"].tolist() == ["leak", "d0=0 alone", "d0=1 alone"]
    assert own["derivative"].tolist() == [
        gradients.noisy["f0"].leak[1],
        *gradients.noisy["f0"].causes["d0"].table[1],
    ]
    markov = db.MarkovNet({"a": (0, 1)}, [(("a",), [1.0, 3.0]), ((), 2.0)])
    assert db.Engine(markov).gradients().to_frame()["derivative"].tolist() == pytest.approx(
        [0.25, 0.75, 0.25, 0.25, 0.5]
    )
