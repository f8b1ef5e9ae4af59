"""Mini-buckets, the sampler and toulbar2 against enumeration. No test here depends on a clock."""

import math
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.contraction.approximate.annealer import Annealer
from diffbayes.contraction.approximate.barren import Barren
from diffbayes.contraction.approximate.bound import WeightedMiniBuckets
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.conditionals import Conditionals
from diffbayes.contraction.approximate.gibbs import Chains
from diffbayes.contraction.approximate.layout import Layout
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
    two_layers,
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


class Ticks:
    """A clock that runs out after so many looks, so that a test does the same work on any machine."""

    def __init__(self, looks=200):
        self.looks = looks

    @property
    def left(self):
        self.looks -= 1
        return 100.0 + self.looks if self.looks > 0 else 0.0

    def until(self, share):
        return Ticks(self.looks * share)

    def report(self):
        pass


def for_local_moves(net, evidence, limit=4):
    compiled, case = CompiledNetwork(net, Limits(1e9, 1, 1), None), Evidence(net, evidence)
    problem = compiled.problem
    core = problem.with_units(compiled.active(case, []))
    reduced = reduce_case(problem, compiled.weights(case), core)
    unread = np.arange(len(problem.graph.sizes)) >= len(net.variables)
    if (found := Conditionals.of(reduced, unread, 1e9)) is None:
        return None
    layout = Layout(problem.graph, reduced, found.order, Barren(problem, ~core[: problem.factors]), unread)
    return found, layout, prepared(net, evidence, limit=limit)[1]()


def gibbs(net, evidence):
    conditionals, layout, sampler = for_local_moves(net, evidence)
    draws = sampler.draw(conditionals.order, 64, np.random.default_rng(0))
    return Chains.of(conditionals.steps, layout, Limits(1e9, 1, 2), draws, [0]).run(Ticks(100))


def true_marginals(net, evidence):
    joint = enumerate_joint(net, evidence)
    return np.concatenate([marginal(net, joint, v) for v in net.variables]) / joint.sum(), math.log(
        joint.sum()
    )


def test_the_errors_of_gibbs_sampling_cover_the_truth():
    covered = []
    for seed in range(4):
        noisy = two_layers(6, 6, 3, seed), {"f0": 1, "f1": 1, "f2": 0}
        for net, evidence in (
            noisy,
            (grid(3, seed, 3), {(1, 1): 0, (1, 2): 2}),
            (spin_glass(seed, 9, 0.4), {}),
        ):
            found, (truth, _) = gibbs(net, evidence), true_marginals(net, evidence)
            misses, errors = np.abs(found.marginals[: len(truth)] - truth), found.errors[: len(truth)]
            assert errors.max() < 0.05
            assert (misses <= 2.5 * errors + 1e-12).all()
            covered += list((misses <= errors)[errors > 0])
    assert np.mean(covered) > 0.9


def test_chains_that_stay_in_their_mode_give_no_answer_and_annealing_weighs_the_modes():
    agree = np.array([[1, 1e-3], [1e-3, 1]])
    factors = [((u, v), agree) for u in range(8) for v in range(u)] + [((0,), np.array([9.0, 1.0]))]
    net = db.MarkovNet(dict.fromkeys(range(8), (0, 1)), factors)
    assert gibbs(net, {}) is None
    conditionals, _, sampler = for_local_moves(net, {})
    found = sampled(Annealer(conditionals, sampler, np.linspace(0.1, 1, 40) ** 3), 30, 200).estimate(math.inf)
    assert found.reliable
    assert (np.abs(found.marginals - [0.9, 0.1] * 8) <= 1.5 * found.errors).all()
    assert found.errors.max() < 0.05
    assert found.log_total == pytest.approx(math.log(10), abs=0.1)


def test_annealing_finds_the_sum_of_a_network_with_findings_and_barren_variables():
    net, evidence = grid(4), {(2, 3): 1, (3, 1): 0}
    conditionals, _, sampler = for_local_moves(net, evidence)
    annealer = Annealer.of(conditionals, sampler, Clock(time.monotonic() + 1e3, 1), [0])
    assert (np.diff(annealer._powers) > 0).all()
    assert annealer._powers[-1] == 1
    found = sampled(Annealer(conditionals, sampler, np.linspace(0.05, 1, 20)), 30, 300).estimate(0.0)
    truth, log_total = true_marginals(net, evidence)
    assert found.log_total == pytest.approx(log_total, abs=0.1)
    assert (np.abs(found.marginals[: len(truth)] - truth) <= 2 * found.errors[: len(truth)] + 1e-12).all()


def test_a_narrow_mode_that_local_moves_never_find_is_not_lost():
    tree = [((20, c), np.array([[0.5, 0.5], [0.001, 0.999]])) for c in range(21, 81)]
    factors = [*spin_glass(0, 8, 0.2).factors, ((20,), np.array([0.7, 0.3])), *tree]
    net = db.MarkovNet(dict.fromkeys([20, *range(8), *range(21, 81)], (0, 1)), factors)
    assert gibbs(net, {}) is None
    conditionals, _, sampler = for_local_moves(net, {})
    found = sampled(Annealer(conditionals, sampler, np.linspace(0.1, 1, 10)), 20, 50).marginals()[0]
    assert_allclose(found[:2], [0.7, 0.3], atol=0.05)


def test_local_moves_are_not_tried_where_a_zero_could_trap_them():
    assert for_local_moves(db.examples.asia(), {"dysp": "yes"}) is None


def test_without_splits_the_mini_buckets_give_the_exact_marginals():
    net = spin_glass(0)
    found = prepared(net, {}, limit=1e9)[0].marginals()
    assert_allclose(np.concatenate([found[v] for v in net.variables]), true_marginals(net, {})[0])
