"""Every query and analysis against enumeration, under mixes of findings, likelihoods and interventions."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.contraction import paths
from tests.helpers import as_if_large, enumerate_joint, marginal, random_network, run_cli

TARGET = "v0"


@dataclass
class Mix:
    net: db.BayesNet
    evidence: dict
    likelihoods: dict
    do: dict

    @property
    def given(self):
        return {"evidence": self.evidence, "likelihoods": self.likelihoods, "do": self.do}

    def joint(self, without=None, tables=None):
        """Of the network rebuilt with each intervened variable as a root."""
        net = self.net
        tables = {**net.tables, **(tables or {})}
        tables |= {
            v: np.array(net.states[v]) == to if isinstance(to, str) else to for v, to in self.do.items()
        }
        factors = [((v,) if v in self.do else (v, *net.parents[v]), tables[v]) for v in net.variables]
        kept = ({v: x for v, x in part.items() if v != without} for part in (self.evidence, self.likelihoods))
        return enumerate_joint(db.MarkovNet(net.states, factors), *kept)

    def posterior(self, *variables, **changes):
        table = marginal(self.net, self.joint(**changes), *variables)
        return table / table.sum()

    def engine(self, quick=True):
        engine = db.Engine(self.net)
        return engine if quick else as_if_large(engine)


@st.composite
def mixes(draw):
    """Any variable may have a finding, a likelihood and an intervention at once; the target is left open."""
    seed, shares = draw(st.integers(0, 100_000)), draw(st.tuples(*[st.sampled_from([0, 0.35])] * 4))
    mix, rng = Mix(random_network(seed, 5), {}, {}, {}), np.random.default_rng(seed)
    for v, states in mix.net.states.items():
        found, weighed, set_to, drawn = rng.random(4) < shares
        state = states[rng.integers(len(states))]
        if found and v != TARGET:
            mix.evidence[v] = state
        if weighed:
            mix.likelihoods[v] = (
                rng.random(len(states)) * 3 * ((rng.random(len(states)) < 0.8) | (np.array(states) == state))
            )
        if drawn or (set_to and v != TARGET):
            mix.do[v] = rng.dirichlet(np.ones(len(states))) if drawn else state
    assume(mix.joint().sum() > 0)
    return mix


def close(found, expected, tolerance=1e-11):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@given(mixes(), st.booleans(), st.sampled_from([None, ["v1"], ["v3", "v0"]]))
def test_query(mix, quick, targets):
    engine = mix.engine(quick)
    posterior = engine.query(targets=targets, **mix.given)
    close(posterior.log_evidence, math.log(mix.joint().sum()))
    for v in targets or mix.net.variables:
        close(posterior.array(v), mix.posterior(v))
    close(engine.query().array(TARGET), marginal(mix.net, enumerate_joint(mix.net), TARGET))


@given(mixes(), st.sampled_from([1.0, 1e30]), st.sampled_from([None, ["v3", "v0"]]))
def test_batches_with_likelihoods_that_differ_by_row(mix, lane_cost, targets):
    by_row = np.random.default_rng(0).random((19, len(mix.net.states["v2"])))
    frame = pd.DataFrame([mix.evidence] * 19, pd.RangeIndex(19))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paths, "_lane_cost", lambda _: lane_cost)
        rest = {v: weights for v, weights in mix.likelihoods.items() if v != "v2"}
        by_row *= mix.likelihoods.get("v2", 1)
        found = mix.engine().query_batch(frame, targets, rest | {"v2": by_row}, mix.do)
    for row in (0, 7, 18):
        mix.likelihoods["v2"] = by_row[row]
        close(found.log_evidence[row], math.log(mix.joint().sum()))
        for v in targets or mix.net.variables:
            close(found.array(v)[row], mix.posterior(v))


@given(mixes())
def test_joint_mpe_and_map(mix):
    engine, joint = mix.engine(), mix.joint()
    close(engine.joint(["v3", "v1"], **mix.given), mix.posterior("v3", "v1"))
    for best, table in (
        (engine.mpe(**mix.given), joint),
        (engine.map(["v3", "v1"], **mix.given), marginal(mix.net, joint, "v3", "v1")),
    ):
        at = tuple(mix.net.states[v].index(state) for v, state in best.assignment.items())
        close([table[at], math.exp(best.log_probability)], table.max())


@settings(max_examples=30)
@given(mixes())
def test_samples(mix):
    draws, expected = mix.engine().sample(20_000, seed=0, **mix.given), mix.posterior(*mix.net.variables)
    found = np.zeros(expected.shape)
    np.add.at(found, tuple(draws[v].cat.codes for v in mix.net.variables), 1 / 20_000)
    assert not found[expected == 0].any()
    assert np.abs(found - expected).max() < 0.015


@given(mixes())
def test_gradients(mix):
    found, total = mix.engine().gradients(**mix.given), mix.joint().sum()
    for v, table in mix.net.tables.items():
        for at, unit in enumerate(np.eye(table.size)[:4]):  # P(evidence) is linear in each entry
            bumped = mix.joint(tables={v: table + unit.reshape(table.shape)}).sum()
            close(found.tables[v].ravel()[at], bumped / total - 1, 1e-9)
        if not isinstance(mix.do.get(v), str):
            close(found.indicators[v], marginal(mix.net, mix.joint(without=v), v) / total)


def test_gradients_when_every_table_is_replaced():
    found = db.Engine(db.BayesNet({"a": []}, {"a": [0.5, 0.5]})).gradients(do={"a": 0})
    assert found.tables["a"].tolist() == [0, 0]


@given(mixes())
def test_explain(mix):
    why = db.explain(mix.engine(), TARGET, **mix.given)
    assert set(why.index) == {v for v in mix.evidence | mix.likelihoods if not isinstance(mix.do.get(v), str)}
    close(list(why.attrs["posterior"].values()), mix.posterior(TARGET))
    for v, row in why.iterrows():
        close(row.filter(like="without:").to_numpy(float), mix.posterior(TARGET, without=v))
        allowed = [s == mix.evidence.get(v, s) for s in mix.net.states[v]]
        largest = (mix.likelihoods.get(v, 1) * np.array(allowed)).max()
        close(math.exp(-row["surprise"]), mix.joint().sum() / mix.joint(without=v).sum() / largest)


@settings(max_examples=30)
@given(mixes())
def test_sensitivity(mix):
    frame = db.sensitivity(mix.engine(), TARGET, "s0", **mix.given)
    close(frame.attrs["probability"], mix.posterior(TARGET)[0])
    for row in frame[(frame["value"] > 0.01) & (frame["value"] < 0.99)].itertuples():
        table, parents = (
            mix.net.tables[row.variable].copy(),
            dict(p.split("=") for p in row.given.split(", ") if p),
        )
        column = table[(slice(None), *(mix.net.states[p].index(s) for p, s in parents.items()))]
        column *= 1 - 1e-7 / (1 - row.value)
        column[mix.net.states[row.variable].index(row.state)] = row.value + 1e-7
        moved = mix.posterior(TARGET, tables={row.variable: table})[0] - frame.attrs["probability"]
        assert row.derivative == pytest.approx(moved / 1e-7, rel=1e-3, abs=1e-6)


@given(mixes())
def test_rank_observations(mix):
    frame = db.rank_observations(mix.engine(), TARGET, **mix.given)
    assert set(frame.index) == {
        v
        for v in mix.net.variables
        if v not in (TARGET, *mix.evidence) and not isinstance(mix.do.get(v), str)
    }
    for v, bits in frame["bits"].items():
        pair = mix.posterior(TARGET, v)
        product = np.outer(pair.sum(1), pair.sum(0))
        close(bits, (pair[pair > 0] * np.log2(pair[pair > 0] / product[pair > 0])).sum())


@settings(max_examples=5)
@given(mixes())
def test_jax_takes_likelihoods(mix):
    from diffbayes.autodiff import marginal_probs

    mix.do = {}
    assume(mix.joint().sum() > 0)
    indices = dict.fromkeys(mix.net.variables) | {
        v: mix.net.states[v].index(s) for v, s in mix.evidence.items()
    }
    total, found = marginal_probs(mix.net, dict(mix.net.tables), indices, likelihoods=mix.likelihoods)
    close([total, *found[TARGET]], [mix.joint().sum(), *mix.posterior(TARGET)], 1e-5)


ASIA = db.examples.asia()


@pytest.mark.parametrize("nothing", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT])
def test_none_and_nan_are_unobserved(nothing):
    engine, blank = db.Engine(ASIA), {"xray": nothing}
    found = engine.query(pd.Series(blank | {"smoke": "yes"}), None, blank, blank)
    assert (dict(found), found.evidence) == (dict(engine.query({"smoke": "yes"})), {"smoke": "yes"})
    assert db.explain(engine, "xray", blank).empty


def test_only_a_state_that_is_none_itself_is_observed_by_none():
    net = db.BayesNet(
        {"a": [], "b": []}, {"a": [0.2, 0.8], "b": [0.2, 0.8]}, {"a": [None, 1], "b": ["None", "some"]}
    )
    assert db.Engine(net).query({"a": None, "b": None}).evidence == {"a": None}


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_likelihoods_by_row_match_states_by_name_and_a_row_of_nan_says_nothing(kind):
    weights = kind({"no": [0.0, 0.2, np.nan], "yes": [1.0, 0.8, np.nan]})
    found = db.Engine(ASIA).query_batch(pd.DataFrame(index=range(3)), "smoke", {"smoke": weights})
    close(found.array("smoke")[:, 0], [1, 0.8, 0.5])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"do": {"smoke": [0.5, 0.7]}}, "sum to 1"),
        ({"do": {"smoke": {"yes", "no"}}}, "sum to 1"),
        ({"do": {"smoke": {"yess": 1}}}, "Did you mean 'yes'"),
        ({"likelihoods": {"xray": np.ones((3, 2))}}, r"shape \(2, 2\)"),
        ({"likelihoods": {"xray": [[1, 1], [1, np.nan]]}}, "nan in row 1"),
        ({"likelihoods": {"xray": pd.DataFrame({"yes": [1, 0], "no": [0, 1]}, [1, 0])}}, "another index"),
    ],
)
def test_bad_evidence_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        db.Engine(ASIA).query_batch(pd.DataFrame({"dysp": ["yes", "no"]}), **given)


def test_every_command_takes_all_three_kinds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = [
        "-e",
        "dysp=yes",
        "-l",
        "xray=0.9,0.2",
        "--one-of",
        "asia=yes",
        "--do",
        "smoke=0.2,0.8",
        "--do",
        "bronc=no",
    ]
    likelihoods = {"xray": [0.9, 0.2], "asia": [1, 0]}
    mix = Mix(ASIA, {"dysp": "yes"}, likelihoods, {"smoke": [0.2, 0.8], "bronc": "no"})
    expected = mix.posterior("lung")

    def answer(*words):
        return json.loads(run_cli(*words, *options, "--json").out)

    close(answer("query", "asia")["marginals"]["lung"]["yes"], expected[0])
    close(answer("query", "asia", "--mpe")["log_probability"], math.log(mix.joint().max()))
    close(answer("explain", "asia", "-t", "lung")["posterior"]["yes"], expected[0])
    close(answer("sensitivity", "asia", "-t", "lung=yes")["probability"], expected[0])
    close(answer("next", "asia", "-t", "lung")["entropy"], -expected @ np.log2(expected))
    run_cli("sample", "asia", *options, "-n", 20_000, "--seed", 0, "-o", "cases.csv")
    close(pd.read_csv("cases.csv")["lung"].eq("yes").mean(), expected[0], 0.01)
    (tmp_path / "one.csv").write_text("dysp\nyes\n")
    run_cli("score", "asia", "one.csv", *options, "-o", "scores.csv")
    close(pd.read_csv("scores.csv")["lung=yes"], expected[0])
    run_cli("report", "asia", "-t", "lung=yes", *options, "-o", "case.html")
    page = (tmp_path / "case.html").read_text("utf-8")
    assert f"<strong>{expected[0]:.1%}</strong>" in page
    assert all(words in page for words in ("yes 0.9, no 0.2", "set by intervention", "yes 0.2, no 0.8"))
