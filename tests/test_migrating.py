"""The calls that docs/migrating.md pairs give the same numbers."""

import numpy as np
import pytest

import diffbayes as db

pytestmark = pytest.mark.filterwarnings("ignore")
gum = pytest.importorskip("pyagrum")
SEEN = {"e": "y"}


@pytest.fixture(scope="module")
def bn():
    gum.initRandom(2)
    return gum.fastBN("a{x|y}->c{x|y|z}<-b{x|y};a->d{x|y}<-c;d->e{x|y}")


@pytest.fixture(scope="module")
def engine(bn):
    return db.Engine(db.from_pyagrum(bn))


@pytest.fixture(scope="module")
def model(engine, tmp_path_factory):
    db.save(engine.net, path := tmp_path_factory.mktemp("peers") / "a.xmlbif")
    return pytest.importorskip("pgmpy.readwrite").XMLBIFReader(str(path)).get_model()


def test_pgmpys_queries(engine, model):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination

    ve = VariableElimination(model)
    assert model.get_cpds("c").values == pytest.approx(engine.net.tables["c"])
    assert model.is_dconnected("a", "b", "e") != engine.net.dag.independent("a", "b", "e")
    assert ve.query(["a"], SEEN).values == pytest.approx(engine.query(SEEN).array("a"))
    assert model.get_state_probability(SEEN) == pytest.approx(np.exp(engine.query(SEEN).log_evidence))
    soft = [TabularCPD("d", 2, [[0.2], [0.7]], state_names={"d": ["x", "y"]})]
    assert ve.query(["a"], virtual_evidence=soft).values == pytest.approx(
        engine.query(likelihoods={"d": [0.2, 0.7]}).array("a")
    )
    assert VariableElimination(model.do(["c"])).query(["d"], SEEN | {"c": "y"}).values == pytest.approx(
        engine.query(SEEN, do={"c": "y"}).array("d")
    )
    assert ve.query(["a", "c"], SEEN).values == pytest.approx(
        np.reshape(engine.joint(["a", "c"], SEEN), (2, 3))
    )
    assert ve.map_query(["a", "c"], SEEN) == engine.map(["a", "c"], SEEN).assignment
    rows = engine.sample(5, seed=0)[["e", "b"]].astype(str)
    assert model.predict_probability(rows)["a_x"].tolist() == pytest.approx(
        engine.query_batch(rows).array("a")[:, 0]
    )
    row = model.predict(rows[:1], n_jobs=1).iloc[0].to_dict()
    assert row == engine.mpe(rows.iloc[0].to_dict()).assignment


def test_pgmpys_learning(engine, model):
    from pgmpy.estimators import BIC

    net = engine.net
    rows = engine.sample(300, seed=1).astype(str)
    fitted = type(model)(model.edges())
    fitted.fit(rows)
    assert fitted.get_cpds("e").values == pytest.approx(db.fit_tables(net.parents, rows, prior=0).tables["e"])
    updated = model.copy()
    updated.fit_update(rows, n_prev_samples=20)
    assert updated.get_cpds("e").values == pytest.approx(
        db.update_tables(net, rows, experience=20).tables["e"]
    )
    assert BIC(rows).score(model) == pytest.approx(db.score_structure(net.dag, rows, "bic"))


def test_pyagrums_queries(engine, bn):
    ie = gum.LazyPropagation(bn)
    ie.addJointTarget({"a", "c"})
    ie.setEvidence(SEEN | {"b": [0.2, 0.7]})
    soft = {"b": [0.2, 0.7]}
    ours = engine.query(SEEN, likelihoods=soft)
    assert bn.isIndependent("a", "b", ["e"]) == engine.net.dag.independent("a", "b", "e")
    assert ie.posterior("a").toarray() == pytest.approx(ours.array("a"))
    assert ie.evidenceProbability() == pytest.approx(np.exp(ours.log_evidence))
    joint = ie.jointPosterior({"a", "c"}).reorganize(["c", "a"]).toarray()
    assert joint == pytest.approx(np.reshape(engine.joint(["a", "c"], SEEN, likelihoods=soft), (2, 3)))
    assert ie.mpe().todict(withLabels=True) == engine.mpe(SEEN, likelihoods=soft).assignment
    _, effect, _ = gum.causalImpact(gum.CausalModel(bn), on="e", doing="c", values={"c": "y"})
    assert effect.toarray() == pytest.approx(engine.query(do={"c": "y"}).array("e"))
    ie.chgEvidence("e", "x")
    case = engine.case(SEEN, likelihoods=soft)
    case.update({"e": "x"})
    assert ie.posterior("a").toarray() == pytest.approx(case.query().array("a"))


def test_pyagrums_learning(engine, bn, tmp_path):
    rows = engine.sample(2000, seed=1).astype(str)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    learner = gum.BNLearner(str(tmp_path / "rows.csv"), bn)
    learner.useSmoothingPrior(1)
    theirs = db.from_pyagrum(learner.learnParameters(bn.dag()))
    assert theirs.tables["e"] == pytest.approx(db.fit_tables(engine.net.parents, rows, prior=1).tables["e"])


def test_noisy_ors():
    from pgmpy.factors.discrete import NoisyORCPD

    def ours(leak):
        tables = {"a": [0.5, 0.5], "b": [0.5, 0.5], "y": db.noisy_or({"a": 0.3, "b": 0.6}, leak)}
        return db.BayesNet({"a": [], "b": [], "y": ["a", "b"]}, tables).tables["y"]

    bn = gum.fastBN("a;b")
    bn.addNoisyORNet(gum.RangeVariable("y", "", 0, 1), 0.1)
    bn.addWeightedArc("a", "y", 0.3)
    bn.addWeightedArc("b", "y", 0.6)
    assert [bn.cpt("y").get(place) for place in bn.cpt("y").loopIn()] == pytest.approx(ours(0.1).T.ravel())
    assert np.flip(NoisyORCPD("y", [0.3, 0.6], ["a", "b"]).values) == pytest.approx(
        ours(0)
    )  # its "True" is first


def test_pyagrums_decisions(tmp_path):
    tools = getattr(gum, "influence_diagram", gum)
    db.save(oil := db.examples.oil_wildcatter(), tmp_path / "a.bifxml")
    ie = tools.ShaferShenoyLIMIDInference(diagram := tools.loadID(str(tmp_path / "a.bifxml")))
    ie.makeInference()
    assert diagram.size() == len(oil.variables)
    assert ie.MEU()["mean"] == pytest.approx(db.decide(oil, remember=False).expected_utility)
