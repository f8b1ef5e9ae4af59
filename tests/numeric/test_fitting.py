"""Learning tables leaves the formulas beside them as they are."""

import numpy as np
import pandas as pd
import pytest

import diffbayes as db


@pytest.fixture(scope="module")
def net():
    b = db.NetworkBuilder()
    b.add_parameter("spread", 30)
    b.add("grade", ["a", "b"], table=[0.7, 0.3])
    b.add("load", formula="gumbel(150, spread)")
    b.add("strength", formula="normal(230 if grade == 'a' else 200, 20)")
    b.add("fails", formula="load > strength")
    b.add("alarm", ["off", "on"], parents=["fails"], table={"no": [0.9, 0.1], "yes": [0.2, 0.8]})
    return b.build()


@pytest.fixture(scope="module")
def rows(net):
    return db.Engine(net).sample(400, seed=0)


@pytest.mark.parametrize("hidden", [[], ["load", "strength"]])
def test_the_tables_around_formulas_are_counted(net, rows, hidden):
    fitted, history = db.fit_tables(net, rows.drop(columns=hidden), prior=0, return_history=True)
    assert fitted.formulas == net.formulas
    assert fitted.named_parameters == {"spread": 30}
    grades = rows["grade"].value_counts(sort=False).to_numpy()
    alarms = rows.groupby(["alarm", "fails"], observed=False).size().unstack().to_numpy()
    assert fitted.tables["grade"] == pytest.approx(grades / 400)
    assert fitted.tables["alarm"] == pytest.approx(alarms / alarms.sum(axis=0))
    expected = grades @ np.log(grades / 400) + np.sum(alarms * np.log(alarms / alarms.sum(axis=0)))
    assert history["log_likelihood"].iloc[-1] == pytest.approx(expected)


def test_updating_keeps_formulas_and_fixed_tables(net, rows):
    updated = db.update_tables(net, rows, experience=100, fixed="alarm")
    assert updated.formulas == net.formulas
    assert updated.tables["grade"][0] == pytest.approx((70 + (rows["grade"] == "a").sum()) / 500)
    assert updated.tables["alarm"] == pytest.approx(net.tables["alarm"])
    assert db.update_tables(updated, rows, fixed="alarm").experience["grade"] == pytest.approx(900)


@pytest.mark.parametrize("column", ["grade", "fails"])
def test_a_gap_between_a_table_and_a_formula_is_refused(net, rows, column):
    rows = rows.copy()
    rows.loc[:2, column] = None
    with pytest.raises(ValueError, match=f"'{column}' is unknown in 3 rows"):
        db.fit_tables(net, rows)


def test_a_network_of_formulas_alone_has_nothing_to_fit(rows):
    with pytest.raises(ValueError, match="no table to fit"):
        db.fit_tables(db.BayesNet({"load": []}, {"load": "normal(0, 1)"}), rows[["load"]])


def test_jax_refuses_a_formula(net):
    autodiff = pytest.importorskip("diffbayes.autodiff")
    with pytest.raises(db.NetworkError, match="'load' has no table"):
        autodiff.marginal_probs(net.dag, net.definitions, {})


def test_a_late_fit_gives_each_number_its_least_squares_line(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    y = 1 + 2 * x + x**2 + rng.normal(size=500)
    frame = pd.DataFrame({"x": x, "y": y, "is_high": y + rng.normal(size=500) > 2})
    monkeypatch.setattr("diffbayes.learning.structure.deadline.Deadline.left", -1.0)
    with pytest.warns(UserWarning, match="`time_limit`") as told:
        net = db.learn_network(frame, require=[("x", "y"), ("y", "is_high")], max_parents=1)
    assert any("choice of curves" in str(each.message) for each in told)
    line = np.polyfit(x, y, 1)
    found = db.Engine(net).query({"x": 2.0}, targets="y").mean("y")
    assert found == pytest.approx(np.polyval(line, 2), rel=0.02)
