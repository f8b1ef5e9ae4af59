import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure import deadline
from diffbayes.learning.structure.scores import Score, Scorer
from tests.helpers import all_dags, grid, random_network

METHODS = ["orders", "tabu", "pc"]
seeds = st.integers(0, 10**6)


def rows_of(net, count, seed=0):
    return db.Engine(net).sample(count, seed=seed).rename(columns=str)


def scorer_of(frame, name):
    states = np.array([pd.factorize(frame[v])[0] for v in frame], np.int32)
    return Scorer(CodedRows(states, states.max(axis=1).astype(int) + 1, np.ones(len(frame))), Score(name))


def optimum(scorer, count):
    """The best score of any graph, by dynamic programming over the sets of variables."""
    best = {frozenset(): 0.0}
    for size in range(1, count + 1):
        for members in map(frozenset, itertools.combinations(range(count), size)):
            best[members] = max(
                best[members - {last}] + scorer.family(last, parents)
                for last in members
                for number in range(size)
                for parents in itertools.combinations(members - {last}, number)
            )
    return best[frozenset(range(count))]


@pytest.mark.parametrize("score", ["sparse", "bic"])
def test_the_default_finds_the_optimum_on_small_networks(score):
    hits = []
    for seed in range(60):
        frame = rows_of(random_network(seed, 4 + seed % 3), [100, 1000, 5000][seed // 3 % 3], seed)
        dag, scorer, names = db.learn_structure(frame, score=score), scorer_of(frame, score), list(frame)
        found = sum(scorer.family(at, map(names.index, dag.parents[v])) for at, v in enumerate(names))
        hits.append(found - optimum(scorer, len(names)))
    assert max(hits) < 1e-5
    assert np.mean(np.array(hits) > -1e-5) >= 0.95


def test_parity_is_found_although_no_single_parent_helps():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(500, 2)), columns=["a", "b"])
    assert len(db.learn_structure(frame.assign(c=frame["a"] ^ frame["b"])).arcs) == 2


def test_tabu_ends_where_no_single_step_helps():
    frame = rows_of(random_network(3, 8), 2000)
    dag, names, scorer = (
        db.learn_structure(frame, method="tabu", score="bic"),
        list(frame),
        scorer_of(frame, "bic"),
    )

    def gain(arcs):
        return scorer.gain([[names.index(u) for u, child in arcs if child == v] for v in names])

    arcs = set(dag.arcs)
    steps = [arcs ^ {arc} for arc in itertools.permutations(names, 2)] + [arcs ^ {a, a[::-1]} for a in arcs]
    for step in steps:
        try:
            db.DAG.from_arcs(step)
        except ValueError:
            continue
        assert gain(step) <= gain(arcs) + 1e-5


@given(seeds)
def test_pc_with_a_perfect_test_returns_the_true_class(seed):
    truth = random_network(seed, 2 + seed % 9).dag
    frame = pd.DataFrame(dict.fromkeys(truth, ("x", "y")))
    assert db.learn_structure(frame, method="pc", test=truth.independent).cpdag() == truth.cpdag()


@pytest.mark.parametrize("options", [{}, {"method": "pc"}, {"method": "pc", "score": "bic"}])
def test_every_method_recovers_a_plain_network(options):
    arcs = [("a", "c"), ("b", "c"), ("c", "d"), ("d", "e")]
    copy, mix = [[0.8, 0.3], [0.2, 0.7]], [[[0.9, 0.5], [0.6, 0.1]], [[0.1, 0.5], [0.4, 0.9]]]
    truth = db.BayesNet(
        db.DAG.from_arcs(arcs), {"a": [0.5, 0.5], "b": [0.4, 0.6], "c": mix, "d": copy, "e": copy}
    )
    assert db.compare(db.learn_structure(rows_of(truth, 20_000), **options), truth).shd == 0


@pytest.mark.parametrize(("name", "least"), [("alarm", 0.85), ("child", 0.9), ("win95pts", 0.75)])
def test_standard_networks_are_recovered(data, name, least):
    truth = db.load(data / "networks" / f"{name}.bif.gz")
    assert db.compare(db.learn_structure(rows_of(truth, 5000)), truth).f1 >= least


@settings(max_examples=40)
@given(seeds, st.sampled_from(METHODS))
def test_knowledge_always_holds(seed, method):
    rng, frame = np.random.default_rng(seed), rows_of(random_network(seed, 7 + seed % 7), 400)
    frame = frame.mask(rng.random(frame.shape) < 0.05 * (seed % 2))
    order, most = rng.permutation(list(frame)).tolist(), int(rng.integers(1, 4))
    required = [(order[rng.integers(at)], order[at]) for at in range(1, len(order)) if rng.random() < 0.3]
    forbidden = [
        arc for arc in itertools.permutations(order, 2) if rng.random() < 0.3 and arc not in required
    ]
    tiers = [order[:2], ..., order[-2:]]
    with warnings.catch_warnings(action="ignore"):
        dag = db.learn_structure(
            frame,
            method=method,
            require=required,
            forbid=forbidden,
            tiers=tiers,
            max_parents=most,
            max_cost=400,
        )
    rank = {v: (v not in tiers[0]) + (v in tiers[2]) for v in order}
    assert set(required) <= set(dag.arcs)
    assert not set(forbidden) & set(dag.arcs)
    assert all(rank[parent] <= rank[child] for parent, child in dag.arcs)
    assert max(map(len, dag.parents.values())) <= most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": [("rain", "wet")], "forbid": [("rain", "wet")]}, "'rain' -> 'wet' is forbidden"),
        (
            {"require": [("wet", "rain")], "tiers": [["rain"], ["wet"]]},
            "'wet' -> 'rain' goes against the tiers",
        ),
        ({"require": [("wet", "rain"), ("rain", "wet")]}, "required arcs form a cycle: .*'wet'"),
        ({"require": [("rain", "wet"), ("sun", "wet")], "max_parents": 1}, "'wet' has the required parents"),
        ({"require": [("rain", "wet")], "start": {"wet": [], "rain": ["wet"]}}, "starting arcs form a cycle"),
        (
            {"forbid": [("rain", "wet")], "start": {"rain": [], "wet": ["rain"]}},
            "starting arc 'rain' -> 'wet'",
        ),
        ({"tiers": [["rain"], ["wet", "rain"]]}, "'rain' is in two tiers"),
        ({"forbid": [("rian", "wet")]}, "Did you mean 'rain'"),
        ({"require": ("rain", "wet")}, "an arc is a"),
        ({"max_parents": -1}, "max_parents"),
        ({"method": "best"}, "one of orders, tabu, pc"),
        ({"score": "aic"}, "one of sparse, qnml"),
        ({"alpha": 0.05}, "are for `method=pc`"),
        ({"bins": 0}, "`bins` must be"),
    ],
)
def test_contradictions_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        db.learn_structure(pd.DataFrame(dict.fromkeys(["rain", "wet", "sun"], ("no", "yes"))), **options)


@pytest.mark.parametrize("method", ["orders", "tabu"])
def test_a_search_from_a_start_does_not_end_below_it(method):
    truth = random_network(5, 14)
    frame, options = rows_of(truth, 3000).astype(str), {"score": "bic"}
    dag = db.learn_structure(frame, start=truth, method=method, **options)
    assert db.score_structure(dag, frame, **options) >= db.score_structure(truth.dag, frame, **options)


def test_the_cost_is_bounded_and_removed_arcs_are_named():
    truth = grid(6, states=3)
    frame = rows_of(truth, 20_000)
    with pytest.warns(UserWarning, match=r"removed \d+ arcs, such as .* -> .* raise `max_cost` from 5000"):
        narrow = db.learn_network(frame, max_cost=5000)
    wide = db.learn_network(frame)
    assert db.Engine(narrow).plan.multiply_adds <= 5000 < db.Engine(wide).plan.multiply_adds
    assert set(narrow.dag.arcs) < set(wide.dag.arcs)
    assert len(narrow.dag.arcs) > len(wide.dag.arcs) / 2


def test_a_hopeless_size_is_refused_with_an_estimate():
    with pytest.raises(db.TooLargeError, match=r"3,000 columns and 2 rows would take about \d+ seconds"):
        db.learn_network(pd.DataFrame(np.zeros((2, 3000))), time_limit=1)


@pytest.mark.parametrize("method", METHODS)
def test_progress_rises_to_the_end_and_can_stop_the_search(method):
    frame, shares = rows_of(random_network(1, 12), 500).assign(x=np.arange(500) / 7), []
    db.learn_network(frame, method=method, progress=lambda done, total: shares.append(done / total))
    assert shares == sorted(shares)
    assert shares[0] < 0.1 < shares[-1] == 1

    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        db.learn_network(frame, method=method, progress=stop)


def test_compare_counts_pairs_as_their_classes_mark_them():
    truth = db.DAG.from_arcs([("a", "c"), ("b", "c"), ("c", "d")])
    found = db.compare(db.DAG.from_arcs([("a", "c"), ("b", "c"), ("a", "d")]), truth)
    assert (found.shd, found.extra, found.missing, found.misoriented) == (2, (("a", "d"),), (("c", "d"),), ())
    assert (found.precision, found.recall, found.f1) == (2 / 3, 2 / 3, 2 / 3)
    assert len(db.compare(db.DAG.from_arcs([("a", "c"), ("c", "b"), ("c", "d")]), truth).misoriented) == 3
    with pytest.raises(ValueError, match="only one of the two graphs has 'b', 'd'"):
        db.compare({"a": [], "c": []}, truth)


def test_only_equivalent_graphs_compare_as_equal():
    for one, other in itertools.product(all_dags(3), repeat=2):
        found = db.compare(one, other)
        assert (found.shd == 0) == (found.f1 == 1) == (one.cpdag() == other.cpdag())
        assert found.shd == db.compare(other, one).shd


@pytest.mark.parametrize(("rows", "states"), [(30, 2), (100, 2), (100, 5), (500, 8), (2000, 20)])
def test_pure_noise_gets_next_to_no_arcs_however_thin_its_tables(rows, states):
    frame = pd.DataFrame(np.random.default_rng(0).integers(states, size=(rows, 9))).astype(str)
    assert len(db.learn_structure(frame).arcs) <= 1


def test_all_rows_find_the_weak_arc_that_the_sample_for_exploring_misses(monkeypatch):
    monkeypatch.setattr("diffbayes.learning.structure.search._ROWS_TO_EXPLORE_ON", 200)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(20_000, 12))).astype(str)
    frame[1] = frame[1].where(rng.random(20_000) < 0.2, frame[0])
    frame[2] = frame[2].where(rng.random(20_000) < 0.94, frame[1])
    assert db.learn_structure(frame).cpdag().edges == {frozenset((0, 1)), frozenset((1, 2))}


def test_an_undecided_arc_has_no_direction_even_in_a_collider():
    truth = db.DAG.from_arcs([("a", "c"), ("b", "c"), ("c", "d")])
    found = db.compare(db.DAG({**truth.parents, "d": ["a"]}, undecided=[("b", "c")]), truth)
    assert found.to_frame().values.tolist() == [
        ["a", "d", "extra"],
        ["c", "d", "missing"],
        ["b", "c", "misoriented"],
    ]


@pytest.mark.parametrize("rows", [2, 4, 7, 12, 20, 30])
def test_a_tiny_table_of_noise_gets_no_arcs(rows):
    rng = np.random.default_rng(rows)
    tables = [np.char.add("s", rng.integers(states, size=(rows, 7)).astype(str)) for states in (2, 4, rows)]
    for table in (*tables, rng.normal(size=(rows, 7))):
        assert db.learn_structure(pd.DataFrame(table), keep=range(7)).arcs == ()


def test_a_tiny_table_keeps_a_plain_dependence():
    frame = pd.DataFrame({"switch": ["on", "off"] * 8, "lamp": ["lit", "dark"] * 8, "day": [*"aabb"] * 4})
    assert db.learn_structure(frame).cpdag().edges == {frozenset(("switch", "lamp"))}


def answers(names, count, rng):
    """Each answer is the last one again in half of the rows, and otherwise random."""
    columns = [rng.choice([*"wxyz"], count)]
    for _ in names[1:]:
        columns.append(np.where(rng.random(count) < 0.5, columns[-1], rng.choice([*"wxyz"], count)))
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def chain(names):
    return set(map(frozenset, itertools.pairwise(names)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("skipping", [200, 2000])
def test_rows_that_skip_a_block_take_no_arc_away(method, skipping):
    rng = np.random.default_rng(0)
    frame = pd.concat([answers("abcdef", 200, rng), answers("pqr", 200 + skipping, rng)], axis=1)
    found = set(map(frozenset, db.learn_structure(frame, method=method).arcs))
    assert found == chain("abcdef") | chain("pqr")


def test_blocks_that_no_row_has_together_each_keep_their_arcs():
    rng = np.random.default_rng(0)
    forms = ["abcd", "efgh", "ijkl", "mnop"]
    frame = pd.concat([answers(form, 150, rng) for form in forms], ignore_index=True)
    assert set(map(frozenset, db.learn_structure(frame).arcs)) == set().union(*map(chain, forms))


def test_rows_that_skip_a_block_of_noise_invent_no_arcs():
    frame = pd.DataFrame(np.random.default_rng(0).choice([*"xyz"], (3000, 8)))
    frame.iloc[150:, :6] = None
    assert db.learn_structure(frame).arcs == ()


def test_rows_that_skip_some_numbers_leave_their_trends():
    a, b, c, d, e = np.random.default_rng(0).normal(size=(5, 1200))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "sum": a + b + c + d, "echo": a + b + c + d + e})
    frame.iloc[300:, :3] = np.nan
    assert set(db.learn_structure(frame).arcs) == {("a", "sum"), ("b", "sum"), ("c", "sum"), ("sum", "echo")}


@given(seeds)
def test_pc_finds_the_true_class_when_pairs_without_an_arc_are_forbidden(seed):
    truth, rng = random_network(seed, 3 + seed % 7).dag, np.random.default_rng(seed)
    apart = set(itertools.combinations(truth, 2)) - {*truth.arcs, *(arc[::-1] for arc in truth.arcs)}
    forbid = [arc for pair in sorted(apart, key=str) if rng.random() < 0.5 for arc in (pair, pair[::-1])]
    frame = pd.DataFrame(dict.fromkeys(truth, ("x", "y")))
    dag = db.learn_structure(frame, method="pc", test=truth.independent, forbid=forbid)
    assert dag.cpdag() == truth.cpdag()


@pytest.mark.parametrize("method", ["orders", "tabu"])
@pytest.mark.parametrize("scale", [1e9, 1e15])
def test_a_search_on_huge_counts_ends_by_itself(method, scale):
    frame = rows_of(db.examples.asia(), 500)
    weights = np.random.default_rng(0).integers(scale, 3 * scale, 500)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "the search stopped")
        dag = db.learn_structure(frame, weights=weights, frequency_weights=True, method=method, time_limit=20)
    assert {"lung", "either"} in map(set, dag.arcs)


@pytest.fixture
def clock(monkeypatch):
    """One on which a second passes at each look. It tells how many have."""
    seconds = itertools.count()
    monkeypatch.setattr(deadline, "_now", lambda: next(seconds))
    return lambda: next(seconds)


@pytest.mark.parametrize("method", ["orders", "tabu"])
@pytest.mark.parametrize("lags", [None, 1])
def test_at_the_time_limit_a_search_gives_its_best_graph_so_far(method, lags, clock):
    rng = np.random.default_rng(0)
    frame = answers("abcdefgh", 400, rng).assign(x=rng.normal(size=400), y=rng.normal(size=400))
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    with pytest.warns(UserWarning, match="stopped at `time_limit`"):
        net = db.learn_network(frame, method=method, lags=lags, time_limit=16, require=[("x", "y")])
    assert clock() < 32
    assert "x" in net.parents["y"]
    assert sum(map(len, net.parents.values())) > 2


def test_at_the_time_limit_the_cost_is_still_bounded(clock):
    with pytest.warns(UserWarning, match="time_limit|max_cost"):
        net = db.learn_network(rows_of(grid(6, states=3), 5000), max_cost=2000, time_limit=3)
    assert net.dag.arcs
    assert db.Engine(net).plan.multiply_adds <= 2000


def test_pc_has_no_graph_to_give_at_the_time_limit(clock):
    with pytest.raises(db.TooLargeError, match="PC's tests did not end within `time_limit`"):
        db.learn_structure(answers("abcdefgh", 400, np.random.default_rng(0)), method="pc", time_limit=10)


def test_at_the_time_limit_the_finished_resamples_count(clock):
    frame = answers("abc", 400, np.random.default_rng(0))
    with pytest.warns(UserWarning, match=r"only \d+ of the 200 resamples"):
        strengths = db.arc_strength(frame, time_limit=300, threads=1)
    assert strengths["strength"].iloc[0] == 1
    with pytest.raises(db.TooLargeError, match="no resample"):
        db.arc_strength(frame, time_limit=2, threads=1)
