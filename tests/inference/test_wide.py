"""Queries beyond the limits: exact in groups, approximate, or refused.

The sampler stops by a clock. Tests of its accuracy put `ticking` in its place.
"""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from tests.contraction.clocks import ticking
from tests.helpers import enumerate_joint, grid, marginal, random_noisy_network, run_cli

pytestmark = pytest.mark.filterwarnings("ignore:.*too poor")
TINY = {"memory_limit": 100, "time_limit": 0.2, "threads": 2}  # no exact plan fits


def pairs(roots):
    """Each two roots have a child: one clique as a whole, though any child alone is cheap."""
    rng = np.random.default_rng(0)
    parents = {f"r{i}": [] for i in range(roots)}
    parents |= {f"c{i}_{j}": [f"r{i}", f"r{j}"] for i in range(roots) for j in range(i)}
    return db.BayesNet(parents, {v: rng.dirichlet([1, 1], [2] * len(p)).T for v, p in parents.items()})


def assert_covers(posteriors, net, joint):
    """The errors of a poor sample span everything, so it covers whatever it says. Few may be poor."""
    assert np.mean([posterior.reliable for posterior in posteriors]) >= 0.9, "too often unreliable"
    for posterior in posteriors:
        lower, upper = posterior.log_evidence_bounds
        assert lower - 1e-9 <= math.log(joint.sum()) <= upper + 1e-9
        for v in posterior:
            errors = np.array(list(posterior.error(v).values()))
            misses = np.abs(posterior.array(v) - marginal(net, joint, v) / joint.sum())
            assert (misses <= 2 * errors + 1e-9).all()
            assert errors.max() < 0.1 or not posterior.reliable


def test_samples_that_are_too_often_poor_do_not_count_as_covering():
    net = grid(3)
    with ticking(0.2):
        poor = db.Engine(net, **TINY, approximate=True).query({(2, 2): 0})
    with ticking(4e-4):
        sound = db.Engine(net, **TINY, approximate=True).query({(2, 2): 0})
    joint = enumerate_joint(net, {(2, 2): 0})
    assert_covers([sound] * 9 + [poor], net, joint)
    with pytest.raises(AssertionError, match="too often unreliable"):
        assert_covers([sound] * 3 + [poor], net, joint)


def test_all_marginals_come_in_groups_where_the_whole_is_too_wide():
    net = pairs(36)
    engine = db.Engine(net, 1e6, time_limit=1)
    posterior, batch = engine.query({"r0": 1}), engine.query_batch(pd.DataFrame({"r0": [1]}))
    assert posterior.exact
    assert batch.exact.all()
    priors = {v: net.tables[v] for v in net.variables[:36]} | {"r0": [0, 1]}
    for v in net.variables[36:]:
        expected = np.einsum("cab,a,b->c", net.tables[v], *(priors[u] for u in net.parents[v]))
        assert_allclose([posterior.array(v), batch.array(v)[0]], [expected] * 2)
    assert_allclose(posterior.log_evidence, math.log(net.tables["r0"][1]))


def test_map_answers_wherever_joint_does(monkeypatch):
    def refuse(*_):
        raise db.TooLargeError("too wide")

    net, asked = grid(3), [(2, 1), (0, 2), (1, 1)]
    joint = marginal(net, enumerate_joint(net, {(2, 2): 1}), *asked)
    monkeypatch.setattr("diffbayes.inference.engine.most_probable", refuse)
    found = db.Engine(net).map(asked, {(2, 2): 1}, k=20)
    assert_allclose([math.exp(each.log_probability) for each in found], np.sort(joint, None)[::-1])
    assert_allclose([joint[tuple(each.assignment.values())] for each in found], np.sort(joint, None)[::-1])


def test_the_whole_is_planned_on_demand_and_before_pickling():
    engine = db.Engine(grid(3))
    engine.joint([(0, 0), (1, 1)])
    assert "tree" not in vars(engine._compiled.problem)
    assert "tree" in vars(pickle.loads(pickle.dumps(engine))._compiled.problem)


def test_refusals_name_the_option_only_where_it_applies():
    engine = db.Engine(grid(3), **TINY)
    for call in (engine.query, engine.mpe, lambda: engine.query_indices([(0, 0)], [[1]])):
        with pytest.raises(db.TooLargeError, match="The option `approximate`"):
            call()
    engine = db.Engine(grid(3), **TINY, approximate=True)
    for call in (lambda: engine.mpe(k=2), lambda: engine.map([(2, 2)])):
        with pytest.raises(db.TooLargeError, match="does not apply"):
            call()
    with pytest.raises(db.TooLargeError):
        db.rank_observations(engine, (2, 2))


@pytest.mark.parametrize("options", [{"seed": -1}, {"approximate": True, "time_limit": math.inf}])
def test_bad_options(options):
    with pytest.raises(ValueError, match=r"seed|finite"):
        db.Engine(grid(2), **options)


def test_what_fits_stays_exact():
    engine = db.Engine(db.examples.asia(), approximate=True)
    posterior = engine.query({"xray": "yes"})
    assert posterior.exact
    assert posterior.error("lung") == {"yes": 0, "no": 0}
    assert posterior.log_evidence_bounds == (posterior.log_evidence,) * 2
    assert engine.mpe().exact


@pytest.mark.parametrize("net", [grid(4), random_noisy_network(3, 8)], ids=["plain", "noisy"])
def test_estimates_and_search_under_every_kind_of_evidence(net):
    cut, weighed = [v for v in net.variables if net.parents[v] and len(net.states[v]) > 1][-2:]
    do, likelihoods = {cut: net.states[cut][1]}, {weighed: np.linspace(1, 4, len(net.states[weighed]))}
    tables = dict(net.tables) | {cut: np.eye(len(net.states[cut]))[1]}
    joint = enumerate_joint(db.BayesNet(dict(net.parents) | {cut: []}, tables, net.states), None, likelihoods)
    reports = []
    engine = db.Engine(net, **TINY, approximate=True, progress=lambda *done: reports.append(done))
    with ticking(4e-4):
        posterior = engine.query(likelihoods=likelihoods, do=do)
        alone = engine.query(None, [weighed], likelihoods, do)
    assert_covers([posterior, alone], net, joint)
    assert posterior.to_frame()["error"][weighed].to_dict() == posterior.error(weighed)
    assert not posterior.exact
    assert "approximate" in repr(posterior)
    assert reports

    pytest.importorskip("pytoulbar2")
    if not net.noisy:
        best = db.Engine(net, 100, approximate=True).mpe(None, likelihoods, do)
        assert_allclose(best.log_probability, math.log(joint.max()))


def test_the_search_expands_noisy_nodes(monkeypatch):
    def refuse(*_):
        raise db.TooLargeError("too wide")

    pytest.importorskip("pytoulbar2")
    monkeypatch.setattr("diffbayes.inference.engine.most_probable", refuse)
    net = random_noisy_network(3, 8)
    best = db.Engine(net, approximate=True).mpe()
    assert best.exact
    assert_allclose(best.log_probability, math.log(enumerate_joint(net).max()))


def test_impossible_evidence_is_never_answered():
    odd = db.MarkovNet(dict.fromkeys(range(5), (0, 1)), [((v, (v + 1) % 5), 1 - np.eye(2)) for v in range(5)])
    with pytest.raises((db.ImpossibleEvidenceError, db.TooLargeError), match=r"impossible|weight zero"):
        db.Engine(odd, **TINY, approximate=True).query()
    with pytest.raises(db.ImpossibleEvidenceError):
        db.Engine(db.examples.asia(), **TINY, approximate=True).query({"lung": "yes", "either": "no"})
    pytest.importorskip("pytoulbar2")
    with pytest.raises(db.ImpossibleEvidenceError):
        db.Engine(odd, 100, approximate=True).mpe()


def test_a_sample_of_one_run_warns_and_promises_nothing():
    with pytest.warns(RuntimeWarning, match="too poor"):
        posterior = db.Engine(grid(4), 100, time_limit=1e-9, approximate=True).query({(3, 3): 0})
    assert not posterior.reliable
    assert min(posterior.error((1, 1)).values()) >= 0.5


def test_each_row_of_a_batch_says_what_it_is():
    net = db.examples.asia()
    frame = pd.DataFrame({"lung": [None, "yes"], "either": ["yes", "no"]})
    with pytest.warns(RuntimeWarning, match="impossible"):
        batch = db.Engine(net, **TINY, approximate=True).query_batch(frame, ["xray", "smoke"])
    joint = enumerate_joint(net, {"either": "yes"})
    assert batch.exact.tolist() == [False, True]
    assert batch.log_evidence[1] == -math.inf
    assert batch.log_evidence_bounds[0, 1] >= math.log(joint.sum()) - 1e-9
    for v in batch.targets:
        misses = abs(batch.array(v)[0] - marginal(net, joint, v) / joint.sum())
        assert (misses <= 3 * batch.error(v)[0] + 1e-12).all()
    assert not batch.error("smoke").any()  # the evidence depends on it, and all that is summed exactly


def test_the_command_line_shows_that_an_answer_is_approximate(tmp_path):
    limits = ["--memory-limit", "100", "--time-limit", "0.1"]
    query = ["query", "asia", "-e", "dysp=yes", "-t", "xray", *limits]
    assert "--approximate" in run_cli(*query).err
    assert "+/-" in run_cli(*query, "--approximate").out
    answer = json.loads(run_cli(*query, "--approximate", "--json").out)
    assert answer["exact"] is False
    assert answer["errors"]["xray"]["yes"] > 0
    (cases := tmp_path / "cases.csv").write_text("dysp,smoke\nyes,no\n")
    assert (
        run_cli("score", "asia", cases, "-t", "xray", *limits, "--approximate", "-o", tmp_path / "o.csv").code
        == 0
    )
    row = pd.read_csv(tmp_path / "o.csv").iloc[0]
    assert str(row["exact"]).lower() == "false"
    assert row["xray=yes error"] > 0
    pytest.importorskip("pytoulbar2")
    assert "Proven" in run_cli("query", "asia", "--mpe", "--memory-limit", "100", "--approximate").out


def test_a_report_leaves_out_what_is_beyond_the_limits():
    pytest.importorskip("pygraphviz")
    from diffbayes.report import case_report

    page = case_report(db.Engine(grid(3), **TINY, approximate=True), [(0, 0)], {(2, 2): 1})
    assert "The answer is approximate" in page
    assert page.count("This section is left out") == 3
    page = case_report(db.Engine(grid(22), 1e5, time_limit=0.05), [(0, 0)], {(1, 1): 1})
    assert page.count("This section is left out") == 1  # only the advice needs the far corner
    assert "approximate" not in page


def test_a_diagnosis_network_reaches_its_published_value(data):
    pytest.importorskip("pytoulbar2")
    path = data / "formats" / "uai-mpe" / "Promedas_58.uai"
    net, states = db.load(path), list(map(int, path.with_suffix(".uai.MAP").read_text().split()[2:]))
    best = db.Engine(net, 100, time_limit=10, approximate=True).mpe(db.load_evidence(f"{path}.evid"))
    assert best.exact
    known = sum(math.log(table[tuple(states[v] for v in scope)]) for scope, table in net.factors)
    assert_allclose(best.log_probability, known)
