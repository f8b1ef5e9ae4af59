import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import GARDEN

pytestmark = pytest.mark.filterwarnings("ignore")


def test_pgmpys_cpds_are_matched_by_state_name():
    models, factors = pytest.importorskip("pgmpy.models"), pytest.importorskip("pgmpy.factors.discrete")
    model, states = models.DiscreteBayesianNetwork(), {v: list(s) for v, s in GARDEN.states.items()}
    model.add_nodes_from(GARDEN.variables)
    model.add_edges_from(GARDEN.dag.arcs)
    for v in ("rain", "hose"):
        model.add_cpds(factors.TabularCPD(v, len(states[v]), GARDEN.tables[v][:, None], state_names=states))
    with pytest.raises(ValueError, match="'wet' has no TabularCPD"):
        db.from_pgmpy(model)
    values, states = GARDEN.tables["wet"][..., ::-1].reshape(2, 6), states | {"hose": states["hose"][::-1]}
    model.add_cpds(factors.TabularCPD("wet", 2, values, ["rain", "hose"], [2, 3], state_names=states))
    assert db.from_pgmpy(model) == GARDEN


def test_pyagrums_network_gives_its_own_posteriors():
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs = gum.fastBN("b{x|y|z}->c[0,1.5,4,9,10]<-a[2,3];c->d{no|yes}<-a;b->d")
    net = db.from_pyagrum(theirs)
    assert (net.states["a"], net.intervals["c"]) == ((2, 3), db.Intervals([1.5, 4, 9], 0, 10))
    inference = gum.LazyPropagation(theirs)
    inference.setEvidence({"d": "yes", "c": 2})
    ours = db.Engine(net).query({"d": "yes", "c": 5.0})
    for v in "ab":
        assert np.allclose(ours.array(v), inference.posterior(v).toarray(), atol=1e-12)
    with pytest.raises(TypeError, match="not a InfluenceDiagram"):
        db.from_pyagrum(gum.fastID("a->*d->$u"))


@pytest.mark.parametrize("convert", [db.from_pgmpy, db.from_pyagrum])
def test_anything_else_is_refused(convert):
    with pytest.raises(TypeError, match="not a BayesNet"):
        convert(GARDEN)


NOISY = ["NoisyOR", "NoisyORNet", "NoisyAND", "Logit"]
AGGREGATORS = ["OR", "AND", "MAX", "MIN", "SUM", "MEDIAN", "AMPLITUDE", "COUNT", "EXISTS", "FORALL"]


def gate(kind, sizes, states=2):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.BayesNet()
    getattr(theirs, f"add{kind}")(gum.RangeVariable("y", "", 0, states - 1), *[0.1] * (kind in NOISY))
    for at, size in enumerate(sizes):
        theirs.generateCPT(theirs.add(f"p{at}", size))
        if kind in NOISY:
            theirs.addWeightedArc(f"p{at}", "y", 0.3 + 0.01 * at)
        else:
            theirs.addArc(f"p{at}", "y")
    return theirs


@pytest.mark.parametrize("kind", NOISY + AGGREGATORS)
@pytest.mark.parametrize("sizes", [(), (2,), (2, 2, 2), (3, 2, 4), (3, 3)])
def test_pyagrums_noisy_and_aggregator_nodes_have_its_entries(kind, sizes):
    for states in (2,) if kind in (*NOISY, "OR", "AND", "EXISTS", "FORALL") else (2, 4):
        table = (theirs := gate(kind, sizes, states)).cpt("y")
        expected = [table.get(place) for place in table.loopIn()]
        assert db.from_pyagrum(theirs).tables["y"].T.ravel() == pytest.approx(expected, abs=1e-14)


def test_a_wide_noisy_or_stays_noisy_and_another_wide_node_is_named():
    engine = db.Engine(db.from_pyagrum(gate("NoisyORNet", [2] * 40)))
    case = {f"p{at}": int(at in (0, 30)) for at in range(40)}
    assert engine.query(case)["y"][0] == pytest.approx(0.9 * 0.7 * 0.4)
    with pytest.raises(db.TooLargeError, match="'y'"):
        db.from_pyagrum(gate("AND", [2] * 40))


def test_a_linear_gaussian_network_of_pgmpy_has_its_mean_and_covariance():
    models = pytest.importorskip("pgmpy.models")
    model = models.LinearGaussianBayesianNetwork.get_random(n_nodes=6, edge_prob=0.6, seed=1)
    networkx = pytest.importorskip("networkx")
    mean, covariance = model.to_joint_gaussian()
    post = db.Engine(db.from_pgmpy(model)).query()
    order = list(networkx.topological_sort(model))
    assert [post.mean(v) for v in order] == pytest.approx(mean, abs=1e-6)
    assert [post.std(v) ** 2 for v in order] == pytest.approx(covariance.diagonal(), rel=1e-6)
