"""Rows in which a variable was set."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.data.rows import Rows
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure.scores import SCORES, Score, Scorer
from diffbayes.report import network
from tests.helpers import run_cli

pytestmark = pytest.mark.filterwarnings("ignore:passed over columns")

CHAIN = {"a": [], "b": ["a"], "c": ["b"], "d": ["c"]}
FOLLOWS = [[0.85, 0.2], [0.15, 0.8]]
NET = db.BayesNet(
    CHAIN, {"a": [0.6, 0.4]} | dict.fromkeys("bcd", FOLLOWS), dict.fromkeys("abcd", ("no", "yes"))
)


def states(count=1500, **do):
    """Observed rows, and as many in which each variable of `do` is set."""
    engine = db.Engine(NET)
    parts = [engine.sample(count, seed=0).assign(set=None)]
    parts += [engine.sample(count, seed=1 + at, do={v: do[v]}).assign(set=v) for at, v in enumerate(do)]
    return pd.concat(parts, ignore_index=True)


def numbers(count=1000, value=None):
    """The chain with slopes of 1 and standard normal noise. In half of the rows, b is set."""
    rng = np.random.default_rng(1)
    a, b, c, d, chosen = rng.normal(size=(5, 2 * count))
    is_set = np.arange(2 * count) >= count
    b = np.where(is_set, 2 + chosen if value is None else value, a + b)
    return pd.DataFrame({"a": a, "b": b, "c": b + c, "d": b + c + d, "set": np.where(is_set, "b", "")})


def with_gaps(frame):
    gaps = np.random.default_rng(99).random(frame.shape) < 0.2
    return frame.mask(gaps & (frame.columns != "set"))


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("weights", ["whole", "fractional"])
def test_a_variable_is_scored_on_the_rows_in_which_it_was_not_set(name, weights):
    rng = np.random.default_rng(0)
    sizes = np.array([2, 3, 40, 4])
    cells = rng.integers(sizes[:, None], size=(4, 200)).astype(np.int32)
    counts = rng.integers(1, 3, 200).astype(float) if weights == "whole" else rng.random(200) + 1
    flags = {1: rng.random(200) < 0.3, 2: rng.random(200) < 0.4}
    scorer = Scorer(Rows(cells, sizes, counts, {}, flags), Score(name))
    for v, parents in product(range(4), [[], [0], [1, 3], [0, 2, 3]]):
        alone = Scorer(
            CodedRows(cells, sizes, counts).reweighted(counts * ~flags.get(v, np.False_)), Score(name)
        )
        parents = [u for u in parents if u != v]
        assert scorer.family(v, parents) == pytest.approx(alone.family(v, parents), abs=1e-4)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", ["states", "numbers", "one number", "bins"])
def test_experiments_decide_arcs_that_observation_cannot(kind, gaps):
    frame = states(b="yes") if kind == "states" else numbers(value=3.0 if kind == "one number" else None)
    frame = with_gaps(frame) if gaps else frame
    options = {"bins": 4, "max_parents": 1} if kind == "bins" else {}
    net = db.learn_network(frame, interventions="set", **options)
    assert (net.dag.arcs, net.undecided) == (NET.dag.arcs, frozenset())
    assert len(db.learn_structure(frame[: len(frame) // 2], interventions="set", **options).undecided) == 3


def test_what_no_experiment_reaches_stays_undecided():
    found = db.learn_structure(states(d="yes"), interventions="set")
    assert ("c", "d") in set(found.arcs) - found.undecided
    assert set(map(frozenset, found.undecided)) == {frozenset("ab"), frozenset("bc")}
    assert len(db.learn_structure(states(d="yes")[:1503], interventions="set").undecided) == 3


def batches(kind):
    """Each experiment is a batch, which shifts the unrelated e and f as well."""
    frame = states(b="yes") if kind == "states" else numbers()
    shifts = np.random.default_rng(2).normal(size=(2, len(frame))) + 2 * (frame["set"] == "b").to_numpy()
    return frame.assign(**dict(zip("ef", shifts > 1 if kind == "states" else shifts, strict=True)))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", ["states", "numbers"])
def test_the_side_effects_of_an_experiment_are_no_arcs(kind, gaps):
    frame = with_gaps(batches(kind)) if gaps else batches(kind)
    with pytest.warns(UserWarning, match="also shift 'e', 'f' where"):
        net = db.learn_network(frame, interventions="set")
    assert (net.variables, net.dag.arcs, net.undecided) == (tuple("abcdef"), NET.dag.arcs, frozenset())
    averaged = db.averaged_structure(db.arc_strength(frame, 3, interventions="set"))
    assert averaged.variables == net.variables
    assert {v for arc in averaged.arcs for v in arc} == set("abcd")


def test_a_number_that_was_set_far_out_gains_nothing_by_switching_on_noise():
    frame = numbers(value=9.0).assign(coin=np.random.default_rng(2).choice(["heads", "tails"], 2000))
    assert db.learn_structure(frame, interventions="set").arcs == NET.dag.arcs


@pytest.mark.parametrize("method", ["orders", "tabu"])
def test_a_shift_that_the_set_variable_explains_is_its_effect(method):
    is_set = np.arange(400) >= 200
    cure = np.random.default_rng(0).normal(size=400) + is_set
    frame = pd.DataFrame({"drug": is_set, "cure": cure, "set": np.where(is_set, "drug", "")})
    assert db.learn_structure(frame, interventions="set", method=method).arcs == (("drug", "cure"),)


def test_em_finds_the_maximum_of_the_truncated_likelihood():
    frame = with_gaps(states(60, b="yes", c="no"))
    frame["weight"] = np.random.default_rng(0).integers(1, 4, len(frame))
    options = {"interventions": "set", "weights": "weight", "frequency_weights": True, "tolerance": 1e-13}
    net, history = db.fit_tables(CHAIN, frame, prior=0, return_history=True, **options)
    counts = {v: np.zeros(net.tables[v].shape) for v in CHAIN}
    log_likelihood = 0
    for row in frame.to_dict("records"):
        choices = [range(2) if pd.isna(row[v]) else [net.states[v].index(row[v])] for v in CHAIN]
        filled = [dict(zip(CHAIN, own, strict=True)) for own in product(*choices)]
        entries = [
            {v: (at[v], *(at[u] for u in CHAIN[v])) for v in CHAIN if v != row["set"]} for at in filled
        ]
        chances = [math.prod(net.tables[v][index] for v, index in own.items()) for own in entries]
        log_likelihood += row["weight"] * math.log(sum(chances))
        for own, chance in zip(entries, chances, strict=True):
            for v, index in own.items():
                counts[v][index] += row["weight"] * chance / sum(chances)
    assert history["log_likelihood"].iloc[-1] == pytest.approx(log_likelihood)
    for v in CHAIN:
        assert net.tables[v] == pytest.approx(counts[v] / counts[v].sum(axis=0), abs=1e-5)


def test_set_rows_teach_neither_a_table_nor_its_prior():
    frame = states(100, b="yes")
    net = db.fit_tables(CHAIN, frame, interventions="set")
    assert net.tables["b"] == pytest.approx(db.fit_tables(CHAIN, frame[:100]).tables["b"])
    assert net.tables["c"] == pytest.approx(db.fit_tables(CHAIN, frame).tables["c"])
    assert [net.support[v].sum() for v in "bc"] == [100, 200]
    updated = db.update_tables(net, frame[100:])
    assert updated.tables["b"] == pytest.approx(net.tables["b"])
    assert updated.experience["c"].sum() == pytest.approx(net.experience["c"].sum() + 100)


@pytest.mark.parametrize("gaps", [False, True])
def test_set_rows_teach_no_regression(gaps):
    frame = numbers(value=9.0)
    frame = with_gaps(frame) if gaps else frame
    net = db.fit_tables(CHAIN, frame, interventions="set")
    for each in (net, db.update_tables(net, frame[1000:])):
        found = db.Engine(each).query({"a": 1.0})
        assert (found.mean("b"), found.std("b"), found.mean("c")) == pytest.approx((1, 1, 1), abs=0.15)
        assert db.Engine(each).query().mean("a") == pytest.approx(0, abs=0.1)
        assert each.regressions["b"].rows == frame["b"][:1000].count()


def test_set_values_do_not_shift_the_numbers_of_an_interval():
    frame = numbers(value=9.0)
    net = db.fit_tables({"b": []}, frame, bins=3, interventions="set")
    assert db.Engine(net).query().mean("b") == pytest.approx(frame["b"][:1000].mean(), abs=0.03)


@pytest.mark.parametrize("frame", [states(300, b=[0.5, 0.5])[300:], numbers(300)[300:]])
def test_a_variable_that_is_always_set_has_no_parents(frame):
    net = db.learn_network(frame, interventions="set")
    assert set(net.dag.arcs) == {("b", "c"), ("c", "d")}
    assert not net.undecided


@pytest.mark.parametrize("cell", ["a, b", "b+a", ["a", "b"], ("b", "a", "other")])
def test_a_cell_may_name_several_variables(cell):
    frame = states(50).assign(other=0, set=["None"] * 30 + [cell] * 20)
    net = db.fit_tables(CHAIN, frame, prior=0, interventions="set")
    assert [net.experience[v].sum() for v in "abc"] == [30, 30, 50]


def test_errors():
    frame = states(50, b="yes")
    with pytest.raises(db.UnknownLabelError, match="'set' says that 'B1' was set"):
        db.learn_network(frame.replace({"set": {"b": "B1"}}), interventions="set")
    with pytest.raises(db.UnknownLabelError, match="unknown column 'sat'"):
        db.fit_tables(CHAIN, frame, interventions="sat")
    for options in ({"method": "pc"}, {"lags": 1}):
        with pytest.raises(ValueError, match=r"experiments|independent rows"):
            db.learn_network(frame, interventions="set", **options)


def test_partitions_give_the_same_tables():
    dask = pytest.importorskip("dask.dataframe")
    frame = with_gaps(states(100, b="yes"))
    parted = db.fit_tables(CHAIN, dask.from_pandas(frame, npartitions=2), interventions="set")
    assert parted.tables["b"] == pytest.approx(db.fit_tables(CHAIN, frame, interventions="set").tables["b"])


def test_resamples_and_the_report_know_of_them(monkeypatch):
    frame = states(b="yes")
    averaged = db.averaged_structure(db.arc_strength(frame, 6, interventions="set"))
    assert (averaged.arcs, averaged.undecided) == (NET.dag.arcs, frozenset())
    net = db.learn_network(frame, interventions="set")
    searched = []
    monkeypatch.setattr(
        network, "arc_strength", lambda *given, **options: searched.append((given[0], options))
    )
    assert "was set in 1,500 of them" in network.network_report(net, frame, resamples=3)
    ((table, options),) = searched
    assert table[options["interventions"]].tolist() == [""] * 1500 + ["b"] * 1500


def test_the_score_adds_up_each_family_on_its_own_rows():
    frame = states(200, b="yes")
    parts = [({"a": []}, frame, 1), ({"a": [], "b": ["a"]}, frame[:200], 1), ({"a": []}, frame[:200], -1)]
    expected = sum(sign * db.score_structure(dag, rows, "bdeu") for dag, rows, sign in parts)
    assert db.score_structure({"a": [], "b": ["a"]}, frame, "bdeu", interventions="set") == pytest.approx(
        expected
    )


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = states(b="yes", d="no")
    frame.to_csv("rows.csv", index=False, na_rep="NA")
    assert (
        run_cli("discover", "rows.csv", "--interventions", "set", "--ignore", "d", "-o", "net.json").code == 0
    )
    net = db.load("net.json")
    assert (net.dag.arcs, net.undecided) == (NET.dag.arcs[:2], frozenset())
    assert run_cli("learn", "net.json", "rows.csv", "-o", "again.json").code == 0
    assert db.load("again.json").tables["b"] == pytest.approx(np.array(FOLLOWS), abs=0.03)
    assert run_cli("report", "net.json", "rows.csv", "--resamples", "2", "-o", "net.html").code == 0
