"""Cases that are kept while their evidence changes."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.contraction import incremental
from diffbayes.errors import UnknownLabelError
from tests.helpers import (
    as_if_large,
    enumerate_joint,
    grid,
    marginal,
    naive_bayes,
    possible_evidence,
    random_network,
    random_noisy_network,
)


@given(st.integers(0, 100_000), st.sampled_from([random_network, random_noisy_network]), st.booleans())
def test_every_answer_along_random_changes_agrees_with_enumeration(seed, make, is_stingy):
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
        with mock.patch.object(incremental, "_OPEN_COST", 1.0 if is_stingy else 1e9):
            if not joint.any():
                with pytest.raises(db.ImpossibleEvidenceError):
                    case.query(targets)
                continue
            posterior = case.query(targets if kind < 0.9 else None)
        assert posterior.log_evidence == pytest.approx(math.log(joint.sum()), abs=1e-12)
        for u in posterior:
            np.testing.assert_allclose(posterior.array(u), marginal(net, joint, u) / joint.sum(), 0, 1e-12)


def test_a_change_runs_a_small_part_of_the_steps():
    rng = np.random.default_rng(0)
    parents = {v: [(v - 1) // 2] if v else [] for v in range(1023)}
    tables = {v: rng.dirichlet([1, 1], [2] * len(own)).T for v, own in parents.items()}
    engine = as_if_large(db.Engine(db.BayesNet(parents, tables)))
    case = engine.case({600: 0})
    case.query(700)
    case.update({900: 1})
    assert case.query(700)[700] == pytest.approx(engine.query({600: 0, 900: 1})[700])
    assert 0 < np.mean(case._sums._held.program.nodes["kept"] == 0) < 0.1


def test_a_revised_finding_needs_no_new_job_where_no_zero_rules_states_out():
    net = grid(6, states=3)
    engine, findings = as_if_large(db.Engine(net)), {(row, (2 * row) % 6): 0 for row in range(6)}
    case, jobs = engine.case(findings), []
    case.query([])
    for at, v in enumerate([*findings] * 2):
        findings[v] = 1 + at // 6
        case.update({v: findings[v]})
        found, expected = case.query(), engine.query(findings)
        assert found.log_evidence == pytest.approx(expected.log_evidence)
        for u in net.variables:
            np.testing.assert_allclose(found.array(u), expected.array(u), atol=1e-12)
        jobs.append(case._sums._held.job)
    assert all(job is jobs[0] for job in jobs)


def test_kept_steps_keep_their_scale():
    findings = {at: at % 2 for at in range(2000)}
    case = db.Engine(naive_bayes(2001)).case(findings)
    case.query("c")
    for state, evidence in ((0, 0.27 + 0.07), (1, 0.03 + 0.63)):
        case.update({2000: state})
        assert case.query("c").log_evidence == pytest.approx(1000 * math.log(0.09) + math.log(evidence))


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


def test_a_case_that_does_not_fit_in_memory_whole_is_answered_afresh():
    net = grid(11)
    engine = db.Engine(net, db.Engine(net).plan.memory * 0.8)
    assert engine.case({(10, 10): 0}).query([(5, 5)]).array((5, 5)) == pytest.approx(
        db.Engine(net).query({(10, 10): 0}).array((5, 5))
    )
