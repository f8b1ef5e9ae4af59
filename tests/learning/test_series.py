"""Regressions in dynamic networks, against least squares, closed forms and the truth that made the series."""

import pickle

import numpy as np
import pandas as pd
import pytest

import diffbayes as db


def slope(net, v, parent):
    terms = [term for term in net.regressions[v].predictors[0].terms if term.feature.parent == parent]
    (term,) = terms
    return term.heights[0] / np.diff(term.feature.knots)[0]


def pair(steps=600, seed=0):
    """`x` follows its own last two steps, and `y` follows the last `x`."""
    x, y = np.random.default_rng(seed).standard_normal((2, steps))
    for step in range(2, steps):
        x[step] += 0.9 * x[step - 1] - 0.4 * x[step - 2]
        y[step] += 2 * x[step - 1]
    return pd.DataFrame({"x": x, "y": y})


PARENTS = {"x": [("x", -1), ("x", -2)], "y": [("x", -1)]}


@pytest.fixture(scope="module")
def learned():
    return db.learn_network(pair(), lags=2)


def test_a_steady_series_gets_the_slopes_of_least_squares(learned):
    assert {v: list(own) for v, own in learned.parents.items()} == PARENTS
    x = pair()["x"].to_numpy()
    design = np.column_stack([np.ones(len(x) - 2), x[1:-1], x[:-2]])
    slopes = np.linalg.lstsq(design, x[2:], rcond=None)[0]
    assert [slope(learned, "x", parent) for parent in PARENTS["x"]] == pytest.approx(slopes[1:], abs=2e-3)
    found = learned.predict(pair())
    assert found.exact.all()
    assert found.mean("x")[2:] == pytest.approx(design @ slopes, abs=0.01)
    assert found.std("x")[0] == pytest.approx(x.std(), rel=0.02)  # a first step is like any other
    assert "x[-2]" in str(learned.regressions["x"])


def test_it_is_saved_and_unrolled(learned, tmp_path):
    db.save(learned, tmp_path / "net.json")
    assert db.load(tmp_path / "net.json") == learned == pickle.loads(pickle.dumps(learned))
    frame = pd.DataFrame({"x": [1.0, None, None, 2.0], "y": [None, 1.0, -1.0, None]})
    seen = {(v, step): x for v in frame for step, x in frame[v].dropna().items()}
    post, smoothed = db.Engine(learned.unroll(4)).query(seen), learned.smooth(frame)
    assert smoothed.mean("x")[2] == pytest.approx(post.mean(("x", 2)))
    assert smoothed.log_evidence.sum() == pytest.approx(post.log_evidence)


def test_gaps_are_drawn_so_that_few_whole_families_are_needed():
    frame = pair(1500).mask(np.random.default_rng(1).random((1500, 2)) < 0.4)
    net = db.fit_tables(PARENTS, frame)
    assert [slope(net, "x", parent) for parent in PARENTS["x"]] == pytest.approx([0.9, -0.4], abs=0.08)
    assert slope(net, "y", ("x", -1)) == pytest.approx(2, abs=0.08)


def test_weights_count_as_copies_and_no_window_spans_two_sequences():
    one, other = pair(100, 1).assign(unit="a"), pair(100, 2).assign(unit="b")
    copied = db.fit_tables(PARENTS, pd.concat([one, one.assign(unit="c"), other]), id="unit")
    frame = pd.concat([one.assign(n=2), other.assign(n=1), (9 * pair(50)).assign(unit="d", n=0)])
    weighed = db.fit_tables(
        PARENTS, frame.sort_index(kind="stable"), id="unit", weights="n", frequency_weights=True
    )
    assert weighed.regressions["x"].rows == copied.regressions["x"].rows == 3 * 98
    assert weighed.regressions["x"].coefficients == pytest.approx(
        copied.regressions["x"].coefficients, abs=1e-3
    )


def test_an_update_is_near_a_fit_to_all_steps_and_fixed_nodes_stay(learned):
    later = pair(600, 1).assign(y=lambda frame: 2 * frame["y"])
    both = db.fit_tables(learned, pd.concat([pair().assign(unit=0), later.assign(unit=1)]), id="unit")
    updated = db.update_tables(learned, later, fixed="y")
    assert updated.regressions["y"] == learned.regressions["y"]
    assert updated.regressions["x"].rows == both.regressions["x"].rows
    assert slope(updated, "x", ("x", -1)) == pytest.approx(slope(both, "x", ("x", -1)), abs=0.005)
    assert slope(both, "y", ("x", -1)) == pytest.approx(3, abs=0.15)
    assert slope(db.update_tables(learned, later, experience=1), "y", ("x", -1)) == pytest.approx(4, abs=0.2)
    refitted = db.fit_tables(learned, later, fixed=[("x", 0)])
    assert refitted.first.regressions["x"] == learned.first.regressions["x"]
    assert refitted.regressions["x"] != learned.regressions["x"]


@pytest.mark.parametrize("is_growth", [False, True])
def test_a_trend_is_forecast_far_beyond_its_past(is_growth):
    changes = 0.02 + 0.02 * np.random.default_rng(0).standard_normal(200)
    scale = np.exp if is_growth else np.asarray
    frame = pd.DataFrame({"x": scale(np.cumsum(changes))})
    watch = db.learn_network(frame, lags=2).filter()
    watch.extend(frame)
    ahead = watch.predict(100)
    for level, score in ((0.05, -1.645), (0.95, 1.645)):
        expected = scale(changes.sum() + 100 * changes.mean() + score * 10 * changes.std())
        assert ahead.quantile("x", level)[-1] == pytest.approx(expected, rel=0.03)


def test_unrelated_walks_do_not_explain_each_other_but_a_shared_level_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.cumsum(0.2 + rng.standard_normal((300, 6)), axis=0)).add_prefix("w")
    net = db.learn_network(frame.assign(gauge=2 * frame["w0"] + 3 * rng.standard_normal(300)), lags=1)
    assert all(net.parents[v] == ((v, -1),) for v in frame.columns[1:])
    assert {"w0", "gauge"} & {*net.parents["gauge"], *net.parents["w0"]}
    required = db.learn_network(frame, lags=1, require=[(("w1", -1), "w2")])
    assert slope(required, "w2", ("w1", -1)) != 0


def test_a_short_series_that_swings_is_no_random_walk():
    x = np.random.default_rng(0).standard_normal(80)
    for step in range(2, 80):
        x[step] += 1.3 * x[step - 1] - 0.5 * x[step - 2]
    ahead = db.learn_network(pd.DataFrame({"x": x}), lags=2).filter().predict(200)
    assert ahead.std("x")[-1] == pytest.approx(x.std(), rel=0.3)


def fleet(seed=0, units=80):
    """Wear starts at 0, grows faster under load, and ends each log in a failure."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(units):
        wear, load, state = 0.0, "low", "ok"
        rows.append((unit, wear, load, state))
        while state == "ok":
            load = load if rng.random() < 0.7 else str(rng.choice(["low", "high"]))
            wear += 1 + (load == "high") + 0.3 * rng.standard_normal()
            state = "failed" if rng.logistic() < (wear - 20) / 2 else "ok"
            rows.append((unit, wear, load, state))
    return pd.DataFrame(rows, columns=["unit", "wear", "load", "state"])


def test_many_sequences_show_the_first_step_and_a_final_state_lasts():
    knowledge = {"id": "unit", "tiers": [["load"], ["wear"], ["state"]]}
    with pytest.warns(UserWarning, match="sequences end at state=failed"):
        net = db.learn_network(fleet(), lags=1, **knowledge)
    assert "state" in net.regressions
    for each in (net, db.update_tables(net, fleet(1, 20), id="unit")):
        ahead = each.filter().predict(30)
        assert (ahead.mean("wear")[0], ahead.std("wear")[0]) == pytest.approx((0, 0), abs=0.02)
        failed = ahead.array("state")[:, each.states["state"].index("failed")]
        lives = fleet(2, 2000).groupby("unit").size()
        assert failed == pytest.approx([np.mean(lives <= step + 1) for step in range(30)], abs=0.1)
        watch = each.filter()
        watch.update({"state": "failed"})
        assert watch.update({"wear": 1.0})["state"]["failed"] > 0.99


def test_bins_give_plain_tables():
    assert not db.learn_network(pair(), lags=1, bins=3).regressions
    net = db.learn_network(pair(), lags=2, bins={"y": [-2, 2]})
    assert list(net.regressions) == ["x"]
    assert net.table("y").iloc[0, 0] > 0.5 < net.table("y").iloc[-1, -1]


def awkward(seed):
    """Counts, a heap at zero, a scale, a category, a skewed number and a date, which follow one another."""
    rng, steps = np.random.default_rng(seed), [9, 40, 300][seed % 3]
    x = pair(steps, seed)["x"].to_numpy()
    frame = pd.DataFrame(
        {
            "count": rng.poisson(np.exp(2 + x / 2)),
            "rain": np.maximum(np.roll(x, 1) + rng.normal(0, 0.5, steps), 0),
            "rating": np.digitize(x + rng.normal(0, 0.5, steps), [-1.5, -0.5, 0.5, 1.5]),
            "kind": np.array(list("abc"))[np.digitize(np.roll(x, 2) + rng.normal(0, 0.5, steps), [-1, 1])],
            "size": np.exp(x),
            "day": pd.date_range("2020-01-01", periods=steps),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.05 * (seed % 2))


@pytest.mark.filterwarnings("ignore:too few simulated")
@pytest.mark.parametrize("seed", range(6))
def test_whatever_is_learned_can_filter_and_forecast(seed, tmp_path):
    frame = awkward(seed)
    net = db.learn_network(frame, lags=2)
    db.save(net, tmp_path / "net.json")
    assert db.load(tmp_path / "net.json") == net
    watch = net.filter()
    assert np.isfinite(watch.extend(frame[-9:]).log_evidence).all()
    assert np.isfinite(net.smooth(frame[-9:]).mean("size")).all()
    assert 0 < watch.predict(10).quantile("size", 0.5)[-1] < frame["size"].max()
    assert net.sample(300, 20, seed=0, numbers=True)["count"].quantile(0.99) < 10 * frame["count"].max()
    for again in (db.fit_tables, db.update_tables):
        assert again(net, frame).parents == net.parents


def test_a_running_total_is_no_id_and_keeps_its_drift():
    counts = np.random.default_rng(0).poisson([0.7, 5], (300, 2))
    counts[:, 1] += 1
    frame = pd.DataFrame(counts.cumsum(axis=0), columns=["rare", "many"])
    watch = db.learn_network(frame, lags=1).filter()
    watch.extend(frame)
    for v, own in zip(frame, counts.T, strict=True):
        assert watch.predict(100).mean(v)[-1] == pytest.approx(own.sum() + 100 * own[1:].mean(), abs=3)


def test_forecasts_and_draws_agree_with_the_unrolled_network():
    frame = awkward(2).drop(columns="day")
    net, names = db.learn_network(frame, lags=2), ["rating", "kind", "rain", "count"]
    seen = (
        frame.iloc[[10, 11, 12]]
        .reset_index(drop=True)
        .assign(size=[None, None, None])
        .astype({"size": float})
    )
    seen.loc[2, "rating"] = np.nan
    engine = db.Engine(net.unroll(5))
    post = engine.query({(v, step): x for v in seen for step, x in seen[v].dropna().items()})
    watch, drawn = net.filter(), net.sample(5, 4000, seed=0, numbers=True)[4::5]
    assert watch.extend(seen).log_evidence.sum() == pytest.approx(post.log_evidence, abs=0.1)
    for v in names:
        assert watch.predict(2).array(v)[1] == pytest.approx(post.array((v, 4)), abs=0.025)
    assert net.smooth(seen).mean("size")[1] == pytest.approx(post.mean(("size", 1)), rel=0.05)
    shares = drawn["rating"].value_counts(normalize=True).sort_index().to_numpy()
    assert shares == pytest.approx(engine.query().array(("rating", 4)), abs=0.025)
    ahead = net.predict(frame[10:13])
    past = {(v, step): frame[v][10 + step] for v in frame for step in range(2)}
    misses = abs(ahead.array("rating")[2] - engine.query(past).array(("rating", 2)))
    assert (misses <= ahead.error("rating")[2].clip(max=0.06)).all()


def test_a_bent_series_stays_near_its_range_and_keeps_its_curve():
    x, noise = [0.3, 0.3], 0.02 * np.random.default_rng(0).standard_normal(400)
    for each in noise:  # Hénon's map, from which a little more noise escapes
        x.append(np.clip(1 - 1.3 * x[-1] ** 2 + 0.3 * x[-2] + each, -1.4, 1.4))
    frame = pd.DataFrame({"x": x})
    net = db.learn_network(frame, lags=2)
    assert np.std(net.predict(frame).mean("x")[2:] - x[2:]) < 0.025
    assert net.sample(200, 200, seed=1)["x"].abs().max() < 7


@pytest.mark.parametrize("kind", ["datetime64[s]", str])
def test_a_series_with_the_newest_row_first_is_refused(kind):
    days = pd.DataFrame({"day": pd.date_range("2024", periods=30).astype(kind), "sales": np.arange(30.0)})
    for frame, id in ((days[::-1], None), (pd.concat([days.assign(shop=s) for s in "ab"])[::-1], "shop")):
        with pytest.raises(ValueError, match="the dates in 'day' fall from row to row"):
            db.learn_network(frame, lags=1, id=id)
