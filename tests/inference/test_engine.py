"""Single queries."""

import math
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.errors import UnknownLabelError
from tests.helpers import enumerate_joint, grid, marginal, naive_bayes, possible_evidence, random_network

seeds = st.integers(0, 100_000)


@pytest.fixture(params=["circuit", "whole plan", "cut to the case"], scope="module")
def engine_of(request):
    def build(net, **options):
        engine = db.Engine(net, **options)
        if request.param != "circuit":
            engine._compiled.circuit = None
            engine._compiled.is_quick &= request.param == "whole plan"
        return engine

    return build


def assert_agrees(posterior, net, joint):
    assert posterior.log_evidence == pytest.approx(math.log(joint.sum()), abs=1e-12)
    for v in posterior:
        np.testing.assert_allclose(posterior.array(v), marginal(net, joint, v) / joint.sum(), 0, 1e-12)


@given(seeds)
def test_posteriors_agree_with_enumeration(engine_of, seed):
    net, rng = random_network(seed, 8, 4), np.random.default_rng(seed)
    evidence = possible_evidence(net, seed)
    likelihoods = {v: 3 * rng.random(len(net.states[v])) for v in net.variables if rng.random() < 0.3}
    joint, engine = enumerate_joint(net, evidence, likelihoods), engine_of(net)
    for targets in (None, [v for v in net.variables[::-1] if rng.random() < 0.3]):
        posterior = engine.query(evidence, targets, likelihoods)
        assert list(posterior) == list(net.variables if targets is None else targets)
        assert_agrees(posterior, net, joint)


@given(seeds)
def test_evidence_is_refused_exactly_when_it_is_impossible(engine_of, seed):
    net, rng = random_network(seed, zeros=0.7), np.random.default_rng(seed)
    evidence = {v: rng.choice(net.states[v]) for v in net.variables[1:] if rng.random() < 0.5}
    if (joint := enumerate_joint(net, evidence)).any():
        assert_agrees(engine_of(net).query(evidence, ["v0"]), net, joint)
    else:
        with pytest.raises(db.ImpossibleEvidenceError):
            engine_of(net).query(evidence, ["v0"])


def test_impossible_evidence_is_refused_where_the_targets_do_not_need_it(engine_of):
    with pytest.raises(db.ImpossibleEvidenceError, match="either=yes, lung=no, tub=no"):
        engine_of(db.examples.asia()).query({"either": "yes", "lung": "no", "tub": "no"}, ["smoke"])


@given(seeds)
def test_do_is_inference_with_the_incoming_arcs_cut(engine_of, seed):
    net, rng = random_network(seed), np.random.default_rng(seed)
    do = {v: rng.choice(net.states[v]) for v in net.variables[:2]}
    forced = {v: [state == do[v] for state in net.states[v]] for v in do}
    cut = db.BayesNet({**net.parents, **dict.fromkeys(do, ())}, {**net.tables, **forced}, net.states)
    evidence = possible_evidence(cut, seed)
    for targets in (None, net.variables[-1:]):
        assert_agrees(engine_of(net).query(evidence, targets, do=do), cut, enumerate_joint(cut, evidence))


@pytest.mark.parametrize("shuffled", [False, True])
def test_thousands_of_findings_stay_exact_in_any_order(engine_of, shuffled):
    states = np.array([0] * 2000 + [1] * 2001)
    if shuffled:
        np.random.default_rng(0).shuffle(states)
    posterior = engine_of(naive_bayes(4001)).query(dict(enumerate(states.tolist())))
    assert posterior["c"][1] == pytest.approx(0.63 / 0.66, abs=1e-11)
    assert posterior.log_evidence == pytest.approx(2000 * math.log(0.09) + math.log(0.66), rel=1e-13)


def test_a_state_that_thousands_of_findings_speak_against_is_still_possible(engine_of):
    posterior = engine_of(naive_bayes(3000)).query({**dict.fromkeys(range(2999), 0), "c": 1})
    assert posterior.log_evidence == pytest.approx(math.log(0.7) + 2999 * math.log(0.1), rel=1e-13)
    assert posterior[2999][1] == pytest.approx(0.9)


def test_a_long_chain_agrees_with_the_forward_algorithm(engine_of):
    move, steps = np.array([[0.9, 0.3], [0.1, 0.7]]), 3000
    parents = {t: [t - 1] if t else [] for t in range(steps)}
    net = db.BayesNet(parents, {t: move if t else [0.5, 0.5] for t in parents})
    likelihoods = dict(enumerate(np.random.default_rng(0).random((steps, 2)) * 1e-3))
    belief, log_total = np.full(2, 0.5), 0
    for t in range(steps):
        belief = (move @ belief if t else belief) * likelihoods[t]
        belief, log_total = belief / belief.sum(), log_total + math.log(belief.sum())
    posterior = engine_of(net).query(likelihoods=likelihoods)
    assert posterior.log_evidence == pytest.approx(log_total, rel=1e-13)
    assert posterior.array(steps - 1) == pytest.approx(belief, abs=1e-13)


@pytest.mark.both_sweeps
def test_the_student_network_gives_the_published_answer():
    posterior = db.Engine(db.examples.student()).query({"letter": "bad", "difficulty": "hard", "sat": "high"})
    assert math.exp(posterior.log_evidence) == pytest.approx(0.0465, abs=5e-5)
    assert posterior.array("grade") == pytest.approx([0.104731, 0.277849, 0.617419], abs=1e-6)


def test_states_are_labels_not_positions():
    engine = db.Engine(db.BayesNet({"a": []}, {"a": [0.2, 0.3, 0.5]}, {"a": [1, 2, 3]}))
    assert engine.query({"a": 1})["a"] == {1: 1, 2: 0, 3: 0}
    with pytest.raises(UnknownLabelError):
        engine.query({"a": 0})


def test_likelihoods_go_by_position_by_name_or_as_a_set():
    engine = db.Engine(db.examples.student())
    forms = [[1, 0, 1], {"C": 1, "B": 0, "A": 1}, {"A", "C"}]
    answers = [engine.query(likelihoods={"grade": form})["letter"]["good"] for form in forms]
    assert answers == pytest.approx([(0.362 * 0.9 + 0.3496 * 0.01) / (0.362 + 0.3496)] * 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evidence": {"smok": "yes"}}, "Did you mean 'smoke'"),
        ({"evidence": {"smoke": "Yes"}}, "Did you mean 'yes'"),
        ({"targets": ["lungs"]}, "Did you mean 'lung'"),
        ({"likelihoods": {"xray": [1, -1]}}, "not negative"),
        ({"likelihoods": {"xray": [1, math.nan]}}, "finite"),
        ({"likelihoods": {"xray": [0, 0]}}, "zero for every state"),
        ({"likelihoods": {"xray": set()}}, "zero for every state"),
        ({"likelihoods": {"xray": [1]}}, "must be 2 numbers"),
        ({"likelihoods": {"xray": ["yes", "no"]}}, "must be 2 numbers"),
        ({"likelihoods": {"xray": {"yes": 1}}}, "no weight for 'no'"),
        ({"evidence": {"xray": "yes"}, "likelihoods": {"xray": {"no"}}}, "impossible"),
        ({"evidence": {"xray": "yes"}, "do": {"xray": "no"}}, "impossible"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        db.Engine(db.examples.asia()).query(**options)


def test_a_variable_that_was_not_asked_for_has_no_answer():
    with pytest.raises(UnknownLabelError, match="not among the targets"):
        db.Engine(db.examples.asia()).query(targets="lung")["xray"]


def test_answers_do_not_share_memory(engine_of):
    engine = engine_of(db.examples.asia())
    engine.query().array("smoke")[:] = 0
    assert engine.query()["smoke"]["yes"] == pytest.approx(0.5)


def test_names_stay_text_in_html():
    posterior = db.Engine(db.BayesNet({"<b>": []}, {"<b>": [1]}, {"<b>": ["<i>"]})).query()
    assert "&lt;b&gt;" in posterior._repr_html_()
    assert "<i>" not in posterior._repr_html_()


@pytest.mark.both_sweeps
def test_an_empty_network_has_probability_one():
    assert db.Engine(db.BayesNet({}, {})).query().log_evidence == 0


def test_a_markov_network_gives_log_z(engine_of):
    net = db.MarkovNet(
        {"a": [0, 1], "b": [0, 1], "alone": [0, 1, 2]}, [(["a", "b"], [[3, 1], [2, 5]]), ([], 2)]
    )
    assert_agrees(engine_of(net).query({"b": 1}), net, enumerate_joint(net, {"b": 1}))
    with pytest.raises(ValueError, match="no arcs"):
        engine_of(net).query(do={"a": 0})


@pytest.fixture(scope="module")
def wide():
    engine = db.Engine(grid(16), threads=1)
    return engine, engine.query({(15, 15): 1})


def assert_same(posterior, expected):
    assert posterior.log_evidence == pytest.approx(expected.log_evidence, abs=1e-12)
    for v in expected:
        np.testing.assert_allclose(posterior.array(v), expected.array(v), 0, 1e-12)


def test_a_memory_limit_is_kept_by_slicing(wide):
    limit = wide[0].plan.memory // 5
    engine = db.Engine(wide[0].net, limit)
    engine.query({(0, 0): 1}, [(0, 1)])
    tracemalloc.start()
    posterior = engine.query({(15, 15): 1})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(posterior, wide[1])
    assert peak < limit + 2e6  # the planner's own arrays come on top


def test_threads_inside_a_query_change_nothing(wide):
    engine = db.Engine(wide[0].net, threads=4)
    assert engine._compiled.problem.job(np.ones(engine.net._state_count)).threads > 1
    assert_same(engine.query({(15, 15): 1}), wide[1])


def test_a_network_too_wide_as_a_whole_answers_small_queries():
    net = grid(70)
    engine = db.Engine(net)
    with pytest.raises(db.TooLargeError, match=r"needs .* of memory"):
        engine.query()
    corner = db.BayesNet(*({v: part[v] for v in grid(3).variables} for part in (net.parents, net.tables)))
    assert_agrees(engine.query({(2, 2): 0}, [(1, 1)]), corner, enumerate_joint(corner, {(2, 2): 0}))
    walls = {v: 0 for v in net.variables if v[0] % 4 == 3}
    assert len(engine.query(walls)) == 4900


def test_a_query_that_would_take_too_long_says_what_it_needs(wide):
    with pytest.raises(db.TooLargeError, match=r"needs [\d.]+ MB .* would take [\d.]+ s"):
        db.Engine(wide[0].net, 1e6, time_limit=1e-3).query()


def test_a_long_query_reports_progress_and_stops_when_interrupted():
    reports = []

    def interrupt(done, total):
        reports.append(done / total)
        raise KeyboardInterrupt

    engine = db.Engine(grid(22), 1e8, time_limit=math.inf, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        engine.query()
    assert reports[0] < 1
    assert engine.query(targets=[(0, 0)]).array((0, 0)) == pytest.approx(engine.net.tables[0, 0])


def test_one_engine_serves_many_threads(engine_of):
    engine = engine_of(grid(7))
    cases = [{v: 1} for v in engine.net.variables] * 5
    with ThreadPoolExecutor(4) as pool:
        for posterior, case in zip(pool.map(engine.query, cases), cases, strict=True):
            assert_same(posterior, engine.query(case))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_engine_survives_fork_and_pickle(wide):
    engine = db.Engine(wide[0].net, threads=2)
    engine.query({(15, 15): 0})
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(engine.query({(15, 15): 1}), wide[1])
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert_same(pickle.loads(pickle.dumps(engine)).query({(15, 15): 1}), wide[1])


def test_the_shortcut_spells_findings_as_the_network_does_and_leaves_errors_to_the_evidence():
    net = db.BayesNet({"a": [], "b": ["a"]}, {"a": [0.25, 0.75], "b": [[1, 0.2], [0, 0.8]]})
    engine = pickle.loads(pickle.dumps(db.Engine(net).compile()))
    posterior = engine._shortcut.posterior({"b": 0.0}, "a", engine)
    assert dict(posterior) == {"a": pytest.approx({0: 0.625, 1: 0.375})}
    assert type(posterior.evidence["b"]) is int
    assert engine.query({"b": None})["a"][0] == pytest.approx(0.25)
    with pytest.raises(db.ImpossibleEvidenceError, match="a=0, b=1"):
        engine.query({"a": 0, "b": 1})
