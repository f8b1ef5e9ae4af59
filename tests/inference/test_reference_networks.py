"""Real networks, against other libraries and published answers."""

import math

import numpy as np
import pytest

import diffbayes as db
from benchmarks import uai
from benchmarks.peers import Agrum, Pgmpy, as_findings, draw_cases

NETWORKS = (
    "alarm andes asia barley cancer child diabetes earthquake hailfinder hepar2 insurance link mildew munin "
    "munin1 munin2 munin3 munin4 pathfinder pigs sachs survey water win95pts"
)


@pytest.mark.parametrize("name", NETWORKS.split())
def test_posteriors_agree_with_a_peer_and_the_mpe_has_its_probability(data, name):
    path = data / "networks" / f"{name}.bif.gz"
    net = db.load(path)
    engine, frame = db.Engine(net), draw_cases(net, 2)
    findings, loaded = as_findings(frame)[1], Agrum.load(path)
    peer = Agrum(loaded[0], "LazyPropagation", 1) if loaded else Pgmpy(path)
    posterior, batch = engine.query(findings), engine.query_batch(frame)
    for v, expected in peer.answer(findings).items():
        np.testing.assert_allclose([posterior.array(v), batch.array(v)[1]], [expected] * 2, 0, 1e-6)

    for given in (findings, {}):
        best = engine.mpe(given)
        at = {v: net.states[v].index(state) for v, state in best.assignment.items()}
        own = sum(math.log(table[tuple(at[v] for v in scope)]) for scope, table in net.factors)
        assert best.log_probability == pytest.approx(own, rel=1e-12)
        assert given.items() <= best.assignment.items()


def test_alarm_gives_the_known_values(data):
    engine = db.Engine(db.load(data / "networks" / "alarm.bif.gz"))
    findings = {"BP": "LOW", "HRBP": "HIGH", "SAO2": "LOW"}
    assert math.exp(engine.query(findings).log_evidence) == pytest.approx(0.2479242, abs=1e-7)
    assert engine.query(findings)["LVFAILURE"]["TRUE"] == pytest.approx(0.08912143, abs=1e-8)
    weighted = engine.query(findings, likelihoods={"CVP": (0.1, 0.2, 0.7)})
    assert weighted["LVFAILURE"]["TRUE"] == pytest.approx(0.03682972, abs=1e-8)
    assert engine.query(do={"CO": "HIGH"}).array("BP") == pytest.approx(
        [0.298896, 0.133571, 0.567533], abs=1e-6
    )


@pytest.mark.parametrize("memory_limit", [None, 2e7])
def test_competition_instances_give_the_published_answers(data, memory_limit):
    paths = sorted((data / "formats" / "uai-competition").glob("*.uai"))
    assert paths
    for path in paths:
        marginals, log_z = uai.errors(path, uai.solve(path, memory_limit)[1])
        assert marginals < 2e-6, path.name
        assert log_z < 1e-5, path.name
