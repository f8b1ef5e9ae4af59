"""The NumPy sweep beside the kernels, and the switch from one to the other."""

import math
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.contraction import assignments, paths, plain
from diffbayes.runtime import warmup
from tests.helpers import grid, naive_bayes, possible_evidence, random_network, random_noisy_network
from tests.sweeps import SWEEPS, sweeping

seeds = st.integers(0, 100_000)


def both(ask):
    """What NumPy answers, which must not have given up, and what the kernels do."""
    answers = []
    for way in SWEEPS:
        with sweeping(way):
            answers.append(ask())
            assert warmup.is_over == (way == "kernels")
    return answers


def assert_same_posteriors(net, evidence, **others):
    ours, theirs = both(lambda: db.Engine(net).query(evidence, **others))
    assert ours.log_evidence == pytest.approx(theirs.log_evidence, rel=1e-12, abs=1e-12)
    for v in theirs:
        np.testing.assert_allclose(ours.array(v), theirs.array(v), 0, 1e-12)


@settings(max_examples=30)
@given(seeds, st.sampled_from([random_network, random_noisy_network]))
def test_every_kind_of_answer_is_the_same(seed, make):
    net = make(seed)
    evidence, (first, second, *_) = possible_evidence(net, seed), net.variables
    assert_same_posteriors(net, evidence)
    assert_same_posteriors(net, {}, targets=[second], do={first: "s0"})
    ours, theirs = both(lambda: db.Engine(net).gradients(evidence))
    for v in net.variables:
        np.testing.assert_allclose(ours.indicators[v], theirs.indicators[v], 1e-12)
        np.testing.assert_allclose(ours.tables[v], theirs.tables[v], 1e-12)
    for ask in (lambda: db.Engine(net).mpe(evidence, k=4), lambda: db.Engine(net).map([first, second], k=3)):
        ours, theirs = both(ask)
        assert [each.assignment for each in ours] == [each.assignment for each in theirs]
        assert [each.log_probability for each in ours] == pytest.approx(
            [each.log_probability for each in theirs], abs=1e-12
        )


@pytest.mark.parametrize("name", ["alarm", "pigs", "water", "munin2"])
def test_standard_networks_get_the_same_answers_ties_and_draws(data, name):
    net = db.load(data / "networks" / f"{name}.bif.gz")
    case = db.Engine(net).sample(1, seed=0).iloc[0, ::5].to_dict()
    assert_same_posteriors(net, case)
    ours, theirs = both(lambda: db.Engine(net).mpe(case))
    assert ours.assignment == theirs.assignment
    pd.testing.assert_frame_equal(*both(lambda: db.Engine(net).sample(5, case, seed=1)))


def test_a_network_with_formulas_is_answered_in_numpy_too():
    b = db.NetworkBuilder()
    b.add("load", formula="gumbel(100, 8)")
    b.add("grade", ["a", "b"], table=[0.7, 0.3])
    b.add("strength", formula="lognormal(log(230 if grade == 'a' else 200), 0.08)")
    b.add("fails", ["no", "yes"], formula="load > strength")
    ours, theirs = both(lambda: db.Engine(b.build()).query({"fails": "yes"}))
    assert ours.array("grade") == pytest.approx(theirs.array("grade"), abs=1e-12)
    assert ours.mean("load") == pytest.approx(theirs.mean("load"), rel=1e-12)


def test_findings_beyond_the_range_of_float64_still_cancel():
    net, evidence = naive_bayes(800), {at: at // 400 for at in range(800)}
    with sweeping("numpy"), mock.patch.object(plain.PlainSweep, "forward", autospec=True) as forward:
        forward.side_effect = _FORWARD
        posterior = db.Engine(net).query(evidence)
    assert [call.args[1] for call in forward.call_args_list] == [plain.NUMBERS, plain.LOGS]
    assert posterior.array("c") == pytest.approx([0.3, 0.7], abs=1e-12)
    assert posterior.log_evidence == pytest.approx(400 * math.log(0.09), rel=1e-13)


_FORWARD = plain.PlainSweep.forward


@pytest.mark.parametrize("most", [0, math.inf], ids=["kernels", "numpy"])
@pytest.mark.parametrize("weight", [1, 1e-300], ids=["numbers", "logs"])
def test_either_path_draws_from_the_posterior(most, weight):
    engine, likelihoods = db.Engine(grid(3, states=3)), {(2, 2): [weight, 1, 0], (0, 2): [1, weight, 2]}
    with mock.patch.object(assignments, "MAX_PLAIN_DRAW_COST", most):
        draws = engine.sample(20_000, seed=0, likelihoods=likelihoods)
    cells = 3 * draws[1, 1].to_numpy(int) + draws[0, 2].to_numpy(int)
    shares = np.bincount(cells, minlength=9).reshape(3, 3) / len(draws)
    np.testing.assert_allclose(shares, engine.joint([(1, 1), (0, 2)], likelihoods=likelihoods), atol=0.012)


def test_a_long_loop_ends_up_compiled_and_a_long_batch_begins_so():
    engine = db.Engine(db.examples.asia())
    with sweeping("first"):
        engine.query_batch(engine.sample(10, seed=0))
        assert not warmup.is_over
        paths.allowance.spent = 0.99 * warmup.IMPORT_COST
        for _ in range(20):
            engine.query({"xray": "yes"})
        assert warmup.is_over
    with sweeping("first"):
        engine.query_batch(engine.sample(5000, seed=0))
        assert (warmup.is_over, paths.allowance.spent) == (True, 0)


def test_a_service_gets_the_kernels_at_once():
    with sweeping("first"), mock.patch.object(plain, "attempt", side_effect=AssertionError):
        assert db.Engine(db.examples.asia()).compile().query()["smoke"]["yes"] == pytest.approx(0.5)


@pytest.mark.parametrize(("is_on_disk", "covers"), [(True, False), (False, True)])
def test_more_is_done_in_numpy_to_spare_compiling_than_to_spare_loading(is_on_disk, covers):
    allowance = warmup.Allowance(paths.COMPILE_COST, lambda: is_on_disk)
    assert allowance.covers(1e6)
    assert allowance.covers(paths.COMPILE_COST / 11) == covers
    assert not allowance.covers(2 * paths.COMPILE_COST)


def test_limits_hold_in_numpy_too():
    with sweeping("numpy"), pytest.raises(db.TooLargeError):
        db.Engine(grid(12), memory_limit=1000).query()
