"""Cases that are kept while their evidence changes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.errors import UnknownLabelError
from tests.helpers import (
    as_if_large,
    enumerate_joint,
    marginal,
    possible_evidence,
    random_network,
    random_noisy_network,
)


@given(st.integers(0, 100_000), st.sampled_from([random_network, random_noisy_network]))
def test_every_answer_along_random_changes_agrees_with_enumeration(seed, make):
    net, rng = make(seed, 7), np.random.default_rng(seed)
    evidence, likelihoods = possible_evidence(net, seed), {}
    case = as_if_large(db.Engine(net)).case(evidence)
    for _ in range(15):
        v, kind = rng.choice(net.variables).item(), rng.random()
        if kind < 0.2:
            likelihoods[v] = rng.random(len(net.states[v]))
            case.update(likelihoods={v: likelihoods[v]})
        elif kind < 0.6:
            evidence[v] = rng.choice(net.states[v]).item()
            case.update({v: evidence[v]})
        else:
            evidence.pop(v, None), likelihoods.pop(v, None)
            case.update({v: None}, {v: None})
        assert case.evidence == evidence
        joint, targets = enumerate_joint(net, evidence, likelihoods), rng.choice(net.variables, 2).tolist()
        if not joint.any():
            with pytest.raises(db.ImpossibleEvidenceError):
                case.query(targets)
            continue
        posterior = case.query(targets if kind < 0.9 else None)
        assert posterior.log_evidence == pytest.approx(math.log(joint.sum()), abs=1e-12)
        for u in posterior:
            np.testing.assert_allclose(posterior.array(u), marginal(net, joint, u) / joint.sum(), 0, 1e-12)


def test_interventions_come_and_go():
    case = as_if_large(db.Engine(db.examples.asia())).case({"lung": "yes"})
    assert case.query("smoke")["smoke"]["yes"] == pytest.approx(10 / 11)
    case.update({"lung": None}, do={"lung": "yes"})
    assert case.query("smoke")["smoke"]["yes"] == pytest.approx(0.5)
    case.update(do={"lung": None})
    assert case.query("lung")["lung"]["yes"] == pytest.approx(0.055)


def test_a_refused_update_and_a_later_one_change_no_earlier_state():
    case = db.Engine(db.examples.asia()).case({"smoke": "yes"})
    before = case.query()
    with pytest.raises(UnknownLabelError):
        case.update({"xray": "yes", "dysp": "maybe"})
    assert case.evidence == {"smoke": "yes"}
    case.update({"smoke": "no"})
    assert (before["lung"]["yes"], case.query()["lung"]["yes"]) == pytest.approx((0.1, 0.01))
