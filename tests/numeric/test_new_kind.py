"""The recipe for a kind of node in docs/architecture.md: one class, and nothing above `network` changes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.formulas.distributions import DISTRIBUTIONS
from diffbayes.formulas.expression import Input, call
from diffbayes.network import Intervals
from diffbayes.network.nodes.node import Node

MEANS = np.array([10.0, 2.0])
PRIOR = np.array([0.8, 0.2])
TABLES = {"pump": PRIOR}
STATES = {"pump": ["ok", "worn"]}
CUTS = {"life": Intervals([1, 3, 10], low=0)}


@dataclass(frozen=True)
class Lifetime(Node):
    """Exponential, with a mean for each state of its one parent."""

    variable: object = None
    parent: object = None

    is_tabled = False
    gives_number = True
    default_states = ()
    parameters = ()

    @property
    def inputs(self):
        return (Input(self.parent, is_state=True),)

    @property
    def expression(self):
        return call(DISTRIBUTIONS["exponential"], call("pick", *self.inputs, *MEANS.tolist()))

    def bound(self, variable, parents, scope):
        return replace(self, variable=variable, parent=parents[0])

    def with_parameters(self, tables):
        return self

    def _refuse(self, *arguments):
        raise db.NetworkError("a lifetime has no table", self.variable)

    shape = property(_refuse)
    expanded = log_entries = draw = renamed = refuse_unset = _refuse
    with_state = without_state = following = with_parent = without_parent = _refuse


NET = db.BayesNet({"pump": [], "life": ["pump"]}, TABLES | {"life": Lifetime()}, STATES, CUTS)


def pump_given(life):
    weights = PRIOR * np.exp(-life / MEANS) / MEANS
    return weights / weights.sum()


def test_it_is_queried_and_sampled():
    engine = db.Engine(NET)
    assert engine.query().mean("life") == pytest.approx(PRIOR @ MEANS, rel=0.005)
    assert engine.query({"life": 1.5}).array("pump") == pytest.approx(pump_given(1.5))
    batch = engine.query_batch(pd.DataFrame({"life": [0.5, 7.0]}), ["pump"])
    assert batch.array("pump") == pytest.approx(np.array([pump_given(0.5), pump_given(7.0)]))
    assert engine.sample(20_000, seed=0)["life"].mean() == pytest.approx(PRIOR @ MEANS, rel=0.04)


def test_it_is_discretized():
    below = 1 - np.exp(-np.array([0, 1, 3, 10, np.inf])[:, None] / MEANS)
    assert NET.discretized().tables["life"] == pytest.approx(np.diff(below, axis=0), abs=1e-6)


def test_it_keeps_its_noise_in_a_counterfactual():
    other = db.counterfactual(NET, {"pump": "worn", "life": 1.5}, do={"pump": "ok"})
    assert other.mean("life") == pytest.approx(1.5 * MEANS[0] / MEANS[1])


def test_it_is_filtered_over_time():
    steps = db.DynamicNet(NET, {}, static=["pump"]).filter(pd.DataFrame({"life": [0.5, 7.0]}), ["pump"])
    both = pump_given(0.5) * pump_given(7.0) / PRIOR
    assert steps.array("pump")[-1] == pytest.approx(both / both.sum())


def test_it_informs_a_decision():
    diagram = db.InfluenceDiagram(
        {"pump": [], "life": ["pump"], "act": [], "gain": ["pump", "act"]},
        TABLES | {"life": Lifetime()},
        STATES | {"act": ["keep", "replace"]},
        CUTS,
        decisions=["act"],
        utilities={"gain": [[0, -1], [-5, -1]]},
    )
    assert db.decide(diagram, {"life": 9.0}).expected_utility == pytest.approx(-5 * pump_given(9.0)[1])
