"""Dynamic networks with formulas, against the unrolled network, sums over a grid and published answers."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diffbayes as db

pytestmark = pytest.mark.filterwarnings("error")


def dynamic(first, transition, static=(), **parameters):
    b = db.NetworkBuilder()
    for name, value in parameters.items():
        b.add_parameter(name, value)
    for v, own in first.items():
        b.add(v, **({"formula": own} if isinstance(own, str) else own))
    return db.DynamicNet(b.build(), transition, static=static)


def local_level(prior=10.0, drift=1.0, noise=2.0):
    first = {"level": "normal(0, prior)", "y": "normal(level, noise)"}
    return dynamic(first, {"level": "normal(level[-1], drift)"}, prior=prior, drift=drift, noise=noise)


def with_gaps(frame, share, seed):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def unrolled(net, frame, steps=None):
    cells = {(v, step): x for step, row in enumerate(frame.to_dict("records")) for v, x in row.items()}
    return db.Engine(net.unroll(steps or len(frame))).query(
        {k: x for k, x in cells.items() if not pd.isna(x)}
    )


def assert_as_unrolled(net, frame, numbers):
    filtered, smoothed, ahead = net.filter(frame), net.smooth(frame), net.predict(frame)
    whole = unrolled(net, frame)
    assert whole.exact
    assert smoothed.exact.all()
    assert filtered.log_evidence.sum() == pytest.approx(whole.log_evidence, abs=1e-8)
    assert smoothed.log_evidence == pytest.approx(filtered.log_evidence)
    for step in range(len(frame)):
        pairs = [(smoothed, whole)]
        if step % 3 == 2:
            pairs.append((filtered, unrolled(net, frame[: step + 1])))
            if ahead.exact[step]:
                pairs.append((ahead, unrolled(net, frame[:step], step + 1)))
        for (ours, theirs), v in ((pair, v) for pair in pairs for v in numbers):
            assert ours.mean(v)[step] == pytest.approx(theirs.mean((v, step)), abs=1e-8)
            assert ours.std(v)[step] == pytest.approx(theirs.std((v, step)), abs=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_random_linear_networks_with_gaps_and_exact_relations(seed):
    rng = np.random.default_rng(seed)
    names = list("abcd")

    def formula(parents, noise):
        terms = [f"{rng.uniform(-0.9, 0.9):.2f} * {p}" for p in parents if rng.random() < 0.4]
        return f"normal({' + '.join([*terms, '1'])}, {noise})"

    first = {v: formula(names[:at], 2) for at, v in enumerate(names)}
    past = [f"{v}[-1]" for v in names] + ["a[-2]", "c[-3]"]
    net = dynamic(
        first, {v: formula(names[:at] + past, rng.choice([0, 0.5, 1])) for at, v in enumerate(names)}
    )
    assert_as_unrolled(net, with_gaps(net.sample(9, seed=seed), 0.6, seed), names)


def test_observed_inputs_may_enter_in_any_way():
    first = {
        "mode": {"states": ["calm", "wild"], "table": [0.7, 0.3]},
        "price": "gamma(2, 1)",
        "squared": "price ** 2",
        "slope": "normal(0, 3)",
        "base": "normal(5, 10)",
        "sales": "normal(base + slope * squared, 1 if mode == 'calm' else price)",
    }
    net = dynamic(first, {"slope": "normal(slope[-1], 0.1 if mode == 'calm' else 1)"}, static=["base"])
    frame = net.sample(7, seed=1)[["mode", "price", "sales"]]
    assert_as_unrolled(net, frame, ["slope", "base", "squared"])


def test_an_exact_relation_that_is_seen_twice_must_agree():
    net = dynamic({"a": "normal(0, 3)", "b": "normal(1, 0.7)", "sum": "a + 0.3 * b"}, {}, static=["a", "b"])
    found = net.filter(pd.DataFrame({"sum": [2.0, 2.0, 2.0]}))
    assert found.log_evidence == pytest.approx([stats.norm(0.3, np.hypot(3, 0.21)).logpdf(2), 0, 0])
    with pytest.warns(RuntimeWarning, match="impossible"):
        found = net.smooth(pd.DataFrame({"sum": [2.0, 2.1, 1, 1], "id": [0, 0, 1, 1]}), id="id")
    assert np.isnan(found.mean("a")).tolist() == [True, True, False, False]


def test_a_vague_prior_keeps_its_digits():
    net = local_level(prior=1e9, drift=0, noise=0.01)
    values = 5e6 + np.array([0.01, -0.02, 0.005, 0.0])
    found = net.smooth(pd.DataFrame({"y": values}))
    assert found.mean("level") == pytest.approx(np.full(4, values.mean()), abs=1e-7)
    assert found.std("level") == pytest.approx(np.full(4, 0.005), rel=1e-6)


def test_the_nile_as_statsmodels_has_it():
    api = pytest.importorskip("statsmodels.api")
    flow = api.datasets.nile.load_pandas().data["volume"].to_numpy(copy=True)
    flow[20:40] = np.nan
    peer = api.tsa.UnobservedComponents(flow, "llevel", use_exact_diffuse=True).smooth([15099, 1469.1])
    found = local_level(1e9, 1469.1**0.5, 15099**0.5).smooth(pd.DataFrame({"y": flow}))
    assert found.mean("level") == pytest.approx(peer.smoothed_state[0], rel=1e-9)
    assert found.std("level") ** 2 == pytest.approx(peer.smoothed_state_cov[0, 0], rel=1e-7)
    assert found.log_evidence[1:] == pytest.approx(peer.llf_obs[1:], abs=1e-8)


def test_sequences_in_any_order_with_skipped_steps():
    net = local_level()
    frame = net.sample(8, 3, seed=0).drop(columns="level").assign(t=np.tile(np.arange(8), 3))
    kept = frame[~frame.t.isin([2, 3])].sample(frac=1, random_state=0)
    found = pd.Series(net.smooth(kept, id="sequence", time="t").quantile("level", 0.9), kept.index)
    for _, own in frame.groupby("sequence"):
        alone = net.smooth(own[["y"]].mask(own.t.isin([2, 3]), axis=0))
        expected = pd.Series(alone.mean("level") + stats.norm.ppf(0.9) * alone.std("level"), own.index)
        assert found.reindex(own.index).dropna().to_numpy() == pytest.approx(expected[~own.t.isin([2, 3])])


GRID = np.linspace(-12, 12, 1201)


def on_grid(prior, moves, likelihoods):
    """The filtered and the smoothed masses, and each step's log evidence."""
    moves = moves / moves.sum(axis=1, keepdims=True)
    ahead, filtered, logs = prior / prior.sum(), [], []
    for own in likelihoods:
        logs.append(np.log(ahead @ own))
        filtered.append(ahead * own / (ahead @ own))
        ahead = filtered[-1] @ moves
    back, smoothed = np.ones(len(prior)), []
    for masses, own in zip(filtered[::-1], likelihoods[::-1], strict=True):
        smoothed.insert(0, masses * back / (masses @ back))
        back = moves @ (own * back)
        back /= back.max()
    return np.array(filtered), np.array(smoothed), np.array(logs)


def assert_covers(found, masses, v="x"):
    means = masses @ GRID
    stds = np.sqrt(masses @ GRID**2 - means**2)
    below = masses.cumsum(axis=1) - masses / 2
    quantiles = [np.interp(0.9, own, GRID) for own in below]
    table = found.summary(v, [0.9], [0])
    assert found.reliable.all()
    for name, truth in {
        "mean": means,
        "std": stds,
        "quantile 0.9": quantiles,
        "cdf 0": below[:, 600],
    }.items():
        assert (abs(table[name] - truth) <= 1.2 * table[f"{name} error"]).all()
    assert np.median(table["mean error"] / stds) < 0.08


@pytest.mark.parametrize(
    ("sensor", "likelihood"),
    [
        ("normal(0, exp(x / 2))", lambda y: stats.norm.pdf(y, 0, np.exp(GRID / 2))),
        ("x + student(3, 0, 0.3)", lambda y: stats.t.pdf(y, 3, GRID, 0.3)),
        ("poisson(exp(x / 2))", lambda y: stats.poisson.pmf(y, np.exp(GRID / 2))),
        ("exp(normal(x, 1))", lambda y: stats.lognorm.pdf(y, 1, 0, np.exp(GRID))),
        (
            "0 if x < 0.01 else exponential(2)",
            lambda y: (GRID > 0.01) * stats.expon.pdf(y, 0, 2) if y else 1.0 * (GRID < 0.01),
        ),
    ],
)
def test_the_errors_of_particles_cover_the_truth(sensor, likelihood):
    net = dynamic({"x": "normal(0, 1.5)", "y": sensor}, {"x": "gumbel(2 * tanh(x[-1] / 2) - 0.4, 0.6)"})
    frame = with_gaps(net.sample(12, seed=3)[["y"]], 0.2, 0)
    likelihoods = [np.ones(len(GRID)) if np.isnan(y) else likelihood(y) for y in frame.y]
    moves = stats.gumbel_r.pdf(GRID, 2 * np.tanh(GRID[:, None] / 2) - 0.4, 0.6)
    filtered, smoothed, logs = on_grid(stats.norm.pdf(GRID, 0, 1.5), moves, likelihoods)
    found = net.filter(frame, "x")
    if "if" not in sensor:  # the grid is too coarse for the figures at a jump
        assert_covers(found, filtered)
        assert_covers(net.smooth(frame, "x"), smoothed)
    low, high = found.log_evidence_bounds.T
    assert ((low - 1e-4 <= logs) & (logs <= high + 1e-4)).all()


def switching():
    first = {
        "mode": {"states": ["calm", "wild"], "table": [0.8, 0.2]},
        "x": "normal(0, 1)",
        "y": "normal(x, 0.5)",
    }
    moves = {"calm": [0.9, 0.1], "wild": [0.3, 0.7]}
    return dynamic(
        first, {"mode": ([("mode", -1)], moves), "x": "normal(x[-1], 0.3 if mode == 'calm' else 2)"}
    )


def test_a_hidden_switch_against_the_exact_mixture():
    net = switching()
    frame = pd.DataFrame({"y": [0.1, 0.3, 2.5, None, 0.4, 0.5]})
    found, exact = net.smooth(frame), unrolled(net, frame)
    for step in range(len(frame)):
        own = ("mode", step)
        assert (abs(found.array("mode")[step] - exact.array(own)) <= found.error("mode")[step]).all()
        assert found.mean("x")[step] == pytest.approx(exact.mean(("x", step)), abs=0.05)
    assert found.error("mode").max() < 0.08
    assert (net.smooth(frame).mean("x") == found.mean("x")).all()
    assert (net.smooth(frame, seed=1).mean("x") != found.mean("x")).all()


def regimes():
    first = {"mode": {"states": ["calm", "wild"], "table": [0.8, 0.2]}, "y": "normal(0, 1)"}
    moves = {"calm": [0.9, 0.1], "wild": [0.3, 0.7]}
    return dynamic(first, {"mode": ([("mode", -1)], moves), "y": "normal(0, 1 if mode == 'calm' else 3)"})


def test_hidden_states_behind_observed_numbers_are_exact():
    b = db.NetworkBuilder(regimes().first)
    b.add("alarm", ["off", "on"], formula="bernoulli(sigmoid(y) if mode == 'wild' else 0.1)")
    later = {"y": "normal(0.5 * y[-1] + (1 if mode[-2] == 'wild' else 0), 1 if mode == 'calm' else 3)"}
    net = db.DynamicNet(b.build(), regimes().transitions[0] | later)
    frame = net.sample(7, seed=2).drop(columns="mode")
    frame.loc[[2, 5], "alarm"] = None
    smoothed, filtered, whole = net.smooth(frame), net.filter(frame), unrolled(net, frame)
    assert smoothed.exact.all()
    assert filtered.log_evidence.sum() == pytest.approx(whole.log_evidence)
    for step, v in ((step, v) for step in range(7) for v in ("mode", "alarm")):
        assert smoothed.array(v)[step] == pytest.approx(whole.array((v, step)))
    assert filtered.array("mode")[3] == pytest.approx(unrolled(net, frame[:4]).array(("mode", 3)))
    frame.loc[3, "y"] = np.nan  # which later steps need, so that particles take over from the sums
    found, whole = net.filter(frame), unrolled(net, frame[:5].drop(columns="alarm"))
    assert found.exact.tolist() == [True] * 3 + [False] * 4
    found = net.filter(frame[["y"]])
    assert abs(found.array("mode")[4, 0] - whole.array(("mode", 4))[0]) <= found.error("mode")[4, 0]


@pytest.mark.parametrize("net", [local_level(), switching(), regimes()])
def test_an_online_filter_gives_what_a_frame_does_and_can_be_saved(net):
    frame = with_gaps(net.sample(6, seed=0)[["y"]], 0.3, 1)
    v = "y" if "mode" in net.variables else "level"
    whole, watch = net.filter(frame), net.filter()
    for step, y in enumerate(frame.y):
        saved = json.loads(json.dumps(watch.state(), allow_nan=False))
        watch = net.filter(state=saved) if step % 2 else pickle.loads(pickle.dumps(watch))
        forecast = watch.predict(2).mean(v)[0]
        found = watch.update({"y": y})
        assert (found.mean(v), found.exact) == (pytest.approx(whole.mean(v)[step]), whole.exact[step])
        assert forecast == pytest.approx(net.predict(frame).mean(v)[step], abs=0.15)
    assert watch.log_likelihood == pytest.approx(net.log_likelihood(frame))
    assert sum(found[v].values()) == pytest.approx(1)
    assert "mean" in repr(watch.update())
    with pytest.raises(ValueError, match="damaged"):
        net.filter(state=saved | dict.fromkeys(saved.keys() & {"means", "logs", "draws"}, (1, 2)))


def test_a_state_is_refused_under_other_parameters():
    net = local_level()
    with pytest.raises(ValueError, match="another network"):
        net.with_parameters(drift=3).filter(state=net.filter().state())


def test_ranges_and_likelihoods():
    net = local_level(prior=2)
    frame = pd.DataFrame({"y": [1.0, db.between(3, None), 2.0]})
    exact = unrolled(net, frame)
    found = net.smooth(frame).summary("level")
    assert (abs(found["mean"] - [exact.mean(("level", at)) for at in range(3)]) < found["mean error"]).all()
    watch = net.filter()
    for y in frame.y:
        watch.update({"y": y})
    assert watch.log_likelihood == pytest.approx(exact.log_evidence, abs=0.05)
    weighed = switching().filter().update(likelihoods={"mode": [1, 4]})
    assert weighed["mode"]["wild"] == pytest.approx(0.5, abs=weighed.error("mode")["wild"])
    assert weighed.log_evidence == pytest.approx(np.log(1.6), abs=0.03)


def test_observed_rows_are_exact_whatever_their_noise_and_heal_a_gap():
    first = {
        "a": "student(4)",
        "b": "student(5, a, 2)",
        "up": {"states": ["no", "yes"], "formula": "bernoulli(sigmoid(b))"},
    }
    net = dynamic(first, {"a": "student(4, 0.5 * a[-1] + sin(b[-1]), 1)"})
    frame = net.sample(300, seed=0)
    a, b = frame.a.to_numpy(), frame.b.to_numpy()
    centres = np.append(0, 0.5 * a + np.sin(b))[:-1]
    logs = stats.t.logpdf(a, 4, centres) + stats.t.logpdf(b, 5, a, 2)
    logs -= np.logaddexp(0, np.where(frame.up == "yes", -b, b))
    assert net.filter(frame).log_evidence == pytest.approx(logs)
    ahead = net.predict(frame)
    assert ahead.mean("b") == pytest.approx(centres, abs=0.02)
    assert ahead.quantile("a", 0.95) == pytest.approx(centres + stats.t.ppf(0.95, 4), abs=0.02)
    frame.loc[10, "a"] = np.nan
    assert np.flatnonzero(~net.filter(frame).exact).tolist() == [10, 11]


def test_a_condition_on_a_kalman_filter_leaves_its_numbers_exact():
    plain = local_level()
    b = db.NetworkBuilder(plain.first)
    b.add("high", formula="level > 1")
    net = db.DynamicNet(b.build(), plain.transitions)
    frame = plain.sample(6, seed=0)[["y"]]
    for call in ("filter", "smooth", "predict"):
        found, exact = getattr(net, call)(frame), getattr(plain, call)(frame)
        assert found.mean("level") == pytest.approx(exact.mean("level"))
        assert found.log_evidence == pytest.approx(exact.log_evidence)
        assert (abs(found.array("high")[:, 0] - exact.cdf("level", 1)) <= found.error("high")[:, 0]).all()


def test_a_counter_is_known_without_a_column():
    net = dynamic({"t": "0", "a": "normal(0, 5)", "y": "normal(a * sin(t), 1)"}, {"t": "t[-1] + 1"}, ["a"])
    frame = net.sample(20, seed=0)[["y"]]
    waves = np.sin(np.arange(20))
    found = net.filter(frame)
    assert found.exact.all()
    assert found.mean("a")[-1] == pytest.approx(waves @ frame.y / (waves @ waves + 1 / 25))


def test_a_finding_that_no_history_foresaw_is_flagged():
    net = dynamic({"x": "logistic(0, 1)", "y": "normal(x, 0.1)"}, {"x": "normal(x[-1], 0.1)"})
    with pytest.warns(RuntimeWarning, match="too few simulated histories"):
        found = net.filter(pd.DataFrame({"y": [0, 0.1, 5, 5]}))
    assert found.reliable.tolist() == [True, True, False, False]


def test_samples_follow_the_formulas():
    frame = local_level().sample(5, 4000, seed=0)
    assert frame.y.to_numpy().reshape(-1, 5).var(axis=0) == pytest.approx(104 + np.arange(5), rel=0.07)
    assert frame.groupby("sequence")["level"].diff().std() == pytest.approx(1, rel=0.03)


def test_files_and_copies(tmp_path):
    net = dynamic(
        {"k": "normal()", "x": "normal(k, s)"}, {"x": "x[-1] + k + x[-2] * normal(0, s)"}, ["k"], s=2
    )
    db.save(net, tmp_path / "a.json")
    assert db.load(tmp_path / "a.json") == pickle.loads(pickle.dumps(net)) == net != net.with_parameters(s=1)
    assert net.unroll(3).formulas["x", 2] == "x[1] + k[2] + x[0] * normal(0, s)"
    assert net.unroll(2, "{}_{}").formulas["k_1"] == "k_0"
    with pytest.raises(db.FormatError, match=r"only \.json"):
        db.save(net, tmp_path / "a.xdsl")


@pytest.mark.parametrize(
    ("transition", "message"),
    [
        ({"level": "normal(level, 1)"}, r"the step before is level\[-1\]"),
        ({"level": "normal(levle[-1], 1)"}, "neither a variable"),
        ({"level": "level[-2000]"}, "limit is 1,000"),
        ({"level": "y"}, "within step 1"),
        ({"level": ([], [1.0])}, "level"),
        ({"level": "log(level[-1])"}, "has no value"),
    ],
)
def test_bad_transitions(transition, message):
    with pytest.raises(db.NetworkError, match=message):
        db.DynamicNet(local_level().first, transition).filter().predict(2)


def test_forecasts_of_a_network_with_tables():
    first = db.BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.5, 0.5], "wet": [[0.8, 0.1], [0.2, 0.9]]})
    moves = np.array([[0.7, 0.4], [0.3, 0.6]])
    net = db.DynamicNet(first, {"rain": ([("rain", -1)], moves)})
    frame = net.sample(5, 2, seed=0).drop(columns="rain")[:-1]
    found, filtered = net.predict(frame, id="sequence"), net.filter(frame, id="sequence")
    expected = np.roll(filtered.array("rain") @ moves.T, 1, axis=0)
    expected[[0, 5]] = 0.5
    assert found.array("rain") == pytest.approx(expected)
    assert found.log_evidence == pytest.approx(filtered.log_evidence)


def test_a_path_is_that_of_the_discretized_network():
    net = switching()
    frame = pd.DataFrame({"y": [0.1, 0.0, 0.2, 0.1, 5.0, -3.0, 4.0, 4.1, None, db.between(3, 5), 4.0]})
    with pytest.warns(UserWarning, match="discretized"):
        path = net.most_probable_path(frame)
    assert path["mode"].tolist() == ["calm"] * 4 + ["wild"] * 3 + ["calm"] * 4


def test_a_discretized_network_nearly_agrees():
    x = {"formula": "normal(0, 1)", "cuts": np.linspace(-3, 3, 61)}
    first = {"x": x, "n": "poisson(exp(x / 2))", "big": "x + normal(0, 1) > 1"}
    net = dynamic(first, {"x": "0.8 * x[-1] + normal(0, 0.6)"})
    frame = net.sample(10, seed=0).drop(columns="x")
    plain, found = net.discretized().filter(frame), net.filter(frame)
    assert plain.exact.all()
    assert plain.mean("x") == pytest.approx(found.mean("x"), abs=0.03)
    assert plain.log_evidence == pytest.approx(found.log_evidence, abs=0.03)


def test_a_sensor_that_is_sometimes_exact():
    first = {"good": {"states": [0, 1], "table": [0.5, 0.5]}, "x": "normal()", "y": "normal(x, 1 - good)"}
    frame = pd.DataFrame({"good": 1, "x": [2.0, 1.0], "y": [2.0, 1.5]})
    with pytest.warns(RuntimeWarning, match="impossible"):
        found = dynamic(first, {}).filter(frame)
    assert found.log_evidence == pytest.approx([np.log(0.5) + stats.norm.logpdf(2), -np.inf])


def test_named_parameters_in_tables_stay_named(tmp_path):
    moves = {"a": ["1 - p", "p"], "b": [0.5, 0.5]}
    net = dynamic({"m": {"states": ["a", "b"], "table": [1, 0]}}, {"m": ([("m", -1)], moves)}, p=0.2)
    db.save(net, tmp_path / "a.json")
    assert db.load(tmp_path / "a.json").with_parameters(p=0.4).filter().predict(2).array("m")[1, 1] == 0.4
    assert net.unroll(2).with_parameters(p=0.3).tables["m", 1][1, 0] == 0.3


def test_numbers_and_intervals_read_each_other():
    first = {
        "t": {"cuts": db.Intervals([10, 20], 0, 30), "table": [0.2, 0.5, 0.3]},
        "x": {"formula": "normal(t, 2)", "cuts": [12]},
        "s": {"states": ["a", "b"], "parents": ["x"], "table": [[0.9, 0.2], [0.1, 0.8]]},
    }
    net = dynamic(first, {})
    for evidence in ({"t": db.between(8, 12), "s": "b"}, {"x": net.states["x"][0]}, {"t": 3, "s": "b"}):
        found, truth = net.filter().update(evidence), db.Engine(net.first).query(evidence)
        mean, error = found.summary("x").loc["mean"]
        assert abs(mean - truth.mean("x")) <= error < 0.3
        assert (
            found.log_evidence_bounds[0] - 1e-3 <= truth.log_evidence <= found.log_evidence_bounds[1] + 1e-3
        )


def test_networks_that_differ_only_in_their_cuts_are_told_apart():
    def low(cut):
        first = db.BayesNet({"x": []}, {"x": "normal(0, 1)"}, {"x": ["low", "high"]}, {"x": [cut]})
        return db.DynamicNet(first, {"x": "normal(x[-1], 1)"}).filter().predict(1).array("x")[0, 0]

    assert [low(0), low(1)] == pytest.approx([0.5, 0.8413], abs=1e-4)
