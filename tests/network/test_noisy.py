import itertools
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.errors import NetworkError
from tests.helpers import expanded, random_noisy_network, two_layers

STATES = {"pump": ["ok", "failed"], "seal": ["torn", "worn", "ok"], "drip": ["no", "yes"]}


def pump(table, **states):
    tables = {"pump": [0.9, 0.1], "seal": [0.1, 0.2, 0.7], "drip": table}
    return db.BayesNet({"pump": [], "seal": [], "drip": ["pump", "seal"]}, tables, STATES | states)


@pytest.mark.parametrize("seed", range(10))
def test_a_table_is_the_distribution_of_the_highest_level(seed):
    net = random_noisy_network(seed, 5)
    for v, node in net.noisy.items():
        expected, causes = np.zeros(node.shape), node.causes.values()
        for parents in np.ndindex(node.shape[1:]):
            columns = [node.leak, *(cause.table[:, at] for cause, at in zip(causes, parents, strict=True))]
            for levels in itertools.product(range(len(node.states)), repeat=len(columns)):
                highest = max(levels, key=node.rising.index)
                expected[highest, *parents] += math.prod(map(np.take, columns, levels))
        assert_allclose(net.tables[v], expected, atol=1e-15)
    assert pickle.loads(pickle.dumps(net)) == net.replace() == net != expanded(net)


def test_the_ways_to_give_a_node_agree():
    off, strengths = {"seal": "ok"}, {"pump": 0.75, "seal": {"torn": 0.5, "worn": 0.25}}
    net = pump(db.noisy_or(strengths, leak=0.125, off=off))
    assert_allclose(net.tables["drip"][0], 0.875 * np.outer([1, 0.25], [0.5, 0.75, 1]))
    causes = {"pump": {"yes": 0.75}, "seal": {"torn": [0.5, 0.5], "worn": {"yes": 0.25}}}
    assert pump(db.noisy_max(causes, {"yes": 0.125}, off=off)) == net
    turned = pump(db.noisy_or(strengths, 0.125, off=off | {"drip": "no"}), drip=["yes", "no"])
    assert_allclose(turned.tables["drip"][::-1], net.tables["drip"])


def test_small_entries_keep_their_digits():
    assert_allclose(pump(db.noisy_or({"pump": 1e-30, "seal": 0}, 1e-30)).tables["drip"][1, 1], 2e-30)


def test_a_table_that_does_not_fit_is_refused_only_when_read():
    net = two_layers(200, 1, 200)
    assert "f0" in net.tables
    assert "1,202 table entries" in repr(net)
    with pytest.raises(db.TooLargeError, match="'f0' has 200 parents"):
        net.tables["f0"]


@pytest.mark.parametrize(
    ("table", "states", "reason"),
    [
        (db.noisy_or({"pump": 0.5}), {}, "lacks its parent 'seal'"),
        (db.noisy_or({"pump": 0.5, "seel": 0.5}), {}, "unknown parent 'seel'. Did you mean 'seal'"),
        (db.noisy_or({"pump": 1.5, "seal": 0.5}), {}, "'pump' on 'drip' must be a probability, not 1.5"),
        (db.noisy_or({"pump": 0.5, "seal": 0.5}, math.nan), {}, "leak of 'drip' must be a probability"),
        (db.noisy_or({"pump": 0.5, "seal": {"torn": 0.5, "worn": 0.2}}), {}, "not given for 'ok'"),
        (db.noisy_or({"pump": {"ok": 0.5, "failed": 1}, "seal": 0}), {}, "none in its off state, 'ok'"),
        (db.noisy_or({"pump": 0, "seal": 0}, off={"seal": "fine"}), {}, "unknown state 'fine' of 'seal'"),
        (db.noisy_or({"pump": 0, "seal": 0}, off={"hose": "ok"}), {}, "unknown variable 'hose'"),
        (db.noisy_or({"pump": 0, "seal": 0}), {"drip": [0, 1, 2]}, "needs 2 states"),
        (db.noisy_max({"pump": {}, "seal": {}}, off={"drip": 1}), {"drip": [0, 1, 2]}, "first or its last"),
        (db.noisy_max({"pump": [0.5, 0.2], "seal": {}}), {}, "'pump' on 'drip' sums to 0.7"),
        (db.noisy_max({"pump": {"yes": 1.5}, "seal": {}}), {}, "sums to 1.5"),
        (db.noisy_max({"pump": 0.5, "seal": {}}), {}, "must be 2 probabilities"),
    ],
)
def test_a_wrong_node_is_refused_by_name(table, states, reason):
    with pytest.raises(NetworkError, match=reason) as caught:
        pump(table, **states)
    assert caught.value.variable == "drip"


def test_a_node_follows_changes_to_its_family():
    node = pump(db.noisy_or({"pump": 0.75, "seal": 0.5}, 0.5)).noisy["drip"]
    node = node.renamed({"pump": "motor"}, {"drip": {"yes": "some"}})
    states = {"drip": ["no", "some", "much"], "motor": ["failed", "new", "ok"], "hose": [0, 1]}
    changed = node.adjusted(["hose", "motor"], states)
    assert changed.levels == ("no", "some", "much")
    assert_allclose(changed.expanded()[:, 1], [[0.125, 0.5, 0.5], [0.875, 0.5, 0.5], [0, 0, 0]])
    with pytest.raises(NetworkError, match="needs 'ok', the off state of 'motor'"):
        node.adjusted(["motor"], states | {"motor": ["failed"]})


@pytest.mark.parametrize("pair", [("no", "yes"), (False, True), ("Absent", "Present"), ("FALSE", "TRUE")])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("is_added_later", [False, True])
def test_the_off_state_is_found_in_either_order(pair, step, is_added_later):
    off, on = pair
    b = db.NetworkBuilder()
    b.add("fault", pair[::-step], table={on: 0.2, off: 0.8})
    b.add("alarm", pair[::step], table=db.noisy_or({}, leak=0.1))
    if is_added_later:
        b.set_cause("alarm", "fault", 0.5)
    else:
        b.set_table("alarm", db.noisy_or({"fault": 0.5}, leak=0.1), parents=["fault"])
    posterior = db.Engine(b.build()).query({"alarm": on})
    assert posterior["fault"][on] == pytest.approx(0.2 * 0.55 / (0.2 * 0.55 + 0.8 * 0.1))


def test_a_cause_may_give_its_effect_to_the_negative_state():
    b = db.NetworkBuilder()
    b.add("running", ["yes", "no"], table=[0.9, 0.1])
    b.add("alarm", ["no", "yes"], ["running"], db.noisy_or({"running": {"no": 0.75}}))
    assert b.build().tables["alarm"][1].tolist() == [0, 0.75]


@pytest.mark.parametrize("states", [[1, 0], ["On", "Off"], ["Y", "N"], ["T", "F"], ["positive", "negative"]])
def test_the_off_state_is_found_behind_the_on_state(states):
    b = db.NetworkBuilder()
    b.add("cause", states, table=[0.5, 0.5])
    b.add("effect", states, ["cause"], db.noisy_or({"cause": 0.8}, leak=0.1))
    found = db.Engine(b.build()).query({"cause": states[0]})
    assert found["effect"][states[0]] == pytest.approx(1 - 0.2 * 0.9)
