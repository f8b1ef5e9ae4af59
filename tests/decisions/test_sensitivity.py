import math

import numpy as np
import pytest

import diffbayes as db
from diffbayes.decisions import sensitivity, solver
from tests.decisions.diagrams import Enumeration, information, pigs, random_diagram
from tests.decisions.test_solution import random_case


def moved(diagram, row, entry):
    v, builder = row.variable, diagram.edit()
    given = dict(part.split("=") for part in row.given.split(", ") if part)
    at = tuple(list(map(str, diagram.states[p])).index(given[str(p)]) for p in diagram.parents[v])
    if v in diagram.utilities:
        table = diagram.utilities[v].copy()
        table[at] = entry
    else:
        table, state = diagram._at_random.tables[v].copy(), diagram.states[v].index(row.state)
        rest = table[:, *at] * (np.arange(len(table)) != state)
        rest = rest if rest.any() else np.arange(len(table)) != state
        table[:, *at] = (1 - entry) * rest / rest.sum()
        table[state, *at] = entry
    builder.set_table(v, table)
    return builder.build()


def with_certainties(diagram):
    builder = diagram.edit()
    for v in diagram.states.keys() - diagram.decisions:
        table = diagram._at_random.tables[v]
        likeliest = table == table.max(axis=0)
        builder.set_table(v, likeliest / likeliest.sum(axis=0))
    return builder.build()


@pytest.mark.filterwarnings("ignore:no arcs say")
def test_the_policy_is_best_just_inside_each_range_and_beaten_just_outside():
    beaten = beaten_at_once = 0
    for seed in range(24):
        diagram = random_diagram(seed, 5, 2)
        diagram = with_certainties(diagram) if seed % 2 else diagram
        case = random_case(diagram, seed)
        best, frame = db.decide(diagram, *case), db.decision_sensitivity(diagram, *case)
        seen = {d: own for d, own in information(diagram, best.order, True).items() if d in best.decisions}
        assert frame["margin"].round(12).is_monotonic_increasing

        def regret(row, entry, diagram=diagram, case=case, seen=seen, best=best):
            table = Enumeration(moved(diagram, row, entry), *case)
            return table.best(seen) - table.worth(best.network, best.decisions)

        is_certain = frame["state"].notna() & frame["value"].isin([0, 1])
        for row in frame[is_certain | (frame.index % (1 + len(frame) // 12) == 0)].itertuples():
            for end, change, sign in ((row.low, row.below, -1), (row.high, row.above, 1)):
                inside = sign * 1e4 if math.isinf(end) else end + (row.value - end) * 1e-4
                assert regret(row, inside) < 1e-8, (seed, row)
                if change:
                    assert regret(row, end + sign * 1e-4) > 1e-12, (seed, row)
                    beaten += 1
                    beaten_at_once += is_certain[row.Index] and end == row.value
    assert beaten > 30
    assert beaten_at_once > 3


@pytest.mark.parametrize("options", [["pump", "close"], ["close", "pump"]])
def test_a_range_ends_at_once_where_a_zero_hides_a_case_that_needs_another_choice(options):
    b = db.NetworkBuilder()
    b.add("leak", ["yes", "no"], table=[0, 1])
    b.add("gauge", ["low", "normal"], ["leak"], np.eye(2))
    b.add_decision("valve", options, ["gauge"])
    b.add_utility("yield", ["valve", "leak"], {("pump", "yes"): -50, ("pump", "no"): 5, ("close", ...): 0})
    frame = db.decision_sensitivity(b.build(), variables=["leak"]).set_index("state")
    assert frame.loc["yes", ["low", "high", "above"]].tolist() == [0, 0, "valve=close if gauge=low"]
    assert frame.loc["no", ["low", "high", "below"]].tolist() == [1, 1, "valve=close if gauge=low"]


def test_the_oil_wildcatter():
    frame = db.decision_sensitivity(db.examples.oil_wildcatter()).set_index(["variable", "given"])
    fee = frame.loc[[("fee", "test=yes")]].iloc[0]
    assert fee[["low", "high", "below", "above"]].tolist() == [pytest.approx(-12.5), np.inf, "test=no", ""]
    assert frame.iloc[0].name == fee.name  # and not a zero whose rise only needs a rule for a new case
    dry = frame.loc[[("profit", "drill=yes, oil=dry")]].iloc[0]
    assert (dry.low, dry.below) == (pytest.approx(-22 / 0.15), "drill=no if test=yes, result=open")


def test_a_noisy_node_is_studied_in_its_own_parameters():
    b = db.NetworkBuilder()
    b.add_decision("drive", ["no", "yes"])
    b.add("crash", ["no", "yes"], ["drive"], db.noisy_or({"drive": 0.05}, leak=0.2))
    b.add_utility("fun", ["drive"], [0, 8])
    b.add_utility("harm", ["crash"], [0, -100])
    frame = db.decision_sensitivity(b.build(), variables=["crash"]).query("state == 'yes'").set_index("given")
    assert set(frame.index) == {"leak", "drive=yes alone"}
    assert frame.loc["drive=yes alone", "high"] == pytest.approx(0.1)


def test_refusals(monkeypatch):
    with pytest.raises(ValueError, match="'treat0' is decided or set"):
        db.decision_sensitivity(pigs(3), variables=["treat0"])
    monkeypatch.setattr(sensitivity, "MAX_ENTRIES", 10)
    with pytest.raises(db.TooLargeError, match="`variables`"):
        db.decision_sensitivity(pigs(3))
    monkeypatch.setattr(solver, "MAX_ENUMERATED", 1)
    with pytest.raises(ValueError, match="proven best"):
        db.decision_sensitivity(pigs(3), remember=False)
