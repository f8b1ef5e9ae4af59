"""Named parameters in tables, noisy nodes and utilities, against the same models written with numbers."""

import pickle

import numpy as np
import pytest

import diffbayes as db


def plant(p, q, symbolic):
    def entry(text):
        return text if symbolic else eval(text, {"p": p, "q": q})

    b = db.NetworkBuilder()
    b.add_parameter("p", p)
    b.add_parameter("q", q)
    b.add("pump", ["ok", "worn", "failed"], table=[entry("1 - p - q"), entry("q"), entry("p")])
    b.add("valve", ["no", "yes"], table={"yes": entry("2 * q"), "no": entry("1 - 2 * q")})
    rows = {"ok": [entry("1 - p"), entry("p"), 0], "worn": [0.5, 0.25, 0.25], ...: "none"}
    b.add("flow", ["full", "some", "none"], ["pump"], rows)
    b.add(
        "noise",
        ["no", "yes"],
        ["valve"],
        lambda valve: [entry("q"), entry("1 - q")] if valve == "no" else "yes",
    )
    b.add(
        "drip",
        ["no", "yes"],
        ["pump", "valve"],
        db.noisy_or({"valve": entry("p"), "pump": 0.3}, entry("q / 2")),
    )
    causes = {"valve": {"low": entry("p"), "high": 0.1}, "drip": [0.5, entry("0.5 - q"), entry("q")]}
    b.add("pool", ["none", "low", "high"], ["valve", "drip"], db.noisy_max(causes))
    return b


def assert_same_numbers(one, other):
    assert one.states == other.states
    for v in one.variables:
        np.testing.assert_allclose(one.tables[v], other.tables[v], atol=1e-14)


EDITS = {
    "nothing": lambda b: None,
    "rename": lambda b: b.rename("pump", "motor"),
    "rename a state": lambda b: b.rename_state("valve", "yes", "open"),
    "add a state": lambda b: b.add_state("pump", "new", probability=0.1, like="ok"),
    "add a child's state": lambda b: b.add_state("flow", "flood", probability=0.2),
    "add a level": lambda b: b.add_state("pool", "deep"),
    "remove a state": lambda b: b.remove_state("pump", "worn"),
    "merge states": lambda b: b.remove_state("flow", "some", into="full"),
    "remove a level": lambda b: b.remove_state("pool", "low"),
    "merge levels": lambda b: b.remove_state("pool", "low", into="high"),
    "add an arc": lambda b: b.add_arc("valve", "flow"),
    "add a cause": lambda b: b.set_cause("drip", "noise", 0.4),
    "remove a root": lambda b: b.remove("valve"),
    "remove an arc": lambda b: b.remove_arc("pump", "flow", given={"ok": 0.3, "worn": 0.7}),
    "set rows": lambda b: b.set_rows("flow", {"worn": "some"}),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_parameters_stay_symbolic_through_each_edit(edit):
    symbolic = plant(0.1, 0.2, True).build().edit()
    plain = plant(0.25, 0.05, False)
    edit(symbolic)
    edit(plain)
    net = pickle.loads(pickle.dumps(symbolic.build()))
    assert net == symbolic.build()
    assert_same_numbers(net.with_parameters(p=0.25, q=0.05), plain.build())


def test_a_network_with_terms_differs_from_one_with_their_values():
    net, plain = (plant(0.1, 0.2, symbolic).build() for symbolic in (True, False))
    assert net != plain
    assert net != net.with_parameters(p=0.2)
    assert net.with_parameters(p=0.2).with_parameters(p=0.1) == net
    assert not net.formulas
    assert db.Engine(net).query({"pool": "high"})["pump"] == pytest.approx(
        db.Engine(plain).query({"pool": "high"})["pump"]
    )


def test_the_constructor_takes_terms():
    tables = {"a": ["1 - p", "p"], "b": [["p", 0.5], ["1 - p", 0.5]], "c": db.noisy_or({"b": "p"})}
    net = db.BayesNet({"a": [], "b": ["a"], "c": ["b"]}, tables, named_parameters={"p": 0.25})
    assert net.tables["b"].tolist() == [[0.25, 0.5], [0.75, 0.5]]
    assert net.with_parameters(p=1).tables["c"].tolist() == [[1, 0], [0, 1]]
    assert net.definitions["a"].tolist() == ["1 - p", "p"]


def test_a_value_that_leaves_no_distribution_is_refused():
    net = plant(0.1, 0.2, True).build()
    with pytest.raises(db.NetworkError, match=r"'pump' has a negative entry.*where p = 0.9, q = 0.2"):
        net.with_parameters(p=0.9)
    half = db.BayesNet({"a": []}, {"a": ["p", 0.5]}, named_parameters={"p": 0.5})
    with pytest.raises(db.NetworkError, match=r"sum to 1.2, not 1.*where p = 0.7"):
        half.with_parameters(p=0.7)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("r", "'r' is no parameter"),
        ("pump", "no parameter"),
        ("uniform(0, p)", "no distribution"),
        ("p +", "character"),
    ],
)
def test_a_bad_entry_is_named(entry, message):
    with pytest.raises(db.NetworkError, match=f"(?s)entry .* of 'x'.*{message}"):
        plant(0.1, 0.2, True).add("x", [0, 1], table=[entry, 0.9])


def test_utilities_and_weights():
    b = plant(0.1, 0.2, True)
    b.add_parameter("price", 40)
    b.add_decision("repair", ["no", "yes"])
    b.add_utility("bill", ["repair"], {"no": 0, "yes": "-price"}, weight="1 + q")
    b.add_utility("loss", ["valve", "repair"], [[0, 0], ["-10 * price", -5]])
    b.add_utility("fee", table="price / 4")
    b.add_utility("tip", formula="price if repair == 'yes' else 0")
    b.rename_state("repair", "yes", "now")
    diagram = pickle.loads(pickle.dumps(b.build()))
    assert diagram == b.build() == diagram.edit().build()
    moved = diagram.with_parameters(price=8, q=0.25)
    assert moved != diagram
    assert moved.utilities["loss"].tolist() == [[0, 0], [-80, -5]]
    assert (moved.utilities["bill"].tolist(), moved.weights["bill"]) == ([0, -8], 1.25)
    assert moved.utilities["fee"] == 2
    assert moved.formulas == {"tip": "price if repair == 'now' else 0"}


def test_discretizing_leaves_no_parameter_that_would_move_only_the_tables():
    b = plant(0.1, 0.2, True)
    b.add("level", formula="normal(p, 1)")
    net = b.build().discretized()
    assert not net.named_parameters
    assert net.tables["pump"] == pytest.approx([0.7, 0.2, 0.1])


def test_only_a_parameter_that_nothing_uses_can_be_removed():
    b = plant(0.1, 0.2, True)
    b.add_parameter("rate", 0.03)
    b.add_utility("fee", table=1, weight="1 + rate")
    for name, user in (("p", "pump"), ("rate", "fee")):
        with pytest.raises(db.NetworkError, match=f"{name!r} is used by '{user}'"):
            b.remove_parameter(name)
    b.remove("fee")
    b.remove_parameter("rate")
    assert list(b.build().named_parameters) == ["p", "q"]


def test_a_renamed_state_reaches_the_costs_of_other_variables():
    b = plant(0.1, 0.2, True)
    b.annotate("pump", diagnosis=db.Diagnosis("fault", ["failed"]))
    b.annotate("noise", diagnosis=db.Diagnosis("observation", cost_given={(("pump", "failed"),): 5}))
    b.rename_state("pump", "failed", "dead")
    about = b.build().annotations
    assert about["pump"].diagnosis.fault_states == ("dead",)
    assert about["noise"].diagnosis.cost_given == {(("pump", "dead"),): 5}


def test_a_discretized_diagram_has_nearly_the_same_expected_utilities():
    b = db.NetworkBuilder()
    b.add("demand", formula="uniform(0, 100)")
    b.add_decision("order", [20, 60, 90])
    b.add_utility("sales", formula="5 * min(order, demand)")
    b.add_utility("bill", formula="-2.01 * order")
    b.add_utility("fee", ["order"], [0, 0, -1])
    plain = b.build().discretized()
    assert not plain.formulas
    assert plain.utilities["bill"].tolist() == [-2.01 * order for order in (20, 60, 90)]
    expected = [5 * (q - q * q / 200) - 2.01 * q - (q == 90) for q in (20, 60, 90)]
    assert db.decide(plain).options["order"].loc["now"].tolist() == pytest.approx(expected, rel=0.01)


def test_learning_replaces_the_terms_of_all_but_fixed_tables():
    net = plant(0.1, 0.2, True).build()
    learned = db.fit_tables(net, db.Engine(net).sample(200, seed=0), fixed=["pump"])
    moved = learned.with_parameters(q=0.3)
    assert moved.tables["pump"] == pytest.approx([0.6, 0.3, 0.1])
    assert moved.tables["valve"].tolist() == learned.tables["valve"].tolist()
