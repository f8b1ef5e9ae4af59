import pickle
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.errors import NetworkError
from tests.formats.samples import GARDEN
from tests.helpers import enumerate_joint, marginal, random_network

WET = {
    ("yes", "off"): [0.8, 0.2],
    ("no", "high"): (0.7, 0.3),
    ("yes", "low"): {"no": 0.1, "yes": 0.9},
    ("yes", "high"): [0.99, 0.01],
    ("no", "off"): [0.05, 0.95],
    ("no", "low"): [0.4, 0.6],
}


def garden(table):
    b = db.NetworkBuilder()
    b.add("rain", ["yes", "no"], table={"no": 0.8, "yes": 0.2})
    b.add("hose", ["off", "low", "high"], table=pd.Series({"high": 0.2, "low": 0.3, "off": 0.5}))
    b.add("wet", ["yes", "no"], parents=["rain", "hose"], table=table)
    return b


@pytest.mark.parametrize(
    "table",
    [
        GARDEN.tables["wet"].tolist(),
        WET | {...: "no"},
        lambda rain, hose: WET[rain, hose],
        GARDEN.table("wet"),
        GARDEN.table("wet").swaplevel().iloc[::-1, ::-1],
        GARDEN.table("wet").reset_index(),
    ],
    ids=["array", "rows", "function", "frame", "shuffled frame", "parents as columns"],
)
def test_every_form_of_a_table_gives_the_same_network(table):
    assert garden(table).build() == GARDEN


def test_a_table_as_a_frame_is_labelled():
    frame = GARDEN.table("wet")
    assert (frame.index.names, frame.columns.name) == (["rain", "hose"], "wet")
    assert frame.loc[("no", "low"), "yes"] == 0.4
    assert GARDEN.table("hose").iloc[0].to_dict() == {"off": 0.5, "low": 0.3, "high": 0.2}


def test_frames_go_back_in_with_labels_of_any_type():
    states = {(0, 1): [(1, 2), (3, 4)], 7: [True, False], "c": [0, 2.5]}
    tables = {
        (0, 1): [0.3, 0.7],
        7: [[0.1, 0.6], [0.9, 0.4]],
        "c": [[[1, 0.5], [0.2, 0]], [[0, 0.5], [0.8, 1]]],
    }
    net = db.BayesNet({(0, 1): [], 7: [(0, 1)], "c": [7, (0, 1)]}, tables, states)
    b = net.edit()
    for v in net.variables:
        b.set_table(v, net.table(v))
    assert b.build() == net


def test_dots_stand_for_the_rows_that_no_other_key_gives():
    rows = {("yes", ...): "yes", ...: "no", ("yes", "off"): [0.5, 0.5]}
    assert garden(rows).build().tables["wet"][0].tolist() == [[0.5, 1, 1], [0, 0, 0]]


def test_a_function_may_give_a_number_for_an_interval():
    b = db.NetworkBuilder()
    b.add("a", [1, 5], table=[0.5, 0.5])
    b.add("b", [0, 10], table=[0.75, 0.25])
    b.add("sum", cuts=[5, 12], parents=["a", "b"], table=lambda a, b: a + b)
    assert db.Engine(b.build()).query()["sum"] == {"<5": 0.375, "[5, 12)": 0.5, ">=12": 0.125}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WET | {("no", "low"): [0.4, 0.5]}, "row of 'wet' for rain=no, hose=low sums to 0.9"),
        (WET | {("no", "low"): [1.5, -0.5]}, "row of 'wet' for rain=no, hose=low has a negative"),
        (WET | {("no", "low"): [1]}, "row of 'wet' for rain=no, hose=low needs a list of 2"),
        (WET | {("no", "low"): "yse"}, "rain=no, hose=low: unknown state 'yse' of 'wet'. Did you mean"),
        ({("no", "lo"): "yes"}, r"row \('no', 'lo'\) of 'wet': unknown state 'lo' of 'hose'"),
        ({"no": "yes"}, "of 'wet' must name a state of each"),
        ({("yes", ...): "no"}, "row of 'wet' for rain=no, hose=off is missing, as are 2 more"),
        (pd.concat([GARDEN.table("wet")] * 2), "row of 'wet' for rain=yes, hose=off is given twice"),
        (GARDEN.table("wet").droplevel(1), "no index level or column named 'hose'"),
        (np.full((2, 2, 3), 0.4), "row of 'wet' for rain=yes, hose=off sums to 0.8"),
        ([[0.5, 0.5]] * 6, r"need shape \(2, 2, 3\)"),
        (lambda rain, hose: {"off": "no"}[hose], "failed on the row of 'wet' for rain=yes, hose=low"),
        (None, "'wet' has no table"),
    ],
)
def test_errors_name_the_variable_and_the_row(table, message):
    with pytest.raises(NetworkError, match=message) as caught:
        garden(table).build()
    assert caught.value.variable == "wet"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b.add("rain", [0, 1]), "already a variable"),
        (lambda b: b.add("x", [0, 1], ["rian"]), "Did you mean 'rain'"),
        (lambda b: b.add("x", [0, 1], table=[0.5, 0.6]), "sums to 1.1"),
        (lambda b: b.add("x", ["a"], cuts=[1]), "2 intervals"),
        (lambda b: b.add_arc("dysp", "asia"), "cycle"),
        (lambda b: b.add_arc("asia", "tub"), "already an arc"),
        (lambda b: b.remove_arc("tub", "asia"), "no arc"),
        (lambda b: b.remove("either"), "say with `given`"),
        (lambda b: b.rename("tub", "lung"), "already a variable"),
        (lambda b: b.rename_state("tub", "yes", "no"), "duplicate"),
        (lambda b: b.add_state("tub", "maybe", like="yse"), "unknown state"),
        (lambda b: b.add_state("tub", "maybe", probability=2), "from 0 to 1"),
        (lambda b: b.set_rows("tub", {"yes": "yes", "no": [1, 1]}), "sums to 2"),
        (lambda b: b.set_cause("tub", "smoke", 0.5), "not a noisy node"),
        (lambda b: b.add_cut("tub", 3), "no intervals"),
        (lambda b: b.annotate("tub", position=(1, "x")), "of 'tub', a position must be finite"),
    ],
)
def test_a_refused_change_changes_nothing(change, message):
    b = db.examples.asia().edit()
    b.add("rain", [0], table=[1])
    before = b.build()
    with pytest.raises(ValueError, match=message):
        change(b)
    assert b.build() == before


def test_a_new_state_needs_its_childrens_rows():
    b = GARDEN.edit()
    b.add_state("rain", "hail", probability=0.5, before="no")
    assert b.table("wet").loc["hail"].isna().all(axis=None)
    with pytest.raises(NetworkError, match="rain=hail, hose=off is missing"):
        b.build()
    b.set_rows("wet", {("hail", ...): "yes"})
    net = b.build()
    assert net.table("rain").iloc[0].to_dict() == {"yes": 0.1, "hail": 0.5, "no": 0.4}
    assert net.tables["wet"][0].tolist() == [[0.8, 0.9, 0.99], [1, 1, 1], [0.05, 0.4, 0.7]]


def test_a_row_that_loses_its_only_state_must_be_given_anew():
    b = garden(lambda rain, hose: rain)
    b.remove_state("wet", "no")
    with pytest.raises(NetworkError, match="rain=no, hose=off is missing"):
        b.build()


def test_removing_a_root_with_one_child_keeps_the_others_distribution():
    b = GARDEN.edit()
    b.remove("hose")
    assert enumerate_joint(b.build()) == pytest.approx(
        marginal(GARDEN, enumerate_joint(GARDEN), "rain", "wet")
    )


def entries(net):
    """Every probability, by names alone."""
    return {
        v: {
            (state, frozenset(zip(net.parents[v], key, strict=True))): p
            for (state, *key), p in zip(
                product(*(net.states[u] for u in (v, *net.parents[v]))), net.tables[v].ravel(), strict=True
            )
        }
        for v in net.variables
    }


def random_edit(net, b, rng, new):
    """Makes one change, and gives the entries that are then expected, by a plain rule on the old ones."""
    old, v = entries(net), net.variables[rng.integers(len(net.variables))]
    state, other = (net.states[v][at] for at in rng.integers(len(net.states[v]), size=2))

    def at(u, s, given, value):
        return old[u][s, frozenset({(p, x) for p, x in given if p != v} | {(v, value)})]

    def moved(given, name, value):
        return frozenset((name if p == v else p, value if (p, x) == (v, new) else x) for p, x in given)

    kind = rng.integers(6)
    if kind == 0:
        b.rename(v, new)
        return lambda u, s, g: old[v if u == new else u][
            s, frozenset((v if p == new else p, x) for p, x in g)
        ]
    if kind == 1:
        b.rename_state(v, state, new)
        return lambda u, s, g: old[u][state if (u, s) == (v, new) else s, moved(g, v, state)]
    if kind == 2:
        share = 0 if v in net.noisy else 0.25
        b.add_state(v, new, probability=share, like=state, before=other)
        return lambda u, s, g: (
            old[u][s, moved(g, v, state)] if u != v else share if s == new else (1 - share) * old[u][s, g]
        )
    is_off = state == "s0" and bool(net.noisy)
    if kind == 3 and state != other and not is_off and v not in net.noisy:
        b.remove_state(v, state, into=other)
        return lambda u, s, g: old[u][s, g] + (old[u][state, g] if (u, s) == (v, other) else 0)
    if kind == 4 and len(net.variables) > 2:
        weights = dict(zip(net.states[v], rng.dirichlet([1] * len(net.states[v])), strict=True))
        b.remove(v, given=weights)
        return lambda u, s, g: (
            sum(w * at(u, s, g, x) for x, w in weights.items()) if v in net.parents[u] else old[u][s, g]
        )
    free = [u for u in net.variables if u != v and u not in {*net.dag.ancestors(v), *net.dag.children[v]}]
    if free and not net.noisy.keys() & {free[0]}:
        b.add_arc(v, free[0])
    return lambda u, s, g: old[u][s, frozenset((p, x) for p, x in g if p in net.parents[u])]


def with_noisy_nodes(seed):
    net, rng = random_network(seed, 5, zeros=0), np.random.default_rng(seed)

    def level(v):
        return rng.dirichlet([1] * len(net.states[v])).tolist()

    noisy = {v: db.noisy_max({p: level(v) for p in net.parents[v]}, level(v)) for v in net.variables[::2]}
    return net.replace(tables={**net.tables, **noisy})


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_random_edits_keep_every_entry_right(seed, noisy):
    net = with_noisy_nodes(seed) if noisy else random_network(seed, 5)
    b, rng = net.edit(), np.random.default_rng(seed)
    for step in range(8):
        if noisy and any("s0" not in states for states in net.states.values()):
            break  # the rule above knows an off state by its name
        expected, count = random_edit(net, b, rng, f"new{step}"), len(net.noisy) - 1
        net = b.build()
        assert len(net.noisy) >= count
        for v, table in entries(net).items():
            assert list(table.values()) == pytest.approx([expected(v, *key) for key in table], abs=1e-12)


def leaky():
    b = db.NetworkBuilder()
    for part in ("pump", "seal", "pipe"):
        b.add(part, ["ok", "failed"], table=[0.9, 0.1])
    b.add("leak", ["no", "yes"], ["pump", "seal"], db.noisy_or({"pump": 0.9, "seal": 0.6}, leak=0.01))
    return b


def test_causes_are_added_changed_and_removed():
    b = leaky()
    b.set_cause("leak", "pipe", 0.5)
    b.set_cause("leak", "pump", 0.8)
    b.remove("seal")
    net = b.build()
    assert list(net.noisy["leak"].causes) == ["pump", "pipe"]
    dry = 0.99 * (1 - 0.1 * 0.6)
    assert net.tables["leak"][0] == pytest.approx(dry * np.outer([1, 0.2], [1, 0.5]))


def test_a_causes_new_state_needs_an_effect():
    b = leaky()
    b.add_state("pump", "worn", probability=0.1)
    b.add_arc("pipe", "leak")
    with pytest.raises(NetworkError, match="effect of pump=worn on 'leak' is missing"):
        b.build()
    b.set_cause("leak", "pump", {"worn": 0.3, "failed": 0.9})
    assert b.table("leak").loc[("worn", "ok", "failed"), "no"] == pytest.approx(0.99 * 0.7)
    with pytest.raises(NetworkError, match="off state"):
        b.remove_state("pump", "ok")


def test_a_noisy_nodes_own_levels_change():
    b = leaky()
    b.add_state("leak", "flood")
    b.set_cause("leak", "pump", {"yes": 0.5, "flood": 0.4})
    assert b.table("leak").loc[("failed", "ok"), "flood"] == pytest.approx(0.4)
    b.remove_state("leak", "flood", into="yes")
    assert b.build().tables["leak"] == pytest.approx(leaky().build().tables["leak"])


def test_hundreds_of_causes_are_never_expanded():
    b = db.NetworkBuilder()
    for at in range(200):
        b.add(at, ["no", "yes"], table=[0.9, 0.1])
    b.add("effect", ["no", "yes"], range(200), db.noisy_or(dict.fromkeys(range(200), 0.5)))
    b = b.build().edit()
    b.remove(0)
    b.rename_state(1, "yes", "on")
    assert b.build().noisy["effect"].leak == pytest.approx([0.95, 0.05])
    with pytest.raises(db.TooLargeError, match="'effect'"):
        b.set_table("effect", lambda *causes: "no")


def test_intervals_split_and_merge():
    b = db.NetworkBuilder()
    b.add("age", cuts=[18], table=[0.2, 0.8])
    b.add("works", ["no", "yes"], ["age"], {10: "no", 40: [0.3, 0.7]})
    before = b.build()
    b.add_cut("age", 65, share=0.25)
    net = b.build()
    assert net.table("age").iloc[0].to_dict() == pytest.approx({"<18": 0.2, "[18, 65)": 0.6, ">=65": 0.2})
    assert db.Engine(net).query({"age": 70})["works"]["yes"] == pytest.approx(0.7)
    with pytest.raises(NetworkError, match="next to it"):
        b.remove_state("age", 70, into=10)
    with pytest.raises(NetworkError, match="of 'age', cuts must"):
        b.add_cut("age", 65)
    b.remove_state("age", 70, into=40)
    assert (b.build().states, b.build().intervals) == (before.states, before.intervals)
    assert b.build().tables["age"] == pytest.approx([0.2, 0.8])


def test_annotations_and_undecided_arcs_follow_the_edits():
    b = GARDEN.replace(undecided=GARDEN.dag.arcs).edit()
    b.describe("Garden", "At night")
    b.annotate("hose", title="Hose", position=(1, 2), state_titles={"low": "A trickle", "high": "A jet"})
    b.annotate("rain", title="Rain")
    b = pickle.loads(pickle.dumps(b.build())).edit()
    b.rename_state("hose", "low", "weak")
    b.remove_state("hose", "high")
    b.rename("hose", "tap")
    b.remove("rain")
    net = b.build()
    tap = db.Annotation("Hose", "", (1, 2), {"weak": "A trickle"})
    assert net.annotations == db.Annotations("Garden", "At night", {"tap": tap})
    assert net.undecided == {("tap", "wet")}


def test_building_does_not_load_pandas():
    code = "b = db.NetworkBuilder(); b.add(0, [0], table={0: 1}); b.add(1, [0], [0], {...: 0}); b.build()"
    subprocess.run(
        [sys.executable, "-c", f"import sys, diffbayes as db; {code}; sys.exit('pandas' in sys.modules)"],
        check=True,
    )
