import pickle

import numpy as np
import pytest

import diffbayes as db
from diffbayes.decisions import outlooks, solver
from tests.decisions.diagrams import Enumeration, information, pigs, pumps, random_diagram

OIL = db.examples.oil_wildcatter()
unordered = pytest.mark.filterwarnings("ignore:no arcs say")


def random_case(diagram, seed):
    """Perhaps a decision that is made, a finding and a likelihood, none of them after an open decision."""
    rng = np.random.default_rng([seed, 3])
    made = diagram.decisions[:1] if len(diagram.decisions) > 1 and rng.random() < 0.4 else ()
    late = diagram.graph.descendants([d for d in diagram.decisions if d not in made])
    early = [v for v in diagram.states if v not in late and v not in diagram.decisions]
    drawn = db.Engine(diagram._at_random).sample(1, seed=seed).iloc[0]
    evidence = {v: drawn[v] for v in [*made, *(v for v in early if rng.random() < 0.25)]}
    return evidence, {v: rng.random(len(diagram.states[v])) for v in early if rng.random() < 0.2}


@unordered
@pytest.mark.parametrize("remember", [True, False])
@pytest.mark.parametrize("noisy", [False, True])
def test_the_value_is_that_of_the_best_enumerated_policy(remember, noisy):
    compared = 0
    for seed in range(150):
        diagram = random_diagram(seed, 6 + seed % 2, 1 + seed % 3, noisy)
        if not diagram.decisions:
            continue
        evidence, likelihoods = random_case(diagram, seed) if seed % 2 else ({}, {})
        best = db.decide(diagram, evidence, likelihoods, remember=remember)
        table, seen = Enumeration(diagram, evidence, likelihoods), information(diagram, best.order, remember)
        assert table.worth(best.network, best.decisions) == pytest.approx(best.expected_utility), seed
        assert all(set(best.network.parents[d]) <= set(seen[d]) for d in best.decisions), seed
        assert best.proven or not remember
        if (value := table.best({d: seen[d] for d in best.decisions})) is not None:
            assert best.expected_utility <= value + 1e-9, seed
            assert not best.proven or best.expected_utility == pytest.approx(value), seed
            compared += best.proven
    assert compared > 120


@unordered
@pytest.mark.parametrize(("remember", "enumerated"), [(True, 1024), (False, 1024), (False, 1)])
def test_options_and_posteriors_are_those_of_the_joint_table(remember, enumerated, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ENUMERATED", enumerated)
    monkeypatch.setattr(outlooks, "_STRIDE", 1)
    unreached = 0
    for seed in range(50):
        diagram = random_diagram(seed, 7, 2 + seed % 3, noisy=seed % 5 == 0)
        evidence, likelihoods = random_case(diagram, seed)
        best = db.decide(diagram, evidence, likelihoods, remember=remember)
        table = Enumeration(diagram, evidence, likelihoods)
        joint, posterior = table.following(best.network, best.decisions), best.posterior()
        for v in diagram.states:
            assert posterior.array(v) == pytest.approx(table.onto(joint, [v]) / joint.sum())
        for u, part in best.utilities.items():
            utility = diagram.weights[u] * table.spread(diagram.utilities[u], diagram.parents[u])
            assert part == pytest.approx((joint * utility).sum() / joint.sum())
        for place, d in enumerate(best.decisions):
            followed = table.following(best.network, [e for e in best.decisions if e != d])
            blind = table.following(best.network, best.decisions[place + 1 :])
            rows = list(best.rows(d))
            assert sum(row.probability for row in rows) == pytest.approx(1)
            assert len(rows) == np.count_nonzero(table.onto(blind, best.network.parents[d]))
            for row in rows:
                at = tuple(diagram.states[v].index(state) for v, state in row.given.items())
                weight = followed if row.probability else blind
                mass, gains = (table.onto(x, [*row.given, d])[at] for x in (weight, weight * table.utility))
                assert row.options[row.choice] == pytest.approx(max(row.options.values())), seed
                assert row.probability == pytest.approx(table.onto(joint, row.given)[at] / joint.sum())
                assert list(row.options.values()) == pytest.approx(gains / mass), seed
                unreached += not row.probability
    assert unreached > 10


@pytest.mark.parametrize("enumerated", [1024, 1])
def test_without_memory_the_choice_is_best_in_a_case_that_the_policy_avoids(enumerated, monkeypatch):
    monkeypatch.setattr(solver, "MAX_ENUMERATED", enumerated)
    b = db.NetworkBuilder()
    b.add("demand", ["low", "middling", "high"], table=[0.3, 0.3, 0.4])
    b.add_decision("site", ["north", "south"])
    b.add_decision("depot", ["north", "south"], ["demand"])
    b.add_decision("roof", ["straw", "tiles"], ["site"])
    b.add_utility("haulage", ["demand", "depot"], [[1, 0], [0, 1], [1, 0]])
    b.add_utility("worth", ["site", "depot", "roof"], [[[2, 9], [0, 7]], [[0, 7], [0, 7]]])
    policy = db.decide(b.build(), remember=False).policy["roof"]
    assert policy["choice"].tolist() == ["tiles", "tiles"]
    assert policy["probability"].tolist() == [pytest.approx(1), 0]


def test_the_work_for_all_policies_grows_as_the_number_of_decisions(monkeypatch):
    def counted(factors, utilities, *rest):
        tables[-1] += len(factors) + len(utilities)
        return expectation(factors, utilities, *rest)

    expectation, tables = outlooks.expectation, []
    monkeypatch.setattr(outlooks, "expectation", counted)
    for months in (20, 80):
        tables.append(0)
        best = db.decide(pumps(months))
        assert (best.to_frame()["probability"] == 0).sum() > months
        assert sum(best.utilities.values()) == pytest.approx(best.expected_utility)
    assert tables[1] < 4.5 * tables[0]


@pytest.mark.both_sweeps
def test_the_oil_wildcatter():
    best = db.decide(OIL)
    assert best.expected_utility == pytest.approx(22.5)
    assert best.options["test"].loc["now"].to_dict() == pytest.approx({"yes": 22.5, "no": 20})
    assert best.policy["drill"]["choice"].to_dict() == {
        ("yes", "closed"): "yes",
        ("yes", "open"): "yes",
        ("yes", "diffuse"): "no",
        ("no", "none"): "yes",
    }
    assert best.options["drill"].loc["yes", "closed"].tolist() == pytest.approx([77.5, -10])
    later = db.decide(OIL, {"test": "yes", "result": "closed"})
    assert (later.expected_utility, later.choices) == (pytest.approx(77.5), {"drill": "yes"})
    assert db.decide(OIL, {"oil": "wet"}).choices["test"] == "no"
    assert db.decide(OIL, do={"oil": [0, 0.5, 0.5]}).expected_utility == pytest.approx(125)
    assert db.decide(OIL, do={"result": "open"}).expected_utility == pytest.approx(20)
    assert db.decide(OIL, {"drill": "yes"}).expected_utility == pytest.approx(20)
    assert db.decide(OIL, {"test": "yes", "drill": "yes"}).expected_utility == pytest.approx(10)
    assert pickle.loads(pickle.dumps(best)).policy["drill"].equals(best.policy["drill"])


def test_fixed_choices_give_a_network():
    net = OIL.to_network({"test": "yes", "drill": "no"})
    assert db.Engine(net).query({"result": "closed"})["oil"]["soaking"] == pytest.approx(0.1 / 0.24)
    with pytest.raises(ValueError, match="no option for 'drill'"):
        OIL.to_network({"test": "yes"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"evidence": {"result": "open"}}, "'result' cannot be known yet: it comes after 'test'"),
        ({"likelihoods": {"result": {"open"}}}, "'result' cannot be known yet"),
        ({"likelihoods": {"test": [1, 2]}}, "'test' is a decision"),
        ({"evidence": {"fee": 0}}, "'fee' is a utility node"),
        ({"evidence": {"test": "no", "result": "open"}}, "impossible"),
        ({"order": ["drill", "test"]}, "arcs lead from 'test' to 'drill'"),
        ({"order": ["test"]}, "each decision once"),
    ],
)
def test_what_cannot_be_answered_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        db.decide(OIL, **arguments)


def test_calls_for_networks_and_for_diagrams_refuse_the_other(tmp_path):
    with pytest.raises(TypeError, match="add_decision"):
        db.decide(db.examples.asia())
    cases = db.Engine(OIL._at_random).sample(5, seed=0)
    for call in (db.Engine, db.DAG, lambda d: db.fit_tables(d, cases), lambda d: db.explain(d, "oil")):
        with pytest.raises(TypeError, match="InfluenceDiagram"):
            call(OIL)


def test_an_open_order_that_matters_is_warned_of_and_can_be_given():
    b = db.NetworkBuilder()
    b.add("coin", [0, 1], table=[0.5, 0.5])
    b.add_decision("guess", [0, 1])
    b.add_decision("look", [0, 1], ["coin"])
    b.add_utility("prize", ["coin", "guess"], np.eye(2))
    with pytest.warns(UserWarning, match="whether 'guess' or 'look' is decided first"):
        assert db.decide(b.build()).expected_utility == pytest.approx(0.5)
    assert db.decide(b.build(), order=["look", "guess"]).expected_utility == pytest.approx(1)


def test_the_pig_has_its_published_values(monkeypatch):
    assert db.decide(pigs(3)).expected_utility == pytest.approx(729.225)
    forgetful = db.decide(pigs(3), remember=False)
    assert (forgetful.expected_utility, forgetful.proven) == (pytest.approx(726.8121), True)
    monkeypatch.setattr(solver, "MAX_ENUMERATED", 1)
    searched = db.decide(pigs(3), remember=False)
    assert (searched.expected_utility, searched.proven) == (pytest.approx(726.8121), False)
    assert "not proven" in repr(searched)


def test_a_policy_too_large_to_hold_is_refused():
    with pytest.raises(db.TooLargeError, match=r"'treat39' depends on 79 variables.*remember=False"):
        db.decide(pigs(40))


@pytest.mark.both_sweeps
def test_a_huge_penalty_costs_the_small_utilities_no_digits():
    b = db.NetworkBuilder()
    b.add("x", [0, 1], table=[0.25, 0.75])
    b.add_decision("d", ["never", "a", "b"])
    b.add_utility("u", ["d", "x"], [[-1e30, -1e30], [1e-6, 1e-6], [0, 1.4e-6]])
    best = db.decide(b.build())
    assert (best.choices, best.expected_utility) == ({"d": "b"}, pytest.approx(1.05e-6, rel=1e-12, abs=0))


def test_sums_too_large_for_a_kept_plan_agree(monkeypatch):
    monkeypatch.setattr("diffbayes.inference.expectation._MAX_KEPT_ENTRIES", 0)
    assert db.decide(pigs(3)).expected_utility == pytest.approx(729.225)
    with pytest.raises(db.ImpossibleEvidenceError):
        db.decide(OIL, {"test": "no", "result": "open"})


@pytest.mark.parametrize(
    ("name", "remember", "value"),
    [
        ("decisions/oil-wildcatter.xml", True, 22.5),
        ("decisions/pinball.xml", True, 276.25),
        ("decisions/pinball.xdsl", True, 276.25),
        ("decisions/asia.xml", False, 47.55222),
        ("decisions/asia.xml", True, None),
        ("decisions/farm.xdsl", True, None),
        ("decisions/car-buyer.net", True, None),
        ("netica/cost-of-testing.dne", True, None),
        ("xdsl/unsupported-decision-umbrella.xdsl", True, None),
    ],
)
@pytest.mark.both_sweeps
def test_the_reference_files(data, name, remember, value):
    diagram = db.load(data / "formats" / name)
    best = db.decide(diagram, remember=remember)
    if name == "decisions/farm.xdsl":  # too many nodes for one table, but only four pairs of choices
        value = max(
            _worth(diagram, {"Irrigate": a, "Spray": b}) for a in ("Yes", "No") for b in ("Yes", "No")
        )
    elif value is None:
        table = Enumeration(diagram)
        value = table.best(information(diagram, best.order, remember))
        value = table.worth(best.network, best.decisions) if value is None else value
    assert (best.expected_utility, best.proven) == (pytest.approx(value, abs=1e-5), True)


def _worth(diagram, choices):
    engine = db.Engine(diagram.to_network(choices))
    return sum((engine.joint(diagram.parents[u]) * table).sum() for u, table in diagram.utilities.items())


def test_the_policy_is_the_one_that_netica_saved(data):
    best = db.decide(db.load(data / "formats/netica/cost-of-testing.dne"))
    assert best.choices == {"Test": "No"}
    rules = best.policy["Instruction"]["choice"].to_dict()
    assert rules == {("Yes", "Pass"): "Tier1", ("Yes", "Fail"): "Tier2", ("No", "Unknown"): "Tier1"}


def test_one_frame_has_every_decisions_policy():
    frame = db.decide(OIL).to_frame().set_index(["decision", "given"])
    assert len(frame) == 5
    assert frame.loc["test", ""].tolist() == ["yes", pytest.approx(22.5), pytest.approx(1)]
    row = frame.loc["drill", "test=yes, result=diffuse"]
    assert row.tolist() == ["no", pytest.approx(-10), pytest.approx(0.41)]
