"""What we write must mean the same to other libraries."""

import numpy as np
import pytest

import diffbayes as db
from tests.formats.samples import save_quietly
from tests.helpers import enumerate_joint, marginal

pytestmark = pytest.mark.filterwarnings("ignore")


def network(names, labels):
    """Asymmetric tables of up to three parents, and children listed before their parents."""
    rng = np.random.default_rng(0)
    parents, sizes = [[3, 1, 2], [2, 3], [3], []], [2, 3, 2, 4]
    return db.BayesNet(
        {names[v]: [names[p] for p in parents[v]] for v in range(4)},
        {
            names[v]: np.moveaxis(rng.dirichlet([0.3] * sizes[v], [sizes[p] for p in parents[v]]), -1, 0)
            for v in range(4)
        },
        {names[v]: labels[: sizes[v]] for v in range(4)},
    )


PLAIN = network(["a", "b-1", "c", "d"], ["z", "y", "x", "w"])
AWKWARD = network(
    ["class", "petal length (cm)", "größe", 'a, "b"'], ["< -1", "[-1, 2.45)", "é & 5%", "table"]
)
CAPTIONED = PLAIN.replace(
    states={**PLAIN.states, "d": [0, 1, 2, 4]},
    experience={"c": [1, 2, 3, 4], "d": 10},
    cuts={"b-1": db.Intervals([0, 2], low=-1, right_closed=True)},
    annotations=db.Annotations(
        "A title",
        'Two "lines";\nof 100%',
        {v: db.Annotation("A node c", 'Of {a}; "b" \\\n100%', (9 * at, -4)) for at, v in enumerate("acd")},
    ),
)


def assert_same_posteriors(net, posteriors, tolerance):
    """`posteriors` is given that the first variable is in its second state. Peers may show stand-ins, so
    the variables are told apart by their number of parents."""
    observed, *others = net.variables
    joint = enumerate_joint(net, {observed: net.states[observed][1]})
    for v in others:
        expected = marginal(net, joint, v) / joint.sum()
        assert posteriors[len(net.parents[v])] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("net", [PLAIN, AWKWARD, CAPTIONED], ids=["plain", "awkward", "captioned"])
@pytest.mark.parametrize("extension", ["bif", "net", "bifxml"])
def test_pyagrum_gives_the_same_posteriors(tmp_path, net, extension):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.loadBN(str(save_quietly(net, tmp_path / f"a.{extension}")))
    nodes = {len(theirs.parents(node)): node for node in theirs.nodes()}
    inference = gum.LazyPropagation(theirs)
    inference.setEvidence({nodes.pop(3): 1})
    assert_same_posteriors(
        net, {key: inference.posterior(node).toarray() for key, node in nodes.items()}, 1e-6
    )


@pytest.mark.parametrize(
    ("format", "reader", "net"),
    [
        *[("bif", "BIFReader", net) for net in (PLAIN, AWKWARD, CAPTIONED)],
        *[("xmlbif", "XMLBIFReader", net) for net in (PLAIN, AWKWARD, CAPTIONED)],
        *[("xdsl", "XDSLReader", net) for net in (PLAIN, AWKWARD, CAPTIONED)],
        ("bif-quoted", "BIFReader", PLAIN),
        *[("net", "NETReader", net) for net in (PLAIN, CAPTIONED)],
    ],
)
def test_pgmpy_gives_the_same_posteriors(tmp_path, format, reader, net):
    readers, inference = pytest.importorskip("pgmpy.readwrite"), pytest.importorskip("pgmpy.inference")
    theirs = getattr(readers, reader)(str(save_quietly(net, tmp_path / "a", format=format))).get_model()
    nodes = {len(theirs.get_parents(node)): node for node in theirs}
    observed = nodes.pop(3)
    evidence = {observed: theirs.states[observed][1]}
    query = inference.VariableElimination(theirs).query
    posteriors = {key: query([node], evidence, show_progress=False).values for key, node in nodes.items()}
    assert_same_posteriors(net, posteriors, 1e-12)


@pytest.mark.parametrize("extension", ["xdsl", "uai", "bif", "net", "bifxml"])
def test_what_pyagrum_writes_has_its_tables(tmp_path, extension):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs = gum.fastBN("b[3]->d[2]<-a[2];c[4]->d;a->c<-b")
    gum.saveBN(theirs, str(tmp_path / f"a.{extension}"))
    net = db.load(tmp_path / f"a.{extension}")
    for node in theirs.nodes():
        table = theirs.cpt(node)
        names = [theirs.idFromName(name) if extension == "uai" else name for name in table.names]
        axes = [(names[0], *net.parents[names[0]]).index(name) for name in names]
        assert np.allclose(net.tables[names[0]].transpose(axes), table.toarray().T, atol=1e-5)


def test_pyagrums_markov_networks_have_its_factors(tmp_path):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.MarkovRandomField()
    for name, size in zip("abcd", (2, 3, 4, 2), strict=True):
        theirs.add(name, size)
    factors = [theirs.addFactor(names) for names in (["c", "a", "b"], ["d", "a"])]
    theirs.generateFactors()
    gum.saveMRF(theirs, str(tmp_path / "a.uai"))
    scopes = ",".join("".join(factor.names[::-1]) for factor in factors)
    expected = np.einsum(f"{scopes}->abcd", *(factor.toarray() for factor in factors))
    assert np.allclose(enumerate_joint(db.load(tmp_path / "a.uai")), expected, atol=1e-5)
