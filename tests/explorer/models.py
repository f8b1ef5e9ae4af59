"""Small models of each kind that the explorer shows."""

import numpy as np

import diffbayes as db


def beam():
    b = db.NetworkBuilder()
    b.describe("Steel beam", "Whether a beam bears its load.")
    b.add_parameter("spread", 18)
    b.add("load", formula="gumbel(130, spread)", title="Peak load")
    b.add("grade", ["a", "b"], table=[0.7, 0.3], title="Steel grade")
    b.add("strength", formula="lognormal(log(230 if grade == 'a' else 200), 0.08)", title="Strength")
    b.add("fails", ["no", "yes"], formula="load > strength", title="Beam fails")
    b.add("gauge", formula="normal(load, 10)", title="Gauge reading")
    b.add("cracks", formula="poisson(3 if fails == 'yes' else 0.4)", title="Cracks")
    return b.build()


def pump():
    """With faults, tests and their costs, noisy nodes, and intervals."""
    b = db.NetworkBuilder()
    b.describe("Cooling pump", "Faults of a centrifugal pump, and what an operator can see of them.")
    b.add(
        "age", cuts=db.Intervals([5, 12], low=0, high=20), table=[0.5, 0.35, 0.15], title="Years in service"
    )
    b.add("strainer", ["clear", "blocked"], table=[0.9, 0.1], title="Inlet strainer")
    b.add("impeller", ["ok", "damaged"], table=[0.97, 0.03], title="Impeller")
    b.add("bearing", ["ok", "worn"], ["age"], [[0.98, 0.85, 0.7], [0.02, 0.15, 0.3]], title="Bearing")
    b.add("seal", ["ok", "failed"], ["bearing"], {"ok": [0.98, 0.02], "worn": [0.8, 0.2]}, title="Seal")
    for fault in ("strainer", "impeller", "bearing", "seal"):
        b.annotate(fault, diagnosis=db.Diagnosis("fault", tuple(b.table(fault).columns[1:])))
    for test, title, causes, cost in [
        ("drip", "Drips", {"seal": 0.9}, 0),
        ("noise", "Noisy", {"bearing": 0.8, "impeller": 0.5, "strainer": 0.3}, 1),
        ("vibration", "Vibrates", {"bearing": 0.6, "impeller": 0.9}, 5),
        ("low_flow", "Low flow", {"strainer": 0.85, "impeller": 0.7}, 2),
    ]:
        b.add(test, ["no", "yes"], list(causes), db.noisy_or(causes, leak=0.02), title=title)
        b.annotate(test, diagnosis=db.Diagnosis("observation", cost=cost))
    return b.build()


def wear():
    b = db.NetworkBuilder()
    b.add("make", ["cheap", "good"], table=[0.4, 0.6])
    b.add("wear", ["ok", "worn"], table=[0.95, 0.05])
    b.add("noise", ["quiet", "loud"], ["wear"], {"ok": [0.9, 0.1], "worn": [0.3, 0.7]})
    later = {("ok", "cheap"): [0.85, 0.15], ("ok", "good"): [0.97, 0.03], ("worn", ...): [0.1, 0.9]}
    return db.DynamicNet(b.build(), {"wear": ([("wear", -1), "make"], later)}, static=["make"])


def witnesses(count):
    """So many findings of one cause that their probability is far below the least float."""
    parents = {"cause": [], "effect": ["cause"]} | {f"w{at}": ["cause"] for at in range(count)}
    tables = {"cause": [0.3, 0.3, 0.4], "effect": [[0.9, 0.2, 0.5], [0.1, 0.8, 0.5]]}
    for at in range(count):  # the first half all but rules out one cause, and the second half the other
        seen = np.array([0.1, 0.001, 0.0099] if at < count / 2 else [0.001, 0.1002, 0.0101])
        tables[f"w{at}"] = [seen, 1 - seen]
    return db.BayesNet(
        parents, tables, {v: ["a", "b", "c"] if v == "cause" else ["yes", "no"] for v in parents}
    )


def lattice(side):
    """Each variable depends on two neighbours, so the cost of a query doubles with each step of `side`."""
    rng = np.random.default_rng(0)
    parents = {v: [p for p in (v - 1 if v % side else -1, v - side) if p >= 0] for v in range(side * side)}
    return db.BayesNet(parents, {v: rng.dirichlet([1, 1], [2] * len(own)).T for v, own in parents.items()})
