"""Filtering, smoothing and paths, against the unrolled network and against hmmlearn."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM

import diffbayes as db
from tests.helpers import enumerate_joint, marginal
from tests.temporal.models import findings, hmm, random_dynamic, random_hmm, umbrella, with_gaps


def assert_as_unrolled(dbn, frame, steps=None):
    engine, evidence = db.Engine(dbn.unroll(len(frame))), findings(frame)
    filtered, smoothed, whole = dbn.filter(frame), dbn.smooth(frame), engine.query(evidence)
    assert dbn.log_likelihood(frame) == pytest.approx(whole.log_evidence, abs=1e-9)
    for step in steps or range(len(frame)):
        so_far = engine.query(findings(frame[: step + 1]))
        assert filtered.log_evidence[: step + 1].sum() == pytest.approx(so_far.log_evidence, abs=1e-9)
        for v in dbn.variables:
            assert np.allclose(filtered.array(v)[step], so_far.array((v, step)), rtol=1e-9, atol=0)
            assert np.allclose(smoothed.array(v)[step], whole.array((v, step)), rtol=1e-9, atol=0)
    for v in dbn.variables:  # one target alone may take a shorter way
        assert np.allclose(dbn.smooth(frame, v).array(v), smoothed.array(v), rtol=1e-9, atol=1e-100)
    path = findings(dbn.most_probable_path(frame))
    assert evidence.items() <= path.items()
    assert engine.query(path).log_evidence == pytest.approx(engine.mpe(evidence).log_probability, abs=1e-9)


@pytest.mark.parametrize("seed", range(80))
def test_answers_are_those_of_the_unrolled_network(seed):
    dbn = random_dynamic(seed)
    assert_as_unrolled(dbn, with_gaps(dbn.sample(1 + seed % 8, seed=seed), seed))


@pytest.mark.parametrize("seed", range(20))
def test_long_sequences_whose_rows_repeat_agree_too(seed):
    dbn = random_dynamic(seed, variables=2)
    assert_as_unrolled(dbn, with_gaps(dbn.sample(200, seed=seed), seed, (0.5, 1)), [0, 1, 2, 90, 199])


def test_unrolling_uses_the_first_table_until_all_parents_exist():
    first = db.BayesNet({"x": []}, {"x": [0.9, 0.1]})
    copy, flip = ([("x", -1)], np.eye(2)), ([("x", -2)], np.eye(2)[::-1])
    for transition, second in (({"x": flip}, [0.9, 0.1]), ([{"x": copy}, {"x": flip}], [0, 1])):
        net = db.DynamicNet(first, transition).unroll(4)
        joint = enumerate_joint(net, {("x", 0): 1})
        assert np.allclose(marginal(net, joint, ("x", 1)) / joint.sum(), second)
        assert np.allclose(marginal(net, joint, ("x", 2)) / joint.sum(), [1, 0])


def test_answers_are_those_of_hmmlearn():
    dbn, peer = random_hmm(0, 5, 4), CategoricalHMM(5, n_features=4)
    peer.startprob_, peer.emissionprob_ = dbn.first.tables["h"], dbn.first.tables["y"].T
    peer.transmat_ = dbn.table("h").to_numpy()
    lengths = [700, 1, 299]
    frame = dbn.sample(1000, seed=1)[["y"]].assign(unit=np.repeat(["a", "b", "c"], lengths))
    symbols = frame[["y"]].to_numpy()
    assert dbn.log_likelihood(frame, id="unit") == pytest.approx(peer.score(symbols, lengths), rel=1e-12)
    assert np.allclose(
        dbn.smooth(frame, id="unit").array("h"), peer.predict_proba(symbols, lengths), atol=1e-10
    )
    assert np.allclose(dbn.filter(frame, id="unit").array("h")[499], peer.predict_proba(symbols[:500])[-1])
    path = dbn.most_probable_path(frame, id="unit")
    assert dbn.log_likelihood(path, id="unit") == pytest.approx(peer.decode(symbols, lengths)[0], rel=1e-12)


@pytest.mark.parametrize("seed", range(15))
def test_shuffled_rows_of_many_sequences_get_the_answers_of_each_alone(seed):
    dbn = random_dynamic(seed)
    parts = [with_gaps(dbn.sample(n, seed=n), seed) for n in (5, 1, 9, 2)]
    parts[2].iloc[3:5] = np.nan
    frame = pd.concat(
        [p.assign(unit=f"u{at}", day=p.index + at) for at, p in enumerate(parts)], ignore_index=True
    )
    shuffled = frame.drop([9, 10]).sample(frac=1, random_state=seed)
    for method in (dbn.filter, dbn.smooth):
        alone = pd.concat([method(part).to_frame() for part in parts], ignore_index=True)
        together = method(shuffled, id="unit", time="day").to_frame()
        assert np.allclose(together, alone.loc[together.index])
    path = dbn.most_probable_path(frame, id="unit", time="day")
    best = sum(dbn.log_likelihood(dbn.most_probable_path(part)) for part in parts)
    assert dbn.log_likelihood(path, id="unit", time="day") == pytest.approx(best)


def test_a_belief_wider_than_float64_comes_back():
    dbn = hmm([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    frame = pd.DataFrame({"y": [0] * 2000 + [1] * 2001})
    assert np.allclose(dbn.filter(frame).array("h")[[-2, -1], 1], [0.5, 0.9])
    assert np.allclose(dbn.smooth(frame).array("h")[:, 1], 0.9)
    assert dbn.log_likelihood(frame) == pytest.approx(2000 * np.log(0.09) + np.log(0.5))
    assert set(dbn.most_probable_path(frame)["h"]) == {1}


def test_one_step_less_likely_than_float64_reaches():
    names, rare = [f"y{at}" for at in range(5)], [[1, 1], [1e-90, 2e-90]]
    first = db.BayesNet(
        {"h": [], **{v: ["h"] for v in names}}, {"h": [0.5, 0.5], **dict.fromkeys(names, rare)}
    )
    dbn = db.DynamicNet(first, {"h": ([("h", -1)], [[0.7, 0.4], [0.3, 0.6]])})
    assert_as_unrolled(dbn, pd.DataFrame(1, range(30), names), [0, 15, 29])


def test_little_memory_changes_no_answer():
    dbn = random_hmm(1, 30, 3)
    frame = dbn.sample(900, seed=0)[["y"]].mask(np.arange(900)[:, None] % 2 == 0)
    assert np.allclose(dbn.smooth(frame, "y", memory_limit=1e5).array("y"), dbn.smooth(frame, "y").array("y"))
    paths = dbn.most_probable_path(frame, memory_limit=1e5), dbn.most_probable_path(frame)
    assert dbn.log_likelihood(paths[0]) == pytest.approx(dbn.log_likelihood(paths[1]), rel=1e-12)


def test_an_impossible_sequence_spoils_no_other():
    dbn = hmm([0.5, 0.5], np.eye(2), np.eye(2))
    frame = pd.DataFrame({"unit": list("aabbbc"), "y": [0, 0, 0, 1, 1, 1]})
    for method, spoiled in ((dbn.filter, [3, 4]), (dbn.smooth, [2, 3, 4])):
        for copies in (1, 20):
            many = pd.concat(
                [frame.assign(unit=frame["unit"] + str(n)) for n in range(copies)], ignore_index=True
            )
            with pytest.warns(RuntimeWarning, match=f"in {copies} sequence.* row 3"):
                found = method(many, id="unit").array("h")
            assert np.flatnonzero(np.isnan(found[-6:, 0])).tolist() == spoiled
            assert found[[0, -1]].tolist() == [[1, 0], [0, 1]]
    for rows in (frame, many):
        with pytest.raises(db.ImpossibleEvidenceError, match="row 3"):
            dbn.most_probable_path(rows, id="unit")


def test_a_wide_interface_is_refused_unless_it_is_observed():
    names = [f"x{at}" for at in range(70)]
    first = db.BayesNet(dict.fromkeys(names, ()), dict.fromkeys(names, (0.5, 0.5)))
    dbn = db.DynamicNet(first, {v: ([(v, -1)], [[0.9, 0.1], [0.1, 0.9]]) for v in names})
    frame = dbn.sample(5, seed=0)
    changes = (frame.diff()[1:] != 0).to_numpy()
    assert dbn.log_likelihood(frame) == pytest.approx(
        70 * np.log(0.5) + np.log(np.where(changes, 0.1, 0.9)).sum()
    )
    with pytest.raises(db.TooLargeError, match="joint state of 'x0'"):
        dbn.smooth(frame.mask(frame.index.to_numpy()[:, None] + np.zeros(70) == 2))


def test_an_observed_number_is_its_own_mean():
    first = db.BayesNet({"heat": []}, {"heat": [0.5, 0.5]}, cuts={"heat": db.Intervals([50], 0, 100)})
    dbn = db.DynamicNet(first, {"heat": ([("heat", -1)], np.eye(2))})
    frame = pd.DataFrame({"heat": [20, None]})
    for answer in (dbn.filter(frame), dbn.smooth(frame), dbn.filter().extend(frame)):
        assert answer.mean("heat") == pytest.approx([20, 25])


@pytest.mark.parametrize("seed", range(10))
def test_likelihoods_weigh_the_rows_of_a_frame(seed):
    dbn, rng = random_dynamic(seed), np.random.default_rng(seed)
    frame = with_gaps(dbn.sample(5, seed=seed), seed).assign(v0=np.nan)
    frame.iloc[2] = np.nan
    weights = pd.DataFrame(rng.random((5, len(dbn.states["v0"]))) * 1e-200, columns=dbn.states["v0"])
    soft = {("v0", step): weights.iloc[step].to_numpy() for step in (0, 1, 3, 4)}
    engine, order = db.Engine(dbn.unroll(5)), [4, 0, 3, 1]
    truth = engine.query(findings(frame), likelihoods=soft)
    rows, options = (
        frame.assign(t=frame.index).loc[order],
        {"time": "t", "likelihoods": {"v0": weights.loc[order]}},
    )
    assert dbn.log_likelihood(rows, **options) == pytest.approx(truth.log_evidence)
    assert np.allclose(dbn.smooth(rows, **options).array("v0"), [truth.array(("v0", step)) for step in order])
    best = engine.mpe(findings(frame), likelihoods=soft).assignment
    assert dbn.most_probable_path(rows, **options)["v0"].tolist() == [best["v0", step] for step in order]
    weights.iloc[2] = np.nan
    last = dbn.filter().extend(frame, likelihoods={"v0": weights}).array("v0")[-1]
    assert np.allclose(last, truth.array(("v0", 4)))


def test_likelihoods_need_no_findings():
    rows, weights = pd.DataFrame(index=range(2)), [[0.2, 0.8], [0.6, 0.1]]
    truth = db.Engine(umbrella().unroll(2)).query(likelihoods={("rain", at): weights[at] for at in (0, 1)})
    assert np.allclose(
        umbrella().smooth(rows, likelihoods={"rain": weights}).array("rain")[0], truth.array(("rain", 0))
    )
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        umbrella().filter(rows, likelihoods={"rain": weights * 2})


def test_an_empty_frame_gives_empty_answers():
    frame = pd.DataFrame({"umbrella": [], "unit": []})
    assert (
        len(umbrella().smooth(frame, id="unit")) == len(umbrella().most_probable_path(frame, id="unit")) == 0
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": [1, 1], "u": ["a", "a"]}, "row 1 repeats the time 1"),
        ({"t": [1, 1.5], "u": ["a", "a"]}, "whole numbers, but row 1 has 1.5"),
        ({"t": pd.date_range("2024-01-01", periods=2), "u": ["a", "a"]}, "whole numbers, but row 0"),
        ({"t": [1, 10**12], "u": ["a", "a"]}, "skips 999,999,999,998 steps"),
        ({"t": [1, 2], "u": ["a", None]}, "row 1 has no id"),
        ({"t": [1, 2]}, "unknown column 'u'"),
    ],
)
def test_bad_ids_and_times_are_refused(columns, message):
    with pytest.raises((ValueError, db.TooLargeError), match=message):
        umbrella().smooth(pd.DataFrame({"umbrella": ["no", "yes"], **columns}), id="u", time="t")


@pytest.mark.parametrize("seed", range(8))
def test_samples_follow_the_unrolled_network(seed):
    dbn = random_dynamic(seed)
    frame, engine = dbn.sample(5, 20_000, seed=seed), db.Engine(dbn.unroll(5))
    for v in dbn.variables:
        for u in dbn.variables:
            pairs = (frame[name].cat.codes.to_numpy()[step::5] for name, step in ((u, 2), (v, 4)))
            counts = np.zeros((len(dbn.states[u]), len(dbn.states[v])))
            np.add.at(counts, tuple(pairs), 1)
            assert np.allclose(counts / 20_000, engine.joint([(u, 2), (v, 4)]), atol=0.015)


def test_ids_that_differ_only_in_spelling_get_a_warning():
    with pytest.warns(UserWarning, match="'north' and 'North ' in the column 'u'"):
        umbrella().filter(pd.DataFrame({"umbrella": ["no", "yes"], "u": ["north", "North "]}), id="u")
