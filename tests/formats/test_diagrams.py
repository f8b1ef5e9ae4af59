import re
import warnings
from math import e, log
from pathlib import Path

import pytest

import diffbayes as db
from tests.decisions.diagrams import pigs, random_diagram
from tests.formats.samples import save_quietly

OIL = db.examples.oil_wildcatter()
each_format = pytest.mark.parametrize("extension", ["json", "xdsl", "net", "oobn", "xml", "dne"])
MAU = """<smile><nodes>
<decision id="d"><state id="a"/><state id="b"/></decision>
<utility id="u"><parents>d</parents><utilities>1 -2</utilities></utility>
<utility id="v"><parents>d</parents><utilities>0 10</utilities></utility>
<mau id="m"><parents>u v</parents><weights>2 0.5</weights></mau>
<mau id="total"><parents>m u</parents><weights>3 -1</weights></mau>
</nodes></smile>"""


def load_text(folder, extension, text):
    (folder / f"x.{extension}").write_text(text)
    return db.load(folder / f"x.{extension}")


@each_format
def test_a_diagram_comes_back_equal_and_without_a_warning(tmp_path, extension):
    for diagram in (OIL, pigs(2)):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            db.save(diagram, tmp_path / f"x.{extension}")
            loaded = db.load(tmp_path / f"x.{extension}")
        assert (loaded, loaded.annotations) == (diagram, diagram.annotations)


@each_format
@pytest.mark.filterwarnings("ignore:no arcs say")
def test_weights_noisy_nodes_lone_states_and_awkward_names_keep_the_answer(tmp_path, extension):
    for seed in range(25):
        b = random_diagram(seed, noisy=seed % 2).edit()
        b.rename("u0", "größe <b> (€)")
        b.annotate("größe <b> (€)", title="A title")
        diagram = b.build()
        loaded = db.load(save_quietly(diagram, tmp_path / f"x.{extension}"))
        assert list(map(str, diagram.variables)) == list(map(str, loaded.variables))
        for u, table in diagram.utilities.items():
            assert (loaded.utilities[u] * loaded.weights[u] == table * diagram.weights[u]).all()
        assert db.decide(loaded).expected_utility == pytest.approx(db.decide(diagram).expected_utility)
        assert extension not in ("json", "xdsl") or loaded.weights == diagram.weights


def test_a_file_of_version_2_loads():
    assert db.load(Path(__file__).with_name("oil-version-2.json")) == OIL


def test_pyagrum_solves_what_is_written(tmp_path):
    gum = pytest.importorskip("pyagrum")
    tools = getattr(gum, "influence_diagram", gum)
    db.save(OIL, tmp_path / "oil.bifxml")
    inference = tools.ShaferShenoyLIMIDInference(model := tools.loadID(str(tmp_path / "oil.bifxml")))
    inference.makeInference()
    assert (model.size(), inference.MEU()["mean"]) == (6, pytest.approx(22.5))


def test_weighted_sums_nest(tmp_path):
    diagram = load_text(tmp_path, "xdsl", MAU)
    assert diagram.weights == {"u": 5, "v": 1.5}
    assert db.decide(diagram).options["d"].loc["now"].tolist() == pytest.approx([5, 5])
    with pytest.warns(UserWarning, match="no weights"):
        db.save(diagram, tmp_path / "x.net")


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("m*in", lambda m, w: m * w),
        ("2*-(m^2) + Sqrt(in)/1e1", lambda m, w: -2 * m**2 + w**0.5 / 10),
        ("Max(m, in, 2.5) - min(m, Pow(in, 2))", lambda m, w: max(m, w, 2.5) - min(m, w**2)),
        (
            "If(m = 2, Ln(in), Exp(m &lt;&gt; in)) + (in &gt;= 4)",
            lambda m, w: (log(w) if m == 2 else e) + (w >= 4),
        ),
    ],
)
def test_an_expression_is_a_utility_over_what_its_parents_depend_on(tmp_path, expression, function):
    more = f"""<cpt id="sky"><state id="a"/><state id="b"/><probabilities>0.25 0.75</probabilities></cpt>
    <utility id="in"><parents>sky d</parents><utilities>3 4 5 6</utilities></utility>
    <maux id="total"><parents>m in</parents><expression>{expression}</expression></maux>"""
    diagram = load_text(tmp_path, "xdsl", re.sub('<mau id="total">.*', more, MAU))
    expected = [0.25 * function(m, a) + 0.75 * function(m, b) for m, a, b in ((2, 3, 5), (1, 4, 6))]
    assert db.decide(diagram).options["d"].loc["now"].tolist() == pytest.approx(expected)
    with pytest.warns(UserWarning, match="expressions of mau nodes"):
        db.save(diagram, tmp_path / "copy.xdsl")
    assert db.load(tmp_path / "copy.xdsl") == diagram


def test_utilities_follow_netica_levels_that_fall(tmp_path):
    text = """bnet n { node x { discrete = FALSE; levels = (2, 1, 0); probs = (0.9, 0.1); };
        node u { kind = UTILITY; discrete = FALSE; parents = (x); functable = (10, -1); }; };"""
    assert db.decide(load_text(tmp_path, "dne", text)).expected_utility == pytest.approx(8.9)


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("1 -2", "1", "1 utilities, but needs 2", 3, "u"),
        ("1 -2", "1 nan", "finite", 3, "u"),
        ("d</parents><utilities>0", "u</parents><utilities>0", "cannot be a parent", 4, "v"),
        ("2 0.5", "2", "1 weights, but 2 parents", 5, "m"),
        ("u v", "d v", "'d' is not a utility", 5, "m"),
        ("<weights>2 0.5</weights>", "<expression>u*w</expression>", "'w', which is not one of", 5, "m"),
        ("<weights>2 0.5</weights>", "<expression>Abs(u, v)</expression>", "not supported", 5, "m"),
        ("<weights>2 0.5</weights>", "<expression>u.real</expression>", "not supported", 5, "m"),
        ("<weights>2 0.5</weights>", "<expression>u/v</expression>", "finite", 5, "m"),
        ('<state id="b"/>', '<state id="b"/><parents>d</parents>', "cycle", 2, "d"),
        ('id="total"', 'id="v"', "declared twice", 6, "v"),
    ],
)
def test_faults_have_their_place(tmp_path, old, new, reason, line, variable):
    with pytest.raises(db.FormatError, match=reason) as caught:
        load_text(tmp_path, "xdsl", MAU.replace(old, new))
    assert (caught.value.line, caught.value.variable) == (line, variable)


def test_many_parents_are_past_the_limit_for_a_utility_but_not_for_a_decision(tmp_path):
    names = [f"p{at}" for at in range(40)]
    text = "".join(f"node {v} {{ states = (a b); }} potential ({v}) {{ data = (1 1); }}" for v in names)
    text += f"potential (c | {' '.join(names)}) {{ data = (1); }}"
    assert len(load_text(tmp_path, "net", text + "decision c { states = (a b); }").parents["c"]) == 40
    with pytest.raises(db.FormatError, match="past the limit"):
        load_text(tmp_path, "net", text + "utility c { }")


@pytest.mark.parametrize("extension", ["bif", "uai"])
def test_formats_without_decisions_write_nothing(tmp_path, extension):
    with pytest.raises(db.FormatError, match="has no decisions or utilities"):
        db.save(OIL, tmp_path / f"x.{extension}")
    assert not list(tmp_path.iterdir())
