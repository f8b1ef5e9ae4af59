import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_noisy_network

jax = pytest.importorskip("jax")
autodiff = pytest.importorskip("diffbayes.autodiff")


@pytest.mark.parametrize("seed", [0, 4])
def test_noisy_nodes_are_differentiated_by_their_own_parameters(seed):
    net = random_noisy_network(seed, 4)
    evidence = possible_evidence(net, seed, 0.6)
    joint, indices = enumerate_joint(net, evidence), {v: net.states[v].index(s) for v, s in evidence.items()}
    found = autodiff.BayesNetInfAutoDiff(net.dag, net.definitions).infer_marginals(indices)
    assert list(found) == list(net.variables)
    for v in net.variables:
        assert_allclose(found[v], marginal(net, joint, v) / joint.sum(), atol=1e-5)

    vectors = {v: np.eye(len(net.states[v]))[at] for v, at in indices.items()}
    assert_allclose(autodiff.network_poly(net.dag, net.definitions, vectors), joint.sum(), rtol=1e-5)
    slopes = jax.jit(jax.grad(lambda params: autodiff.log_evidence(net.dag, params, vectors)))(
        net.definitions
    )
    assert any(node.causes for node in net.noisy.values())
    for v, node in db.Engine(net).gradients(evidence).noisy.items():
        for (_, ours), (_, theirs) in zip(slopes[v].parameters, node.parameters, strict=True):
            assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_an_effect_with_100_causes():
    tables = dict.fromkeys(range(100), (0.9, 0.1)) | {100: db.noisy_or(dict.fromkeys(range(100), 0.2))}
    net = db.BayesNet(dict.fromkeys(range(100), ()) | {100: range(100)}, tables)
    found = autodiff.log_evidence(net.dag, net.definitions, {100: [0.0, 1.0]})
    assert_allclose(found, np.log(1 - 0.98**100), rtol=1e-4)
    with pytest.raises(ValueError, match="pass its `definitions`"):
        autodiff.log_evidence(net.dag, tables, {})
