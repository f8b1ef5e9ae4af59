"""Which sampler answers, and what is said when two of them differ."""

import math
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.contraction.approximate import marginals
from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.sampler import Run
from diffbayes.contraction.approximate.tally import Estimate, Tally
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import Evidence, groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.wide import estimate_marginals
from tests.contraction.clocks import ticking
from tests.contraction.test_approximate import spin_glass, true_marginals


def estimated(net, memory):
    """The estimate, and which of the second opinions were asked for."""
    compiled = CompiledNetwork(net, Limits(memory, 0.3, 1), None)
    case = groups.Case.of(compiled, Evidence(net))
    with (
        ticking(2e-4),
        mock.patch.object(marginals.Chains, "of", wraps=marginals.Chains.of) as chains,
        mock.patch.object(marginals.Annealer, "of", wraps=marginals.Annealer.of) as annealer,
    ):
        found = estimate_marginals(compiled, case, net.variables, Clock(0.0, 0.3), 0)
    return found, {name for name, spy in (("gibbs", chains), ("annealing", annealer)) if spy.called}


@pytest.mark.parametrize(
    ("count", "strength", "memory", "opinions"),
    [
        pytest.param(2, 0.1, 1e5, set(), id="a tight bound"),
        pytest.param(4, 0.5, 3e5, {"gibbs"}, id="chains that mix"),
        pytest.param(4, 2.5, 3e5, {"gibbs", "annealing"}, id="chains that are stuck"),
        pytest.param(3, 0.7, 4e4, {"gibbs", "annealing"}, id="no memory for chains"),
    ],
)
def test_whichever_sampler_answers_its_errors_cover_the_truth(count, strength, memory, opinions):
    parts = [spin_glass(seed, 16, strength) for seed in range(count)]  # each can be enumerated
    factors = [
        (tuple(16 * at + v for v in scope), table)
        for at, part in enumerate(parts)
        for scope, table in part.factors
    ]
    found, asked = estimated(db.MarkovNet(dict.fromkeys(range(16 * count), (0, 1)), factors), memory)
    truths, log_totals = zip(*(true_marginals(part, {}) for part in parts), strict=True)
    truth, log_total = np.concatenate(truths), sum(log_totals)
    assert asked == opinions
    assert found.reliable
    assert found.bounds[0] <= log_total <= found.bounds[1]
    assert 0 < found.errors.max() < 0.15
    assert (np.abs(found.marginals - truth) <= 2 * found.errors).all()


def filled(tally, log_total, share, runs=40):
    for at in range(runs):
        p = share + 0.01 * (-1) ** at
        tally.add(Run(log_total, np.array([p, 1 - p]), 1e-6))
    return tally


def tally_of(*runs):
    return filled(Tally(np.ones(2, bool)), *runs)


@pytest.mark.parametrize(
    ("other", "error"),
    [
        pytest.param((0.0, 0.31), 0.01, id="agrees"),
        pytest.param((0.0, 0.6), 0.303, id="differs"),
        pytest.param((0.0, 0.6, 4), 0.01, id="differs but is poor"),
    ],
)
def test_the_error_spans_two_sound_answers_that_differ(other, error):
    found = Estimate(0.0, (-1.0, 1.0), np.array([0.3, 0.7]), np.full(2, 0.01), True)
    reconciled = marginals._reconciled(found, tally_of(*other))
    assert_allclose(reconciled.marginals, [0.3, 0.7])
    assert_allclose(reconciled.errors, error, atol=0.001)


@pytest.mark.parametrize(
    ("annealed", "share", "error"),
    [
        pytest.param(None, 0.3, None, id="no time to anneal"),
        pytest.param((2.0, 0.6), 0.6, 0.003, id="annealing finds more"),
        pytest.param((-2.0, 0.6), 0.3, None, id="annealing misses a region"),
        pytest.param((0.0, 0.6, 4), 0.3, 0.003, id="annealing is poor"),
        pytest.param((0.0, 0.6), 0.6, 0.303, id="both seem sound"),
    ],
)
def test_annealing_is_weighed_against_the_first_runs_where_chains_do_not_mix(annealed, share, error):
    estimator = marginals._Estimator(mock.Mock(), None, None, None, None, 0)
    annealer = annealed and mock.Mock(uncertain=np.ones(2, bool))
    with (
        mock.patch.object(marginals._Estimator, "_by_gibbs", return_value=None),
        mock.patch.object(marginals.Annealer, "of", return_value=annealer),
        mock.patch.object(marginals, "_sample", lambda _, tally, *__: filled(tally, *annealed)),
    ):
        found = estimator._by_local_moves(None, None, tally_of(0.0, 0.3), math.inf, True)
    assert found.marginals[0] == pytest.approx(share)
    assert found.reliable == (error is not None)
    assert_allclose(found.errors, error or 0.7, atol=0.001)
