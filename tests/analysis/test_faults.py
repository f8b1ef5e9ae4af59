"""Ranking tests for many faults at once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import diffbayes as db
from diffbayes.analysis import faults
from diffbayes.inference import Evidence
from tests.helpers import (
    enumerate_joint,
    marginal,
    possible_evidence,
    random_noisy_network,
    run_cli,
    two_layers,
)


def mutual_information(net, joint, targets, test):
    own, other, both = (
        entropy(marginal(net, joint, *names).ravel(), base=2) for names in (targets, [test], [*targets, test])
    )
    return own + other - both


def random_question(seed):
    net, targets = random_noisy_network(seed, 7), ["v0", "v1", "v2"]
    evidence = {v: s for v, s in possible_evidence(net, seed).items() if v in ("v3", "v4")}
    weights = np.random.default_rng(seed).random(len(net.states["v5"])) + 0.1
    return net, targets, evidence, {"v5": weights} if seed % 2 else {}


@settings(max_examples=30)
@given(st.integers(0, 100_000))
def test_the_faults_that_bear_on_a_test_give_its_information_about_all(seed):
    net, targets, evidence, likelihoods = random_question(seed)
    tests = [v for v in net.variables if v not in (*targets, *evidence)]
    found = faults.information_about_many(
        db.Engine(net), Evidence(net, evidence, likelihoods), targets, tests
    )
    joint = enumerate_joint(net, evidence, likelihoods)
    assert found.bits == pytest.approx([mutual_information(net, joint, targets, v) for v in tests], abs=1e-10)
    assert found.entropy == pytest.approx(entropy(marginal(net, joint, *targets).ravel(), base=2), abs=1e-10)
    assert not found.errors.any()


def test_sampled_bits_lie_within_their_errors(monkeypatch):
    monkeypatch.setattr(faults, "_MAX_JOINT_STATES", 0)
    misses = []
    for seed in range(12):
        net, targets, evidence, likelihoods = random_question(seed)
        tests = [v for v in net.variables if v not in (*targets, *evidence)]
        case, joint = Evidence(net, evidence, likelihoods), enumerate_joint(net, evidence, likelihoods)
        found = faults.information_about_many(db.Engine(net), case, targets, tests)
        truth = [mutual_information(net, joint, targets, v) for v in tests]
        misses += list(np.abs(found.bits - truth) > found.errors + 1e-12)
        assert found.errors.max() < 0.02
        assert found.entropy == pytest.approx(
            entropy(marginal(net, joint, *targets).ravel(), base=2), abs=0.3
        )
    assert np.mean(misses) <= 0.1


def test_an_intervention_cuts_a_fault_off_from_a_test():
    net = two_layers(10, 3, 3)
    diseases = [f"d{at}" for at in range(10)]
    frame = db.rank_observations(net, diseases, do={"f0": [0.5, 0.5]})
    assert frame.loc["f0", "bits"] == 0 < frame.loc["f1", "bits"]


def diagnosed(net, costs):
    builder = net.edit()
    for v in net.variables:
        is_fault = v.startswith("d")
        role = db.Diagnosis("fault", (1,)) if is_fault else db.Diagnosis("observation", cost=costs.get(v))
        builder.annotate(v, diagnosis=role)
    return builder.build()


def test_a_hundred_faults_are_taken_from_the_model_with_its_tests_and_costs(tmp_path):
    net = diagnosed(two_layers(100, 30, 4), {"f7": 0, "f8": 50})
    frame = db.rank_observations(net, evidence={"d0": 0})
    assert (frame.index[0], frame.index[-1], len(frame)) == ("f7", "f8", 30)
    for test in ("f1", "f2"):  # its causes are independent, so the definition needs only their priors
        table, shares = net.tables[test], np.ones(())
        for cause in net.parents[test]:
            shares = np.multiply.outer(shares, [1, 0] if cause == "d0" else net.tables[cause])
        overall = (table * shares).reshape(2, -1).sum(axis=1)
        bits = entropy(overall, base=2) - (entropy(table, base=2) * shares).sum()
        assert frame.loc[test, "bits"] == pytest.approx(bits, abs=1e-10)
    truth = sum(entropy(net.tables[f"d{at}"], base=2) for at in range(1, 100))
    assert frame.attrs["entropy"] == pytest.approx(truth, rel=0.06)

    db.save(net, tmp_path / "faults.json")
    printed = run_cli("next", tmp_path / "faults.json", "--top", "1").out.splitlines()
    assert "100 targets" in printed[0]
    assert printed[2].split()[0] == "f7"


def test_a_cost_that_depends_on_a_variable_counts_as_its_expectation():
    builder = db.examples.asia().edit()
    costs = {(("smoke", "yes"),): 10, (("smoke", "no"),): 30}
    builder.annotate("xray", diagnosis=db.Diagnosis("observation", cost_given=costs))
    assert db.rank_observations(builder.build(), "lung")["cost"].to_dict() == {"xray": 20}
    assert db.rank_observations(builder.build(), "lung", {"smoke": "no"})["cost"].to_dict() == {"xray": 30}


def test_without_faults_a_target_must_be_named():
    with pytest.raises(ValueError, match="mark the model's faults"):
        db.rank_observations(db.examples.asia())
