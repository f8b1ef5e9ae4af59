import pickle

import numpy as np
import pytest

import diffbayes as db

OIL = db.examples.oil_wildcatter()
PROFIT = OIL.table("profit")


@pytest.mark.parametrize(
    "table",
    [
        PROFIT,
        PROFIT.reset_index(),
        PROFIT["utility"],
        {("yes", "dry"): -70, ("yes", "wet"): 50, ("yes", "soaking"): 200, ("no", ...): 0},
        lambda drill, oil: {"dry": -70, "wet": 50, "soaking": 200}[oil] if drill == "yes" else 0,
    ],
)
def test_each_way_to_write_utilities(table):
    b = OIL.edit()
    b.set_table("profit", np.zeros((2, 3)))
    assert b.build() != OIL
    b.set_table("profit", table)
    assert b.build() == OIL == pickle.loads(pickle.dumps(OIL))


def test_utilities_follow_edits():
    b = OIL.edit()
    b.add_state("drill", "lease")
    with pytest.raises(ValueError, match="row of 'profit' for drill=lease, oil=dry is missing"):
        b.build()
    b.set_rows("profit", {("lease", ...): 30})
    b.remove_state("oil", "wet")
    b.rename("drill", "act")
    b.remove_arc("test", "act")
    b.add_utility("grant", table=5, weight=2)
    diagram = b.build()
    assert diagram.utilities["profit"].tolist() == [[-70, 200], [0, 0], [30, 30]]
    assert (diagram.parents["act"], diagram.table("grant").loc["utility", "utility"]) == (("result",), 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda b: b.add("x", [0, 1], ["fee"]), "'fee' is a utility node, so it cannot be a parent of 'x'"),
        (lambda b: b.add_arc("fee", "drill"), "cannot be a parent"),
        (lambda b: b.add_arc("drill", "oil"), "cycle"),
        (lambda b: b.set_table("test", [1, 0]), "'test' is a decision, which has no table"),
        (lambda b: b.add_state("fee", "x"), "has no states"),
        (lambda b: b.add_utility("u", ["oil"], [1, 2]), r"need shape \(3,\)"),
        (lambda b: b.add_utility("u", ["test"], [1, np.nan]), r"index \(1,\) must be one finite number"),
        (lambda b: b.add_utility("u", ["test"], {"yes": None}), "test=yes must be one finite number"),
        (lambda b: b.add_utility("u", ["test"], db.noisy_or({"test": 0.5})), "not an array of real numbers"),
        (lambda b: b.add_utility("u", weight=np.inf), "weight of 'u'"),
        (lambda b: b.add_decision("d", []), "no states"),
        (lambda b: b.build_network(), "'test' is a decision node"),
    ],
)
def test_a_refused_change_changes_nothing(change, message):
    b = OIL.edit()
    with pytest.raises(ValueError, match=message):
        change(b)
    assert b.build() == OIL
