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
        table[:, *at] *= (1 - entry) / (1 - row.value)
        table[state, *at] = entry
    builder.set_table(v, table)
    return builder.build()


@pytest.mark.filterwarnings("ignore:no arcs say")
def test_the_policy_is_best_just_inside_each_range_and_beaten_just_outside():
    beaten = 0
    for seed in range(16):
        diagram = random_diagram(seed, 5, 2)
        case = random_case(diagram, seed)
        best, frame = db.decide(diagram, *case), db.decision_sensitivity(diagram, *case)
        seen = {d: own for d, own in information(diagram, best.order, True).items() if d in best.decisions}
        assert frame["margin"].round(12).is_monotonic_increasing

        def regret(row, entry, diagram=diagram, case=case, seen=seen, best=best):
            table = Enumeration(moved(diagram, row, entry), *case)
            return table.best(seen) - table.worth(best.network, best.decisions)

        for row in frame.iloc[:: 1 + len(frame) // 12].itertuples():
            if row.variable in diagram.states and row.value in (0, 1):
                continue  # moving it makes new cases possible, for which the policy has no rule
            for end, change, sign in ((row.low, row.below, -1), (row.high, row.above, 1)):
                inside = sign * 1e4 if math.isinf(end) else end + (row.value - end) * 1e-4
                assert regret(row, inside) < 1e-8, (seed, row)
                if change:
                    assert regret(row, end + sign * 1e-4) > 1e-12, (seed, row)
                    beaten += 1
    assert beaten > 30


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
