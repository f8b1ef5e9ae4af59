import math
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import diffbayes as db
from diffbayes.autodiff import (
    BayesNetInfAutoDiff,
    compute_elim_order,
    log_evidence,
    make_einsum_string,
    make_evidence_vectors,
    marginal_probs,
    network_poly,
)
from tests.helpers import enumerate_joint, marginal, naive_bayes, possible_evidence, random_network

DAG = {"A": [], "B": ["A"], "C": ["A"]}
PARAMS = {"A": np.array([0.5, 0.5]), "B": np.eye(2), "C": np.array([[0.8, 0.2], [0.2, 0.8]])}
enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64  # it has moved


def vectors_for(net, evidence):
    indices = {v: net.states[v].index(state) for v, state in evidence.items()}
    return make_evidence_vectors({v: len(net.states[v]) for v in net.variables}, indices)


def test_darwiches_example():
    vectors = make_evidence_vectors(dict.fromkeys(DAG, 2), {"A": 1, "B": -1, "C": 0})
    value, gradient = jax.value_and_grad(network_poly, 2)(DAG, PARAMS, vectors)
    assert make_einsum_string(DAG) == "A,B,C,A,BA,CA->"
    assert value == pytest.approx(0.1)
    np.testing.assert_allclose([gradient[v] for v in DAG], [[0.4, 0.1], [0, 0.1], [0.1, 0.4]], 1e-6)


def test_the_student_network():
    net = db.examples.student()
    evidence = {"letter": 0, "difficulty": 1, "sat": 1}
    total, posteriors = marginal_probs(net.parents, net.tables, evidence)
    assert total == pytest.approx(0.0465, abs=5e-5)
    assert posteriors["sat"].tolist() == [0, 1]
    for grade in (
        posteriors["grade"],
        BayesNetInfAutoDiff(net.parents, net.tables).infer_marginals(evidence)["grade"],
    ):
        np.testing.assert_allclose(grade, [0.104731, 0.277849, 0.617419], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_both_polynomials_have_the_native_gradients_where_tables_hold_zeros(seed):
    net = random_network(seed, 5, zeros=0.4)
    evidence = possible_evidence(net, seed)
    native = db.Engine(net).gradients(evidence)
    with enable_x64():
        for function in (log_evidence, lambda *arguments: jnp.log(network_poly(*arguments))):
            both = jax.jit(jax.value_and_grad(lambda p, e, f=function: f(net.parents, p, e), (0, 1)))
            value, (tables, indicators) = both(dict(net.tables), vectors_for(net, evidence))
            assert value == pytest.approx(math.log(enumerate_joint(net, evidence).sum()), abs=1e-12)
            for v in net.variables:
                np.testing.assert_allclose(tables[v], native.tables[v], 1e-11, 1e-12)
                np.testing.assert_allclose(indicators[v], native.indicators[v], 1e-11, 1e-12)


def test_the_einsum_string_takes_long_names_and_many_variables():
    net = random_network(0)
    vectors = vectors_for(net, evidence := possible_evidence(net, 0))
    total = np.einsum(make_einsum_string(net.parents), *vectors.values(), *net.tables.values())
    assert total == pytest.approx(enumerate_joint(net, evidence).sum())
    assert len(set(make_einsum_string(naive_bayes(300).parents)) - set(",->")) == 301


def test_evidence_may_be_traced_and_mapped():
    order = compute_elim_order(DAG, PARAMS)
    totals, posteriors = jax.jit(jax.vmap(lambda c: marginal_probs(DAG, PARAMS, {"C": c}, order)))(
        jnp.array([0, 1, -1])
    )
    np.testing.assert_allclose(totals, [0.5, 0.5, 1], 1e-6)
    np.testing.assert_allclose(posteriors["B"][:, 0], [0.8, 0.2, 0.5], 1e-6)


def test_hundreds_of_findings_do_not_underflow_in_float32():
    net = naive_bayes(201)
    evidence = {at: int(at >= 100) for at in range(201)}
    logarithm = log_evidence(net.parents, net.tables, vectors_for(net, evidence))
    assert logarithm.dtype == np.float32
    assert not jax.config.jax_enable_x64
    assert logarithm == pytest.approx(100 * math.log(0.09) + math.log(0.66), rel=1e-6)
    assert marginal_probs(net.parents, net.tables, evidence)[1]["c"][1] == pytest.approx(
        0.63 / 0.66, rel=1e-4
    )


@pytest.mark.parametrize("tiny", [1e-40, 1e-50, 1e-300, 1e-320])
@pytest.mark.parametrize("form", [np.array, list])
def test_entries_beyond_float32_keep_their_range(tiny, form):
    dag, tables = {"A": [], "B": ["A"]}, {"A": form([0.5, 0.5]), "B": form([[1, 1], [tiny, 3 * tiny]])}
    assert log_evidence(dag, tables, {"B": [0, 1]}) == pytest.approx(math.log(2 * tiny), rel=1e-6)
    assert marginal_probs(dag, tables, {"B": 1})[1]["A"].tolist() == pytest.approx([0.25, 0.75], rel=1e-5)
    logs = log_evidence(dag, tables, {"A": form([[tiny, 0], [1e300, 1e300]])})
    assert logs.tolist() == pytest.approx([math.log(tiny / 2), math.log(1e300)], rel=1e-6)
    gradient = jax.jit(jax.grad(lambda a: log_evidence(dag, tables, {"A": [a, 1.0], "B": [0, 1]})))(1.0)
    assert gradient == pytest.approx(0.25, rel=1e-5)


def test_gradients_stay_finite_where_a_ruled_out_state_is_far_likelier():
    net = naive_bayes(60, accuracy=0.99)
    vectors = vectors_for(net, {"c": 1, **dict.fromkeys(range(60), 0)})
    tables = list(net.tables.values())
    of_tables = jax.grad(
        lambda ts: log_evidence(net.parents, dict(zip(net.variables, ts, strict=True)), vectors)
    )
    gradients = of_tables(tables)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    np.testing.assert_allclose(gradients[1], [[0, 100], [0, 0]], 1e-5)


def test_likelihoods_broadcast_and_an_impossible_case_spoils_no_other():
    net = db.BayesNet(DAG, PARAMS)
    likelihoods = {"A": np.array([0.0, 2.0]), "B": np.array([[[1.0, 0], [0.5, 3]]])}
    logs = log_evidence(DAG, PARAMS, likelihoods)
    joint = enumerate_joint(net, None, {"A": [0, 2], "B": [0.5, 3]})
    np.testing.assert_allclose(logs, [[-np.inf, math.log(joint.sum())]], 1e-6)
    gradient = jax.grad(lambda p: log_evidence(DAG, p, likelihoods).sum())(PARAMS)
    np.testing.assert_allclose(
        gradient["C"] * PARAMS["C"], marginal(net, joint, "C", "A") / joint.sum(), 1e-6
    )


@pytest.mark.parametrize(
    ("evidence", "options", "message"),
    [
        ({"A": 2}, {}, "index from -1 to 1"),
        ({"A": "yes"}, {}, "index from -1 to 1"),
        ({"D": 0}, {}, "unknown variable 'D'"),
        ({"A": 0, "B": 1}, {}, "impossible"),
        ({}, {"elim_order": [(0, 1)]}, "elim_order"),
        ({}, {"elim_order": ["A", "B", "C"]}, "elim_order"),
    ],
)
def test_bad_input_is_refused(evidence, options, message):
    with pytest.raises(ValueError, match=message):
        marginal_probs(DAG, PARAMS, evidence, **options)


@pytest.mark.parametrize(
    ("package", "module", "extra"), [("jax", "autodiff", "jax"), ("dask", "cluster", "dask")]
)
def test_a_missing_extra_is_named(package, module, extra):
    script = f"import sys; sys.modules['{package}'] = None; import diffbayes.{module}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f'pip install ".[{extra}]"' in result.stderr.splitlines()[-1]
