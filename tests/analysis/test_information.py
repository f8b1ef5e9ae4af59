import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import diffbayes as db
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_network


@given(st.integers(0, 100_000))
def test_bits_are_the_mutual_information(seed):
    net = random_network(seed)
    evidence = {v: s for v, s in possible_evidence(net, seed).items() if v != "v0"}
    frame, joint = db.rank_observations(db.Engine(net), "v0", evidence), enumerate_joint(net, evidence)
    assert set(frame.index) == set(net.variables) - {"v0", *evidence}
    assert frame["bits"].is_monotonic_decreasing
    for v, bits in frame["bits"].items():
        own, other, both = (
            entropy(marginal(net, joint, *vs).ravel(), base=2) for vs in (["v0"], [v], ["v0", v])
        )
        assert bits == pytest.approx(own + other - both, abs=1e-12)


def test_costs_reorder_the_ranking():
    engine = db.Engine(db.examples.asia())
    frame = db.rank_observations(engine, "lung", costs={"either": 1000, "xray": 100})
    assert frame.index[:3].tolist() == ["xray", "either", "smoke"]
    assert frame["cost"].isna().tolist() == [False] * 2 + [True] * 5
    assert frame.loc["xray", "bits_per_cost"] == pytest.approx(frame.loc["xray", "bits"] / 100)
    frame = db.rank_observations(engine, "lung", costs={"xray": 100}, candidates=["xray", "smoke"])
    assert list(frame["cost"].items()) == [("smoke", 1), ("xray", 100)]
    with pytest.raises(ValueError, match="from 0 up"):
        db.rank_observations(engine, "lung", costs={"xray": -1})


def test_what_is_free_comes_first_if_it_tells_anything():
    frame = db.rank_observations(
        db.examples.asia(), "lung", costs={"xray": 1, "asia": 0, "smoke": 0, "dysp": 0}
    )
    assert frame.index[:4].tolist() == ["smoke", "dysp", "xray", "asia"]


@pytest.mark.parametrize("findings", [20, 160, 400])
def test_a_target_that_is_all_but_certain_still_ranks_rightly(findings):
    tables = {"t": [0.4, 0.3, 0.3], "x": [[1, 0, 0], [0, 1, 1]], "useful": [[0.5, 0.9, 0.1], [0.5, 0.1, 0.9]]}
    tables |= dict.fromkeys(range(findings), ((0.01, 0.9, 0.9), (0.99, 0.1, 0.1)))
    engine = db.Engine(db.BayesNet({v: [] if v == "t" else ["t"] for v in tables}, tables))
    frame = db.rank_observations(engine, "t", dict.fromkeys(range(findings), 0))
    assert frame["bits"].to_dict() == pytest.approx(
        {"useful": 1 + 0.9 * np.log2(0.9) + 0.1 * np.log2(0.1), "x": 0}
    )
    frame = db.rank_observations(engine, "x", dict.fromkeys(range(findings), 0))
    assert frame["share"].to_dict() == pytest.approx({"t": 1, "useful": 0}, abs=0.02)
    assert 0 <= frame.attrs["entropy"] < 1e-30
