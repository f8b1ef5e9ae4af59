import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.discretization.blanket import Binning
from diffbayes.learning.structure.scores import Score, Scorer
from tests.helpers import random_network


def patients(count=3000, seed=0):
    rng = np.random.default_rng(seed)
    age, dose = rng.integers(18, 90, count), rng.gamma(2, 3, count)
    ill = rng.random(count) < np.where(age >= 60, 0.8, 0.1)
    seen = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, count) + 400 * ill, "D")
    level = dose + 8 * ill + rng.normal(size=count)
    ward = rng.choice(["a", "b"], count)
    return pd.DataFrame({"age": age, "dose": dose, "ill": ill, "seen": seen, "level": level, "ward": ward})


def test_cuts_and_arcs_are_found_together():
    net = db.learn_network(patients())
    assert net.variables == tuple(patients())
    assert net.cuts["age"].tolist() == [60]
    assert set(map(frozenset, net.dag.arcs)) == set(
        map(frozenset, [("age", "ill"), ("ill", "seen"), ("ill", "level"), ("dose", "level")])
    )
    engine = db.Engine(net)
    assert engine.query({"age": 71.5})["ill"][True] == pytest.approx(0.8, abs=0.04)
    assert engine.query({"seen": "2021-06-01"})["ill"][True] > 0.99
    assert engine.query({"ill": True}).mean("level") == pytest.approx(14, abs=0.5)
    draws = engine.sample(500, seed=0, numbers=True)
    assert draws["age"].dtype == np.int64
    assert draws["age"].between(18, 89).all()
    assert (draws["seen"] == draws["seen"].dt.normalize()).all()


@pytest.mark.parametrize("method", ["orders", "tabu", "pc"])
def test_the_order_of_rows_and_columns_and_the_threads_change_nothing(method, monkeypatch):
    monkeypatch.setattr("diffbayes.learning.structure.scores._WORTH_THREADS", 0)
    frame = pd.concat([patients(600), db.Engine(random_network(2, 9)).sample(600, seed=0)], axis=1)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05)
    shuffled = frame.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    one, other = (
        db.learn_network(frame, method=method, threads=1),
        db.learn_network(shuffled, method=method, threads=3),
    )
    assert (one.dag, one.undecided, one.intervals) == (other.dag, other.undecided, other.intervals)
    for v in one.variables:
        np.testing.assert_allclose(one.tables[v], other.tables[v], rtol=1e-9)


def test_ids_and_empty_columns_are_named_and_constant_ones_stay():
    frame = patients(300).assign(
        code=[f"p{at}" for at in range(300)], row=np.arange(300), blank=" ", void=np.nan, one="x", pi=3.14
    )
    with pytest.warns(UserWarning, match="left out") as caught:
        net = db.learn_network(frame, tiers=[["code", "age"], ...], forbid=[("void", "age")])
    assert [str(each.message).split(", which")[0] for each in caught] == [
        "left out the empty columns 'blank', 'void'",
        "left out 'code', 'row'",
    ]
    assert net.variables == (*patients(), "one", "pi")
    assert not net.neighbours["one"] + net.neighbours["pi"]
    assert "row" in db.learn_network(frame[["row", "age"]], keep="row").cuts
    with (
        pytest.warns(UserWarning, match="ids"),
        pytest.raises(ValueError, match="'code' -> 'age' has a column that"),
    ):
        db.learn_network(frame[["code", "age"]], require=[("code", "age")])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (patients(5)[:0], "no rows"),
        (pd.DataFrame(index=range(3)), "no column"),
        (patients(50).assign(dose=lambda f: f["dose"].where(f.index != 7, np.inf)), "infinity in row 7"),
        (patients(5).set_axis([*"aabcde"], axis=1), "duplicate: 'a'"),
    ],
)
def test_tables_that_cannot_be_learned_from(frame, message):
    with pytest.raises(ValueError, match=message):
        db.learn_network(frame)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_rows_give_a_network(count):
    frame = patients(count)
    assert np.isfinite(db.Engine(db.learn_network(frame)).query_batch(frame).log_evidence).all()


def test_arrow_and_other_names_give_the_same():
    frame = patients(500)
    net = db.learn_network(frame)
    assert db.learn_network(pa.table(frame)) == net
    assert len(db.learn_network(frame.set_axis([3, "b", (1, 2), 0, 2.5, "a"], axis=1)).dag.arcs) == len(
        net.dag.arcs
    )


def test_no_row_is_lost_to_its_empty_cells():
    truth = db.examples.sprinkler()
    frame = db.Engine(truth).sample(20_000, seed=0)
    frame = frame.mask(np.random.default_rng(0).integers(4, size=(20_000, 1)) == np.arange(4))
    net = db.learn_network(frame)
    assert frame.isna().any(axis=1).all()
    assert db.compare(net, truth).shd == 0
    assert db.Engine(net).query({"rain": "yes"})["cloudy"] == pytest.approx(
        db.Engine(truth).query({"rain": "yes"})["cloudy"], abs=0.02
    )


def test_whole_weights_are_repeated_rows_and_the_scale_of_others_changes_nothing():
    frame, counts = patients(300), np.random.default_rng(0).integers(0, 4, 300)
    repeated = db.learn_network(frame.loc[frame.index.repeat(counts)])
    assert db.learn_network(frame.assign(n=counts), weights="n") == repeated
    small, large = (db.learn_network(frame, weights=counts * scale) for scale in (1e-3, 1000.5))
    assert (small.dag, small.states) == (large.dag, large.states)
    assert db.learn_network(frame, weights=np.full(300, 50), frequency_weights=False) == db.learn_network(
        frame
    )
    with pytest.raises(ValueError, match="`frequency_weights`"):
        db.learn_network(frame, weights=np.full(300, 50))


def test_a_state_that_never_occurs_stays_and_costs_no_arc():
    frame = patients(200)[["ill", "age"]]
    declared = frame.assign(
        ill=pd.Categorical(frame["ill"].astype(str), [*map(str, range(300)), "False", "True"])
    )
    net = db.learn_network(declared, bins=2)
    assert (len(net.states["ill"]), len(net.dag.arcs)) == (302, 1)


def test_given_bins_are_kept():
    frame = patients(1000)
    assert {len(cuts) for cuts in db.learn_network(frame, bins=3).cuts.values()} == {2}
    net = db.learn_network(frame, bins={"age": [30, 65], "dose": 4, "seen": ["2021-01-01"]})
    assert net.states["age"] == ("<30", "[30, 65)", ">=65")
    assert net.states["seen"] == ("<2021-01-01", ">=2021-01-01")
    assert np.bincount(np.searchsorted(net.cuts["dose"], frame["dose"], "right")).tolist() == [250] * 4
    with pytest.raises(ValueError, match="bins of 'age' must be a count, or rising numbers"):
        db.learn_network(frame, bins={"age": [65, 30]})
    with pytest.raises(ValueError, match="'ward' is numeric, but holds"):
        db.learn_network(frame, bins={"ward": 2})


def test_undecided_arcs_are_those_that_neither_data_nor_knowledge_direct(tmp_path):
    frame = db.Engine(db.examples.sprinkler()).sample(20_000, seed=0)
    net = db.learn_network(frame)
    assert set(map(frozenset, net.undecided)) == net.dag.cpdag().edges != set()
    db.save(net, tmp_path / "net.json")
    assert db.load(tmp_path / "net.json").undecided == net.undecided == db.fit_tables(net, frame).undecided
    assert not db.learn_network(frame, tiers=[["cloudy"], ...]).undecided


def test_a_chain_of_trends_gets_no_false_arc_from_its_bins():
    noise = np.random.default_rng(0).normal(size=(4, 20_000))
    a, b = noise[:2]
    c = a + b + noise[2] / 2
    frame = pd.DataFrame({"a": np.exp(a), "b": b, "c": c, "d": (c + noise[3] / 2) ** 3})
    assert set(db.learn_structure(frame).arcs) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert len(db.learn_structure(frame, bins=3).arcs) > 3


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from(["qnml", "bic"]))
def test_new_cuts_are_the_best_of_all(seed, name):
    rng, atoms, parents = np.random.default_rng(seed), 7, [[1], [], [0, 3], []]
    parent, other = rng.integers(2, size=(2, 400))
    x = (rng.integers(atoms, size=400) + parent * rng.integers(3, size=400)).clip(max=atoms - 1)
    child = rng.random(400) < rng.random((atoms, 2))[x, other] ** 2
    rows = CodedRows(np.array([x, parent, child, other], np.int32), np.array([atoms, 2, 2, 2]), np.ones(400))
    binning = Binning(rows, [0])

    def fair(starts):
        binning.starts[0] = np.array(starts, int)
        return Scorer(rows.recoded({0: binning.codes(0)}), Score(name)).gain(parents) - binning.cost

    binning.recut(parents, Score(name))
    found = fair(binning.starts[0])
    best = max(
        fair(starts) for count in range(1, atoms) for starts in itertools.combinations(range(1, atoms), count)
    )
    assert found == pytest.approx(best, abs=1e-3) or fair([]) > best


def test_fit_tables_cuts_numbers_against_their_neighbours():
    frame, graph = patients(), {"age": [], "ill": ["age"]}
    net = db.fit_tables(graph, frame[["age", "ill"]])
    assert net.cuts["age"].tolist() == [60]
    assert db.Engine(net).query().mean("age") == pytest.approx(frame["age"].mean(), rel=1e-3)
    assert db.fit_tables(net, frame[["age", "ill"]][:50]).intervals == net.intervals
    assert len(db.fit_tables(graph, frame[["age", "ill"]], bins=4).states["age"]) == 4
    assert db.fit_tables(net, frame[["age", "ill"]], bins={"age": [40]}).states["age"] == ("<40", ">=40")
    assert len(db.fit_tables(graph, frame[["age", "ill"]], {"age": range(18, 90)}).states["age"]) == 72


def test_dask_gives_the_same_cuts():
    dd = pytest.importorskip("dask.dataframe")
    frame, graph = patients(500)[["dose", "ill", "level"]], {"dose": [], "ill": [], "level": ["dose", "ill"]}
    one, other = db.fit_tables(graph, frame), db.fit_tables(graph, dd.from_pandas(frame, npartitions=3))
    assert one.states == other.states
    np.testing.assert_allclose(one.tables["level"], other.tables["level"])


@pytest.mark.parametrize(
    "cut",
    [
        lambda ages: pd.cut(ages, [0, 40, 60, 100]),
        lambda ages: pd.cut(ages, [-np.inf, 40, 60, np.inf], right=False),
        lambda ages: pd.qcut(ages, 4),
    ],
)
def test_the_bins_of_pandas_take_numbers_as_pandas_does(cut, tmp_path):
    frame = patients(500)[["age", "ill"]]
    binned = frame.assign(age=cut(frame["age"]))
    db.save(db.fit_tables({"age": [], "ill": ["age"]}, binned), tmp_path / "net.json")
    engine = db.Engine(db.load(tmp_path / "net.json"))
    for cases in (frame, binned):
        assert (engine.query_batch(cases).array("age").argmax(axis=1) == binned["age"].cat.codes).all()
