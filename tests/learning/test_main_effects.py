"""The default prior smooths a table, but leaves the effects that the rows show."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import diffbayes as db


@pytest.mark.parametrize("seed", range(4))
def test_a_weak_effect_in_a_trial_stays(seed):
    rng = np.random.default_rng(seed)
    t = rng.integers(2, size=500)
    frame = pd.DataFrame({"t": t, "y": rng.random(500) < 0.25 + 0.05 * t})
    net = db.fit_tables({"t": [], "y": ["t"]}, frame)
    assert np.diff(net.tables["y"][1])[0] == pytest.approx(frame.groupby("t").y.mean().diff()[1], rel=0.05)


@pytest.mark.filterwarnings("ignore:most of the table")
@pytest.mark.parametrize("seed", range(4))
def test_a_weak_parent_keeps_its_effect_beside_a_strong_one_in_fine_bins(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=2000)
    t = (rng.random(2000) < expit(z)).astype(int)
    frame = pd.DataFrame({"z": z, "t": t, "y": 0.3 * t + z + rng.normal(size=2000)})
    engine = db.Engine(db.fit_tables({"z": [], "t": ["z"], "y": ["t", "z"]}, frame, bins=20))
    found = engine.query(do={"t": 1}).mean("y") - engine.query(do={"t": 0}).mean("y")
    expected = np.linalg.lstsq(np.column_stack([t, z, np.ones(2000)]), frame.y)[0][0]
    assert found == pytest.approx(expected, abs=0.04)


def test_a_column_without_rows_gets_the_effects_of_both_parents():
    rng = np.random.default_rng(0)
    a, b = np.array([[0, 0], [0, 1], [1, 0]])[rng.integers(3, size=3000)].T
    frame = pd.DataFrame({"a": a, "b": b, "y": rng.random(3000) < expit(-1 + a + 0.25 * b)})
    chances = db.fit_tables({"a": [], "b": [], "y": ["a", "b"]}, frame).tables["y"][1]
    odds = np.log(chances / (1 - chances))
    assert odds[1, 1] - odds[1, 0] == pytest.approx(odds[0, 1] - odds[0, 0], abs=0.04)
    assert odds[1, 1] - odds[1, 0] > 0.1
