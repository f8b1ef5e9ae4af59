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
