import warnings

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.learning.record import search_options
from tests.helpers import run_cli


@pytest.fixture(scope="module")
def frame():
    frame = db.Engine(db.examples.sprinkler()).sample(5000, seed=0)
    return frame.assign(noise=np.random.default_rng(0).normal(size=5000))


def test_true_arcs_are_strong_and_undecided_ones_point_both_ways(frame):
    strengths, truth = db.arc_strength(frame, resamples=20), db.examples.sprinkler().dag
    assert list(strengths) == ["parent", "child", "strength", "direction"]
    by_arc = strengths.set_index(["parent", "child"])
    for arc in truth.arcs:
        assert by_arc.loc[arc].tolist() == pytest.approx(
            [1, 1 if arc in truth.cpdag().arcs else 0.5], abs=0.1
        )
    for (parent, child), (strength, direction) in by_arc.iterrows():
        assert by_arc.loc[(child, parent)].tolist() == pytest.approx([strength, 1 - direction])
    averaged = db.averaged_structure(strengths)
    assert averaged.variables == tuple(frame)
    assert averaged.cpdag() == db.DAG({**truth.parents, "noise": []}).cpdag()


def test_a_doubtful_arc_is_found_in_some_resamples():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}).loc[np.repeat(range(4), [57, 43, 43, 57])]
    assert 0.2 < db.arc_strength(frame, 100)["strength"][0] < 0.8


def test_threads_and_dask_give_the_same(frame):
    distributed = pytest.importorskip("distributed")
    small = frame[:150]
    alone = db.arc_strength(small, 8, threads=1)
    pd.testing.assert_frame_equal(db.arc_strength(small[::-1], 8, threads=3), alone)
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        pd.testing.assert_frame_equal(db.arc_strength(small, 8, client=client), alone)


def test_knowledge_holds_in_the_average(frame):
    strengths = db.arc_strength(frame, 5, require=[("noise", "cloudy")], forbid=[("cloudy", "rain")])
    arcs = db.averaged_structure(strengths).arcs
    assert ("noise", "cloudy") in arcs
    assert ("cloudy", "rain") not in arcs


def test_an_average_has_no_cycle_and_no_direction_that_was_never_seen():
    arcs = [("a", "b", 0.9), ("b", "c", 0.8), ("c", "a", 0.7)]
    lines = [line for u, v, strength in arcs for line in [(u, v, strength, 1.0), (v, u, strength, 0.0)]]
    strengths = pd.DataFrame(lines, columns=["parent", "child", "strength", "direction"])
    assert set(db.averaged_structure(strengths).arcs) == {("a", "b"), ("b", "c")}
    assert db.averaged_structure(strengths, 0.85).arcs == (("a", "b"),)


def test_a_doubtful_trend_is_found_in_some_resamples():
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    noise -= x * (x @ noise) / (x @ x)
    assert 0.2 < db.arc_strength(pd.DataFrame({"x": x, "y": noise + 0.135 * x}), 60)["strength"][0] < 0.85


def test_the_default_threshold_is_the_nearest_ideal_distribution():
    """Scutari and Nagarajan's definition, by brute force."""
    rng = np.random.default_rng(0)
    for _ in range(10):
        values = np.append(rng.beta(0.5, 0.5, 11), 0.0)
        below = (values <= np.linspace(0, 1, 2001)[:, None]).mean(axis=1)
        noise = min(range(13), key=lambda count: abs(below - count / 12).sum())
        lines = [(0, 1 + at, strength, 1.0) for at, strength in enumerate(values)]
        dag = db.averaged_structure(pd.DataFrame(lines, columns=["parent", "child", "strength", "direction"]))
        assert {child - 1 for _, child in dag.arcs} == set(np.argsort(values)[noise:])


@pytest.mark.parametrize("limit", [{"max_parents": 1}, {"max_cost": 1}])
def test_an_average_keeps_to_the_limits_of_its_searches(frame, limit):
    with warnings.catch_warnings(action="ignore"):
        strengths = db.arc_strength(
            frame, 2, tiers=[[v] for v in frame], require=[tuple(frame.columns[:2])], **limit
        )
    first, second, third, last = frame.columns[:4]
    arcs = [(first, second, 1.0), (first, last, 0.7), (third, last, 0.9)]
    merged = pd.DataFrame([(*arc, 1.0) for arc in arcs], columns=strengths.columns)
    merged.attrs = strengths.attrs
    with pytest.warns(UserWarning, match="removed"):
        kept = db.averaged_structure(merged).arcs
    assert set(kept) == {(first, second), *[(third, last)] * ("max_parents" in limit)}


def test_only_allowed_arcs_are_found(frame):
    allow = [("cloudy", "rain"), ("noise", "rain")]
    for method in ("orders", "tabu", "pc"):
        net = db.learn_network(frame, allow=iter(allow), require=[("noise", "cloudy")], method=method)
        assert set(net.dag.arcs) == {("cloudy", "rain"), ("noise", "cloudy")}
    assert search_options(net, net.variables)["allow"] == [list(arc) for arc in allow]
    assert not db.averaged_structure(db.arc_strength(frame, 2, allow=[])).arcs


def test_allowed_arcs_come_from_options_and_from_a_file(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("rows.csv", index=False)
    (tmp_path / "known.toml").write_text('allow = ["rain -> cloudy"]')
    words = ["discover", "rows.csv", "-o", "net.json", "--knowledge", "known.toml", "--allow", "noise->rain"]
    assert run_cli(*words).code == 0
    assert db.load("net.json").dag.arcs == (("rain", "cloudy"),)
