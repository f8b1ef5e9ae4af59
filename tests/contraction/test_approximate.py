"""Mini-buckets, the sampler and toulbar2 against enumeration. No test here depends on a clock."""

import math
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.contraction.approximate.barren import Barren
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.minibuckets import better_buckets, partition, total_entries
from diffbayes.contraction.approximate.reduced import reduce_case
from diffbayes.contraction.approximate.sampler import Run, Sampler
from diffbayes.contraction.approximate.tally import Tally, lower_bound
from diffbayes.contraction.approximate.toulbar2 import largest_term
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import Evidence
from diffbayes.inference.compiled import CompiledNetwork
from tests.helpers import (
    enumerate_joint,
    grid,
    marginal,
    possible_evidence,
    random_network,
    random_noisy_network,
)


def prepared(net, evidence, likelihoods=None, limit=4):
    compiled, case = CompiledNetwork(net, Limits(1e9, 1, 1), None), Evidence(net, evidence, likelihoods)
    problem = compiled.problem
    core = problem.with_units(compiled.active(case, []))
    reduced = reduce_case(problem, compiled.weights(case), core)
    bound = WeightedMiniBuckets(reduced, partition(reduced.sizes, list(reduced.tables), limit))
    return bound, lambda: Sampler(problem, reduced, bound, Barren(problem, ~core[: problem.factors]))


def sampled(sampler, runs, count, seed=0):
    tally, rng = Tally(sampler.uncertain), np.random.default_rng(seed)
    for _ in range(runs):
        tally.add(sampler.run(count, rng))
    return tally


def spin_glass(seed, count=11, strength=1.0):
    rng = np.random.default_rng(seed)
    pairs = [((u, v), np.exp(strength * rng.normal(size=(2, 2)))) for u in range(count) for v in range(u)]
    return db.MarkovNet(dict.fromkeys(range(count), (0, 1)), pairs)


def cases():
    for seed in range(30):
        net = random_noisy_network(seed, 8) if seed % 3 == 0 else random_network(seed, 11, most_parents=4)
        v = net.variables[seed % 8]
        yield net, possible_evidence(net, seed, 0.25), {v: np.linspace(0.2, 3, len(net.states[v]))}
    for seed in range(10):
        yield spin_glass(seed), {}, {}


def test_without_splits_the_bound_is_the_sum():
    for net, evidence, likelihoods in cases():
        bound, _ = prepared(net, evidence, likelihoods, 1e9)
        assert not bound.cutset
        assert_allclose(
            bound.log_bound, math.log(enumerate_joint(net, evidence, likelihoods).sum()), atol=1e-9
        )


def test_bounds_hold_and_errors_cover_the_truth():
    covered, gains = [], []
    for net, evidence, likelihoods in cases():
        joint = enumerate_joint(net, evidence, likelihoods)
        bound, sampler = prepared(net, evidence, likelihoods)
        gains.append(sum(bound.tighten() for _ in range(5)))
        found = sampled(sampler(), 40, 500).estimate(bound.least_bound)
        assert found.bounds[0] <= math.log(joint.sum()) <= found.bounds[1] + 1e-9
        assert found.reliable
        assert abs(found.log_total - math.log(joint.sum())) < 0.15
        truth = np.concatenate([marginal(net, joint, v) for v in net.variables]) / joint.sum()
        misses, errors = np.abs(found.marginals[: len(truth)] - truth), found.errors[: len(truth)]
        assert (misses <= 2.5 * errors + 1e-12).all()
        assert errors.max() < 0.08
        covered += list((misses <= errors)[errors > 0])
    assert np.mean(covered) > 0.92
    assert min(gains[-10:]) > 0


def test_the_error_falls_with_more_runs_and_a_seed_repeats():
    sampler = prepared(spin_glass(0), {})[1]()
    few, again, many = (sampled(sampler, runs, 200).marginals() for runs in (30, 30, 480))
    assert_allclose(few, again, rtol=0)
    assert many[1].mean() < 0.4 * few[1].mean()


def test_evidence_far_below_the_range_of_a_float():
    net = grid(4)
    likelihoods = {v: [1e-40, 3e-40] for v in net.variables}
    joint = enumerate_joint(net, None, dict.fromkeys(net.variables, (1, 3)))
    bound, sampler = prepared(net, {}, likelihoods)
    assert bound.cutset
    found = sampled(sampler(), 30, 500).estimate(bound.least_bound)
    assert_allclose(found.log_total, math.log(joint.sum()) + 16 * math.log(1e-40), atol=0.05, rtol=0)


def test_one_run_that_outweighs_the_rest_gives_no_narrow_interval():
    tally = Tally(np.ones(2, bool))
    for log_total in [0.0] * 99 + [30.0]:
        tally.add(Run(log_total, np.array([0.3, 0.7]), 1e-6))
    found = tally.estimate(40.0)
    assert not found.reliable
    assert_allclose(found.errors, 0.7)


def test_the_lower_bound_holds_for_heavy_tails_and_is_tight_for_light_ones():
    rng = np.random.default_rng(0)
    assert all(lower_bound(rng.normal(-4.5, 3, 50), 10.0) < 0 for _ in range(100))  # the mean is 1
    assert -0.1 < lower_bound(rng.normal(-0.005, 0.1, 200), 10.0) < 0


def test_mini_buckets_keep_to_their_room():
    scopes = [[8 * r + c for r, c in scope] for scope, _ in grid(8).factors]
    *_, buckets = better_buckets(dict.fromkeys(range(64), 2), scopes, 2000)
    assert len(buckets) == 64
    assert 500 < total_entries(buckets) <= 2000


@pytest.mark.parametrize("seed", range(6))
def test_toulbar2_proves_the_largest_term(seed):
    pytest.importorskip("pytoulbar2")
    net = spin_glass(seed) if seed == 0 else random_network(seed, 11, most_parents=4)
    evidence = possible_evidence(net, seed, 0.2)
    problem, joint = CompiledNetwork(net, Limits(1e9, 1, 1), None).problem, enumerate_joint(net, evidence)
    reduced = reduce_case(problem, Evidence(net, evidence).weights, problem.all_leaves)
    found = largest_term(reduced, Clock(time.monotonic(), 600), 0)
    assert found.gap == 0
    assert_allclose([math.exp(found.log_term), joint[tuple(found.states.values())]], joint.max())


def test_a_proposal_that_finds_far_more_than_the_others_is_not_trusted():
    tally = Tally(np.ones(2, bool))
    for log_total, reliable in [(0.0, True), (5.0, False), (5.1, True)]:
        tally.start_proposal()
        for _ in range(50):
            tally.add(Run(log_total, np.array([0.3, 0.7]), 1e-6))
        assert tally.reliable == reliable
