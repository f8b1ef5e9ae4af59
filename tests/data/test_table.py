"""One rule takes a table to variables, whichever function learns from it."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.classifiers import NaiveBayes
from diffbayes.data.table import Table
from diffbayes.data.weights import are_counts
from tests.helpers import random_network

GRAPH = {"wet": [], "slip": ["wet"], "hour": []}


def walks(count=4000, seed=0):
    rng = np.random.default_rng(seed)
    wet = rng.random(count) < 0.5
    slip = wet ^ (rng.random(count) < 0.1)
    return pd.DataFrame({"wet": wet, "slip": slip, "hour": rng.integers(0, 24, count)})


def counts_of(frame):
    return frame.value_counts().rename("n").reset_index().query("n > 0")


def slips(net):
    return db.Engine(net).query({"wet": True}).array("slip")[1]


def updated(frame, **options):
    return db.update_tables(db.fit_tables(GRAPH, walks(40), bins={"hour": 4}), frame, **options)


LEARNERS = {
    "learn_network": db.learn_network,
    "fit_tables": lambda frame, **options: db.fit_tables(GRAPH, frame, **options),
    "update_tables": updated,
}
every_learner = pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)


@every_learner
def test_weights_that_add_up_to_one_are_as_good_as_none(learn):
    frame = walks()
    plain, weighted = learn(frame), learn(frame, weights=np.full(len(frame), 1 / len(frame)))
    assert weighted == plain
    assert slips(weighted) == pytest.approx(frame["slip"][frame["wet"]].mean(), abs=0.003)


@every_learner
def test_a_table_of_counts_is_its_rows(learn):
    frame = walks()
    assert slips(learn(counts_of(frame), weights="n")) == pytest.approx(slips(learn(frame)))


@pytest.mark.parametrize(
    "learn",
    [
        *LEARNERS.values(),
        db.learn_structure,
        lambda frame, **options: db.arc_strength(frame, 1, **options),
        lambda frame, **options: db.score_structure(GRAPH, frame, **options),
        lambda frame, **options: db.learn_network(frame, lags=1, **options),
        lambda frame, **options: db.fit_tables(GRAPH | {"wet": [("wet", -1)]}, frame, **options),
    ],
)
def test_whole_weights_that_could_be_a_surveys_are_asked_about(learn):
    frame = walks(300).assign(w=np.random.default_rng(1).integers(1, 5000, 300))
    with pytest.raises(ValueError, match="`frequency_weights`"):
        learn(frame, weights="w")
    told = learn(frame, weights="w", frequency_weights=False)
    shares = learn(frame.assign(w=frame["w"] / 8192), weights="w")
    assert told.equals(shares) if isinstance(told, pd.DataFrame) else told == shares


def test_nobody_is_asked_where_the_scale_changes_nothing():
    frame, weights = walks(300), np.random.default_rng(1).integers(1, 5000, 300)
    expected = np.average(frame["slip"], weights=weights * frame["wet"])
    assert slips(db.fit_tables(GRAPH, frame, weights=weights, prior=0)) == pytest.approx(expected)


def test_a_table_of_shares_does_not_pass_for_four_rows():
    shares = walks()[["wet", "slip"]].value_counts(normalize=True).reset_index()
    with pytest.raises(ValueError, match=r"how many cases there were.*`frequency_weights`"):
        db.learn_network(shares, weights="proportion")


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from([50, 1000, 50_000]))
def test_counted_samples_are_told_from_surveys(seed, variables, rows):
    sample = db.Engine(random_network(seed, variables)).sample(rows, seed=seed)
    table = counts_of(sample)
    assert are_counts(table[list(sample)], list(sample), table["n"].to_numpy(float))
    with pytest.raises(ValueError, match="survey"):
        are_counts(sample, list(sample), np.random.default_rng(seed).integers(50, 900, rows).astype(float))


def test_dask_weighs_rows_as_pandas_does():
    frame = walks(300).assign(w=np.random.default_rng(1).integers(0, 50, 300) / 1000)
    one, other = (db.fit_tables(GRAPH, each, weights="w") for each in (frame, dd.from_pandas(frame, 3)))
    assert one.states == other.states
    np.testing.assert_allclose(one.tables["slip"], other.tables["slip"], rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "count", "is_cut"),
    [(range(12), 12, False), (range(20), 5, True), (range(100), 5, True), ([0.5, 1, 2, 4, 8, 16], 6, True)],
)
def test_a_column_gets_the_same_states_by_every_route(values, count, is_cut):
    frame = walks().assign(hour=np.random.default_rng(1).choice(values, 4000))
    nets = (
        db.learn_network(frame),
        db.fit_tables(GRAPH, frame),
        db.fit_tables(db.learn_structure(frame), frame),
    )
    assert len({net.states["hour"] for net in nets}) == 1
    assert (len(nets[0].states["hour"]), "hour" in nets[0].cuts) == (count, is_cut)


def test_undecided_arcs_survive_every_route():
    frame = walks()
    graphs = db.learn_structure(frame), db.averaged_structure(db.arc_strength(frame, 5))
    for each in (*graphs, db.learn_network(frame), *(db.fit_tables(dag, frame) for dag in graphs)):
        assert set(map(frozenset, each.undecided)) == {frozenset(["wet", "slip"])}
    assert not db.averaged_structure(db.arc_strength(frame, 5, tiers=["wet", ...])).undecided


def test_coded_rows_keep_their_numbers():
    frame = walks(50).assign(hour=lambda rows: rows["hour"].where(rows.index != 3))
    (rows,) = Table.of(frame).rows.gather(lambda part: part.reweighted(np.arange(50) % 2.0))
    assert list(rows.numbers) == [2]
    np.testing.assert_array_equal(rows.numbers[2], frame["hour"][1::2])


def test_validation_takes_the_weights_that_the_network_was_learned_with():
    table, new = counts_of(walks()), walks(500, seed=1)
    net = db.learn_network(table, weights="n")
    pd.testing.assert_frame_equal(db.validate(net, counts_of(new)), db.validate(net, new))


def test_a_classifier_reads_a_table_of_counts():
    frame = walks()[["wet", "slip"]]
    table = counts_of(frame)
    counted = NaiveBayes().fit(table[["wet"]], table["slip"], table["n"])
    whole = NaiveBayes().fit(frame[["wet"]], frame["slip"])
    np.testing.assert_allclose(counted.predict_proba(table[["wet"]]), whole.predict_proba(table[["wet"]]))


def test_a_classifier_leaves_out_the_ids_that_a_network_does():
    frame = walks(300).sort_values("slip").assign(id=range(300), name=[f"n{at}" for at in range(300)])
    X, y = frame.drop(columns="slip"), frame["slip"]
    with pytest.warns(UserWarning, match="left out 'id', 'name'") as caught:
        db.learn_network(frame), (model := NaiveBayes().fit(X, y))
    assert len(caught) == 2
    assert model.feature_importances_[2:].tolist() == [0, 0]
    assert NaiveBayes(keep=["id", "name"]).fit(X, y).feature_importances_.argmax() == 2


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_sequence_of_weight_two_is_two_sequences(gaps):
    frame = walks(120)[["wet", "slip"]].astype(object)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < gaps).assign(id=np.arange(120) // 10)
    graph, is_double = {"wet": [("wet", -1)], "slip": ["wet"]}, frame["id"] < 4
    twice = pd.concat([frame, frame[is_double].assign(id=lambda rows: rows["id"] + 100)])
    one = db.fit_tables(graph, frame.assign(w=1 + is_double), id="id", weights="w")
    other = db.fit_tables(graph, twice, id="id")
    np.testing.assert_allclose(one.transitions[0]["wet"][1], other.transitions[0]["wet"][1], rtol=1e-6)
    np.testing.assert_allclose(one.first.tables["slip"], other.first.tables["slip"], rtol=1e-6)
