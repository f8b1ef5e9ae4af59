"""Building a dynamic network."""

import pickle

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes import plot, report
from tests.temporal.models import random_dynamic, umbrella

STAY = [[0.7, 0.3], [0.3, 0.7]]


def test_a_network_of_two_slices_serves_as_the_transition():
    states = dict.fromkeys(["rain", ("rain", -1)], ("no", "yes"))
    two = db.BayesNet(
        {("rain", -1): [], "rain": [("rain", -1)]}, {("rain", -1): [1, 0], "rain": STAY}, states
    )
    assert db.DynamicNet(umbrella().first, two) == umbrella()
    with pytest.raises(ValueError, match="other states"):
        db.DynamicNet(umbrella().first, two.replace(states=states | {"rain": ["yes", "no"]}))


def test_a_noisy_transition_becomes_its_table():
    noisy = db.noisy_or({("rain", -1): 0.5}, leak=0.2)
    dbn = db.DynamicNet(umbrella().first, {"rain": ([("rain", -1)], noisy)})
    assert np.allclose(dbn.table("rain")["yes"], [0.2, 0.6])
    assert dbn.table("rain", step=0).shape == (1, 2)


def test_numbers_fall_into_their_intervals_at_every_step():
    first = db.BayesNet({"heat": []}, {"heat": [0.5, 0.5]}, cuts={"heat": db.Intervals([20], 0, 40)})
    dbn = db.DynamicNet(first, {"heat": ([("heat", -1)], STAY)})
    frame = pd.DataFrame({"heat": [25.0, np.nan]})
    assert np.allclose(dbn.filter(frame).array("heat")[1], [0.3, 0.7])
    assert np.allclose(db.Engine(dbn.unroll(2, "{}_{}")).query({"heat_0": 25}).array("heat_1"), [0.3, 0.7])
    assert dbn.sample(50, seed=0, numbers=True)["heat"].between(0, 40).all()


@pytest.mark.parametrize("seed", range(10))
def test_it_pickles(seed):
    assert pickle.loads(pickle.dumps(dbn := random_dynamic(seed))) == dbn != random_dynamic(seed + 1)


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        ({"rain": ([("rian", -1)], STAY)}, "Did you mean 'rain'"),
        ({"rain": ([("rain", 1)], STAY)}, r"written as \(name, -1\)"),
        ({"rain": (("rain", -1), STAY)}, "must be a list"),
        ({"rain": (["rain"], STAY)}, "its own parent"),
        ({"rain": (["umbrella"], STAY)}, "within step 1, the arcs form a cycle"),
        ({"rain": ([("rain", -1)], [0.5, 0.5])}, "shape"),
        ({"rain": ([("rain", -1)], [[0.7, 0.7], [0.7, 0.3]])}, "sum"),
        ({"rain": ([("rain", -5000)], STAY)}, "limit is 1,000"),
        ({"rain": STAY}, r"\(parents, table\)"),
        ({"snow": ([], [1])}, "unknown variable 'snow'"),
        ([{"rain": ([("rain", -2)], STAY)}] * 2, "two tables that start at step 2"),
    ],
)
def test_a_bad_transition_is_refused(transition, message):
    with pytest.raises(ValueError, match=message):
        db.DynamicNet(umbrella().first, transition)


def test_too_much_is_refused_at_once():
    for call in (lambda: umbrella().unroll(10**10), lambda: umbrella().sample(10**12)):
        with pytest.raises(db.TooLargeError):
            call()


@pytest.mark.parametrize(
    "call",
    [
        db.Engine,
        db.DAG,
        db.NetworkBuilder,
        plot.network,
        lambda net: report.case_report(net, "rain"),
        lambda net: plot.tornado(net, "rain", "yes"),
    ],
)
def test_what_needs_a_plain_network_says_so(call):
    with pytest.raises(TypeError, match="DynamicNet"):
        call(umbrella())
