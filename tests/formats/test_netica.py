import re

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from tests.formats.samples import DNE, GARDEN, GATES_DNE, assert_refused, changed, load_text, save_quietly
from tests.helpers import enumerate_joint, marginal, run_cli


def test_tables_captions_and_notes_are_read(tmp_path):
    net = load_text(tmp_path, "dnet", DNE)
    assert net == GARDEN
    assert net.annotations == db.Annotations(
        description='A "garden";\nlong and green',
        variables={"rain": db.Annotation("Rain?", "", (90, 66), {"no": "Dry"})},
        notes=(db.Annotation("Depth", "NOTE1 = 0.1"),),
    )


@pytest.mark.filterwarnings("ignore:the file holds findings")
def test_deterministic_nodes_and_levels(tmp_path):
    net = load_text(tmp_path, "dne", GATES_DNE)
    assert net.tables["sound"].argmax(axis=0).tolist() == [[2, 2, 1], [0, 1, 1]]
    assert net.annotations["sound"].state_values == {"none": 0, "hiss": 20, "drum": 60.5}
    assert (net.states["depth"], net.intervals["depth"]) == (("0 to 2", "2 to inf"), db.Intervals([2], 0))
    assert net.tables["depth"].tolist() == [[0, 1], [1, 0]]
    assert net.states["count"] == (1, 2.5)
    copy = db.load(save_quietly(net, tmp_path / "copy.dne"))
    assert (copy, copy.intervals) == (net, net.intervals)
    assert copy.annotations["sound"].state_values == net.annotations["sound"].state_values


def test_falling_levels_are_put_in_order_with_their_tables(tmp_path):
    text = changed(DNE, "(off, low, high);", "(off, low, high); discrete = FALSE; levels = (9, 5, 1, 0);")
    net = load_text(tmp_path, "dne", text)
    assert net.states["hose"] == ("high", "low", "off")
    assert np.array_equal(net.tables["wet"], GARDEN.tables["wet"][..., ::-1])
    assert db.Engine(net).query({"hose": 7, "rain": "no"})["wet"]["yes"] == pytest.approx(0.05)
    found = [db.Engine(net).query({"hose": level}).evidence["hose"] for level in (0, 1, 5, 9)]
    assert found == ["high", "low", "off", "off"]  # an interval holds its lower end
    with pytest.raises(ValueError, match="declared range of 0 to 9"):
        db.Engine(net).query({"hose": 10})


def test_named_states_have_the_mean_and_the_quantiles_of_their_values(tmp_path):
    engine = db.Engine(load_text(tmp_path, "dne", changed(DNE, "high);", "high); levels = (30, 5, 30);")))
    assert (engine.query().mean("hose"), engine.query().quantile("hose", 0.25)) == (pytest.approx(22.5), 5)
    assert engine.query_batch(pd.DataFrame({"hose": ["high", "low"]})).mean("hose").tolist() == [30, 5]


def test_numcases_are_the_experience_of_each_row(tmp_path):
    text = changed(DNE, "high);", "high); discrete = FALSE; levels = (9, 5, 1, 0); numcases = 4;")
    net = load_text(tmp_path, "dne", changed(text, "hose);", "hose); numcases = ((1, 2, 3), (4, *, 6));"))
    assert {v: rows.tolist() for v, rows in net.experience.items()} == {
        "hose": 4,
        "wet": [[3, 2, 1], [6, 0, 4]],
    }
    rows = pd.DataFrame({"rain": ["no"], "hose": [7], "wet": ["yes"]})
    assert db.update_tables(net, rows, fixed="rain").tables["wet"][0, 1, 2] == pytest.approx(
        (4 * 0.05 + 1) / 5
    )


@pytest.mark.filterwarnings("ignore:tables without data", "ignore:the file holds findings")
def test_disconnected_links_and_deterministic_nodes_go_back_as_they_came(tmp_path):
    text = changed(GATES_DNE, "node hose {", "param hose { kind = DISCONNECTED;")
    net = load_text(tmp_path, "dne", changed(text, " probs = (0.5, 0.3);", ""))
    assert db.Engine(net).query({"rain": "no", "hose": "low"})["wet"]["yes"] == pytest.approx(0.4)
    written = " ".join(save_quietly(net, tmp_path / "a.dne").read_text().split())
    assert "param hose { kind = DISCONNECTED;" in written
    assert "functable = ((drum, drum, hiss), (none, hiss, hiss));" in written
    assert db.load(tmp_path / "a.dne") == net
    b = net.edit()
    b.set_table("hose", [0.5, 0.3, 0.2])
    assert db.load(save_quietly(b.build(), tmp_path / "a.dne")) == b.build()


def test_stored_findings_are_announced_and_read_as_evidence(tmp_path):
    with pytest.warns(UserWarning, match="findings for 'sound', 'depth', 'count'"):
        load_text(tmp_path, "dne", GATES_DNE)
    assert db.load_evidence(tmp_path / "network.dne") == {"sound": "hiss", "depth": "2 to inf", "count": 2.5}
    result = run_cli("query", tmp_path / "network.dne", "--evidence-file", tmp_path / "network.dne")
    assert re.search(r"depth +2 to inf +given", result.out)
    (tmp_path / "soft.dne").write_text(changed(GATES_DNE, "evidence = hiss", "likelihood = (1, 1, 0.5)"))
    with pytest.raises(db.FormatError, match="'sound': its finding is a likelihood"):
        db.load_evidence(tmp_path / "soft.dne")


def test_undefined_rows_are_uniform_and_say_so(tmp_path):
    with pytest.warns(UserWarning, match="uniform, for 'wet'"):
        net = load_text(tmp_path, "dne", changed(DNE, "0.4, 0.6", "@undef, @undef"))
    assert net.table("wet").loc[("no", "low")].tolist() == [0.5, 0.5]


def test_long_names_get_stand_ins_of_thirty_letters(tmp_path):
    names = [f"{'long ' * 9}{at}" for at in range(12)]
    net = db.BayesNet(*(dict.fromkeys(names, part) for part in ([], [1 / 12] * 12, names)))
    path = save_quietly(net, tmp_path / "a.dne")
    assert max(map(len, re.findall(r"node (\w+)", path.read_text()))) <= 30
    assert db.load(path) == net


@pytest.mark.parametrize(
    ("old", "new", "reason", "line", "variable"),
    [
        ("kind = NATURE", "kind = ADVERSARY", "adversary nodes are not supported", 7, "rain"),
        ("kind = NATURE", "kind = UTILITY", "utility node with states", 7, "rain"),
        ("discrete = TRUE", "discrete = FALSE", "continuous nodes without levels", 7, "rain"),
        ("(rain, hose);", "(rain, hose); delays = (1, 0);", "temporal", 14, "wet"),
        ("(rain, hose)", "(rain, NOTE1)", "'NOTE1' is a constant node", 14, "wet"),
        ("(rain, hose)", "(rain, pipe)", "parent 'pipe' is not declared", 14, "wet"),
        ("0.4, 0.6", "0.4", "11 numbers, but needs 12", 15, "wet"),
        ("0.4, 0.6", "0.4, 0.5", "rain=no, hose=low sum to 0.9", 14, "wet"),
        ("(rain, hose);", "(rain, hose)", "'parents' lacks its ';'", 14, "wet"),
        ("probs = (0.5, 0.3);", "functable = (full);", "'full' is not one of its states", 12, "hose"),
        ("probs = (0.5, 0.3);", "probs = (1, 0); probs = (0, 1);", "'probs' comes twice", 12, "hose"),
        ("probs = (0.5, 0.3);", 'equation = "hose () = 1";', "equation but no table", 12, "hose"),
        ("(off, low, high);", "(off, low, high); levels = (1, 2);", "levels for 2", 12, "hose"),
        ("states = (off, low, high)", "numstates = 1000000000000", "past the limit", 12, "hose"),
        ("node hose {", "node hose {" + "a {" * 200, "nested past the limit", 12, "hose"),
        ("node hose", "define node hose", "inheritance", 12, None),
        ("(rain, hose, wet);\n};", "(rain,", "cut short", 2, None),
    ],
)
def test_a_broken_file_is_refused_with_line_and_variable(tmp_path, old, new, reason, line, variable):
    assert_refused(tmp_path, "dne", changed(DNE, old, new), reason, line, variable)


@pytest.mark.parametrize(("extension", "advice"), [("neta", ".dne"), ("dsl", ".xdsl"), ("cmpx", "CSV")])
def test_formats_that_are_not_read_are_named(tmp_path, extension, advice):
    assert_refused(tmp_path, extension, "", f"nor writes .{extension}, .*{advice}", None, None)


def test_files_give_the_beliefs_stored_in_them(data):
    checked = 0
    for name in ("cancer", "chest-clinic", "mini-aced"):
        path = data / f"formats/netica/{name}.dne"
        net = db.load(path)
        joint = enumerate_joint(net, db.load_evidence(path))
        for v, stored in re.findall(r"\nnode (\w+) \{[^{}]*?belief = \((.*?)\)", path.read_text()):
            assert marginal(net, joint, v) / joint.sum() == pytest.approx(
                np.array(stored.split(","), float), abs=1e-6
            )
            checked += 1
    assert checked == 18


def test_asia_has_the_tables_of_its_twin(data):
    one, other = (db.load(data / "formats" / name) for name in ("netica/asia.dne", "bif/bnlearn-asia.bif"))
    assert one == other


EQUATIONS = """bnet n {
node K { kind = CONSTANT; discrete = FALSE; value = 0.3; comment = "A rate"; };
node a { states = (x, y); probs = (0.3, 0.7); equation = "P (a | ) = \\n a == x ? K : 1 - K"; };
node b { states = (x, y); parents = (a); functable = (y, x); equation = "b (a) = a == x ? y : x"; };
node c { states = (x, y); parents = (a); inputs = (I); functable = (x, y); equation = "c (I) = I"; }; };"""


@pytest.mark.filterwarnings("ignore:these parts")
def test_an_equation_goes_through_with_its_constants(tmp_path):
    net = load_text(tmp_path, "dne", EQUATIONS)
    assert net.annotations.unread == ("'inputs'", "the equation of 'c'")
    db.save(net.edit().build(), tmp_path / "a.json")
    db.save(db.load(tmp_path / "a.json"), tmp_path / "a.dne")
    about = db.load(tmp_path / "a.dne").annotations
    assert about["a"].equation == "P (a | ) = \n a == x ? K : 1 - K"
    assert about.notes[0].description == "A rate\nK = 0.3"
    assert "node K {" in (tmp_path / "a.dne").read_text()


@pytest.mark.filterwarnings("ignore:these parts")
@pytest.mark.parametrize(
    ("change", "kept"),
    [(lambda b: b.set_table("a", [0.31, 0.69]), ["b"]), (lambda b: b.rename_state("b", "x", "z"), ["a"])],
)
def test_an_equation_is_dropped_once_it_is_outdated(tmp_path, change, kept):
    builder = load_text(tmp_path, "dne", EQUATIONS).edit()
    change(builder)
    with pytest.warns(UserWarning, match="equations of '.' are dropped"):
        db.save(builder.build(), tmp_path / "a.dne")
    about = db.load(tmp_path / "a.dne").annotations
    assert [v for v in "abc" if about[v].equation] == kept
