import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.contraction import paths, problem
from diffbayes.inference import compiled, groups
from tests.helpers import (
    enumerate_joint,
    expanded,
    marginal,
    possible_evidence,
    random_noisy_network,
    two_layers,
)


@pytest.fixture(params=["whole", "cut", "grouped"])
def path(request, monkeypatch):
    """Small networks down each of the paths that large ones take."""
    if request.param != "whole":
        monkeypatch.setattr(compiled.CompiledNetwork, "is_quick", False)
        monkeypatch.setattr(paths, "circuit_of", lambda *_: None)
    if request.param == "grouped":
        monkeypatch.setattr(paths, "WIDE_COST", 0)
        monkeypatch.setattr(groups, "_FIRST_GROUP", 1)
        monkeypatch.setattr(problem, "_MANY_VARIABLES", 0)


def case_for(net, seed):
    rng = np.random.default_rng(seed)
    soft, cut = rng.choice(net.variables, 2, replace=False).tolist()
    evidence = {v: state for v, state in possible_evidence(net, seed).items() if v != cut}
    return {
        "evidence": evidence,
        "likelihoods": {soft: rng.random(len(net.states[soft])) + 0.1},
        "do": {cut: rng.dirichlet(np.ones(len(net.states[cut])))} if seed % 2 else None,
    }


def joint_for(net, case):
    cut = {v: np.asarray(p) for v, p in (case["do"] or {}).items()}
    parents = dict(net.parents) | dict.fromkeys(cut, ())
    plain = db.BayesNet(parents, dict(net.tables) | cut, net.states)
    return enumerate_joint(plain, case["evidence"], case["likelihoods"])


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("seed", range(24))
def test_every_query_agrees_with_the_expanded_tables(seed):
    net = random_noisy_network(seed)
    engine, case = pickle.loads(pickle.dumps(db.Engine(net))), case_for(net, seed)
    joint, pair = joint_for(net, case), list(net.variables[3:0:-2])
    total, paired = joint.sum(), marginal(net, joint, *pair)
    rows = pd.DataFrame([case["evidence"]] * 9, index=range(9))
    for targets in (None, pair):
        posterior = engine.query(targets=targets, **case)
        batch = engine.query_batch(rows, targets, case["likelihoods"], case["do"])
        assert_allclose([posterior.log_evidence, batch.log_evidence[8]], math.log(total), atol=1e-12)
        for v in targets or net.variables:
            assert_allclose(posterior.array(v), marginal(net, joint, v) / total, atol=1e-12)
            assert_allclose(batch.array(v)[8], posterior.array(v), atol=1e-12)
    assert_allclose(engine.joint(pair, **case), paired / total, atol=1e-12)
    for best, table in ((engine.mpe(**case), joint), (engine.map(pair, **case), paired)):
        at = tuple(net.states[v].index(state) for v, state in best.assignment.items())
        assert_allclose([math.exp(best.log_probability), table[at]], table.max())

    ours, theirs = engine.gradients(**case), db.Engine(expanded(net)).gradients(**case)
    for v in net.variables:
        assert_allclose(ours.indicators[v], theirs.indicators[v], atol=1e-12)
        assert_allclose(ours.tables[v], theirs.tables[v], atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_draws_follow_the_posterior(seed):
    net, count = random_noisy_network(seed, 5), 20_000
    case = case_for(net, seed) if seed % 3 else {"evidence": {}, "likelihoods": None, "do": None}
    joint, draws = joint_for(net, case), db.Engine(net).sample(count, seed=seed, **case)
    counts, expected = np.zeros(joint.shape), count * joint / joint.sum()
    np.add.at(counts, tuple(pd.Index(net.states[v]).get_indexer(draws[v]) for v in net.variables), 1)
    assert not counts[joint == 0].any()
    assert (abs(counts - expected) < 5 * np.sqrt(expected) + 3).all()


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("seed", range(8))
def test_gradients_by_a_noisy_nodes_own_parameters(seed):
    """P(evidence) is linear in each table, so its slope by an entry is its value with that entry alone 1."""
    net = random_noisy_network(seed, 5)
    evidence = possible_evidence(net, seed, 0.6)
    found, plain = (db.Engine(each).gradients(evidence) for each in (net, expanded(net)))
    for v, node in net.noisy.items():
        tables = [table for _, table in node.parameters]
        for at, (_, slopes) in enumerate(found.noisy[v].parameters):
            for entry, unit in zip(slopes.ravel(), np.eye(slopes.size), strict=True):
                alone = node.with_parameters([*tables[:at], unit.reshape(slopes.shape), *tables[at + 1 :]])
                assert_allclose(entry, (alone.expanded() * plain.tables[v]).sum(), atol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e-30])
def test_one_effect_with_200_causes_matches_the_closed_form(scale):
    rng = np.random.default_rng(0)
    priors, strengths, leak = scale * rng.uniform(0, 0.02, 200), rng.random(200), scale * 0.01
    tables = {at: [1 - p, p] for at, p in enumerate(priors)}
    tables["y"] = db.noisy_or(dict(enumerate(strengths)), leak)
    engine = db.Engine(db.BayesNet(dict.fromkeys(range(200), ()) | {"y": range(200)}, tables))
    each = np.log1p(-priors * strengths)
    log_off = each.sum() + math.log1p(-leak)
    on, off = engine.query({"y": 1}), engine.query({"y": 0})
    assert_allclose(on.log_evidence, math.log(-math.expm1(log_off)))
    expected = priors * -np.expm1(log_off - each + np.log1p(-strengths)) / -math.expm1(log_off)
    assert_allclose([on[at][1] for at in range(200)], expected, rtol=1e-10)
    assert_allclose([off[at][1] for at in range(200)], priors * (1 - strengths) / np.exp(each), rtol=1e-10)
    assert set(engine.mpe({"y": 0}).assignment.values()) == {0}
    with pytest.raises(db.TooLargeError):
        engine.mpe({"y": 1})


@pytest.mark.parametrize("seed", range(6))
def test_cells_are_filled_and_doubted_as_with_the_expanded_tables(seed):
    net = random_noisy_network(seed)
    ours, theirs = db.Engine(net), db.Engine(expanded(net))
    frame = ours.sample(40, seed=seed)
    frame = frame.mask(np.random.default_rng(seed).random(frame.shape) < 0.1)
    assert_allclose(ours.surprise(frame), theirs.surprise(frame), atol=1e-12)
    assert ours.impute(frame).equals(theirs.impute(frame))


def test_the_surprise_of_an_effect_that_350_causes_failed_to_bring_about():
    tables = dict.fromkeys(range(350), (0.5, 0.5)) | {350: db.noisy_or(dict.fromkeys(range(350), 0.9))}
    engine = db.Engine(db.BayesNet(dict.fromkeys(range(350), ()) | {350: range(350)}, tables))
    assert_allclose(engine.surprise(pd.DataFrame([[1] * 350 + [0]])).iloc[0, :350], math.log(11))


def quickscore(net, evidence):
    """P(evidence) in a two-layer network, by inclusion and exclusion over the positive findings."""
    positive, total = [v for v in evidence if v in net.noisy and evidence[v]], 0.0
    for flags in itertools.product((False, True), repeat=len(positive)):
        weights = {
            v: net.tables[v] * ([1 - evidence[v], evidence[v]] if v in evidence else 1)
            for v in net.variables
            if v not in net.noisy
        }
        term = (-1) ** sum(flags)
        for v in [*itertools.compress(positive, flags), *(v for v in net.noisy if evidence.get(v) == 0)]:
            term *= net.noisy[v].leak[0]
            for parent, cause in net.noisy[v].causes.items():
                weights[parent] = weights[parent] * cause.table[0]
        total += term * math.prod(map(sum, weights.values()))
    return total


def test_a_two_layer_network_too_wide_for_one_sweep():
    net = two_layers(150, 600, 10)
    engine, evidence = db.Engine(net), {f"f{at}": int(at < 4) for at in range(80)}
    assert engine.plan.width == math.inf
    posterior, total = engine.query(evidence), quickscore(net, evidence)
    assert_allclose(posterior.log_evidence, math.log(total))
    for v in (*net.parents["f0"][:2], "d149", "f80", "f599"):
        assert_allclose(posterior[v][0], quickscore(net, evidence | {v: 0}) / total)
    target = net.parents["f0"][0]
    why = db.explain(engine, target, evidence)
    for v in ("f0", "f79"):
        rest = {u: state for u, state in evidence.items() if u != v}
        assert_allclose(why.loc[v, "without:1"], quickscore(net, rest | {target: 1}) / quickscore(net, rest))
    with pytest.raises(db.TooLargeError):
        engine.mpe(evidence)


def test_findings_that_share_most_causes_cost_no_more_than_their_number():
    net = two_layers(150, 9, 120)
    engine, evidence = db.Engine(net), {f"f{at}": 1 for at in range(9)}
    assert engine.plan.width <= 12
    assert_allclose(engine.query(evidence).log_evidence, math.log(quickscore(net, evidence)))
