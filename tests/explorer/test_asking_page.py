"""Asking in a real browser, on the served page and on the file that stands alone."""

import math

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.explorer.cases import Case
from diffbayes.inference import Evidence
from tests.explorer import models
from tests.helpers import random_noisy_network

ASIA = db.examples.asia()
ask = db.Engine(ASIA).query


def test_every_bar_follows_findings_interventions_and_retractions(open_page, form):
    page = open_page(ASIA, form)
    page.assert_shows(ask())
    page.click("smoke", "yes")
    page.click("xray", "yes")
    page.assert_shows(ask({"smoke": "yes", "xray": "yes"}))
    assert page.text("[data-name=lung] [data-state=yes]") == "yes 64.6%"
    page.click("smoke", "yes")
    page.press("Intervene")
    page.click("bronc", "yes")
    page.assert_shows(ask({"xray": "yes"}, do={"bronc": "yes"}))
    assert (page.text("[data-name=xray] .tag"), page.text("[data-name=bronc] .tag")) == ("seen", "set")
    page.press("Retract bronc")
    page.assert_shows(ask({"xray": "yes"}))

    page.press("Pin")
    page.click("smoke", "no", "Shift")
    before, now = ask({"xray": "yes"})["lung"]["no"], ask({"xray": "yes"}, do={"smoke": "no"})["lung"]["no"]
    assert page.text("[data-differs=lung]") == f"lung: no {before:.1%} → {now:.1%}"
    assert page.text("[data-name=lung] [data-state=no] .change") == f"▲{100 * (now - before):.0f}"
    page.press("Swap")
    page.assert_shows(ask({"xray": "yes"}))


def test_impossible_findings_are_explained_by_those_that_clash(open_page, form):
    page = open_page(
        ASIA, form, Case(evidence={"smoke": "yes", "tub": "no", "xray": "yes"}, do={"lung": "no"})
    )
    page.click("either", "yes")
    assert page.text(".beside p") == "either = yes is impossible, given tub = no and lung set to no."
    assert not page.card("dysp").locator(".figure").first.is_visible()
    page.press("Retract it")
    page.assert_shows(ask({"smoke": "yes", "tub": "no", "xray": "yes"}, do={"lung": "no"}))


def test_five_hundred_findings(open_page, form):
    net = models.witnesses(500)
    evidence = {f"w{at}": "yes" for at in range(500)}
    page = open_page(net, form, Case(evidence=evidence))
    page.fill("Find a variable", "effect")
    page.click("effect", "no")
    posterior = db.Engine(net).query(evidence | {"effect": "no"})
    assert 0.01 < posterior["cause"]["a"] < 0.99
    page.assert_shows(posterior)
    assert page.number("log-evidence") == pytest.approx(posterior.log_evidence, rel=1e-12)
    assert page.text("[data-log-evidence]").endswith(f"e{math.floor(posterior.log_evidence / math.log(10))}")


@pytest.mark.parametrize("seed", range(4))
def test_the_browsers_sweep_on_random_networks(open_page, seed):
    net = random_noisy_network(seed, 9)
    engine, rng = db.Engine(net), np.random.default_rng(seed)
    do = {"v1": net.states["v1"][-1], "v2": rng.dirichlet(np.ones(len(net.states["v2"])))}
    likelihoods = {"v3": rng.random(len(net.states["v3"])) + 0.1}
    evidence = engine.sample(1, do=do, seed=seed).iloc[0][["v4", "v5"]].to_dict()
    case = Evidence(net, evidence, likelihoods, do)
    page = open_page(net, "standing", Case.of(case))
    page.assert_shows(engine.query(case))
    assert page.number("log-evidence") == pytest.approx(engine.query(case).log_evidence)


def test_a_markov_network(open_page, form):
    net = db.MarkovNet(
        {"a": [0, 1], "b": [0, 1], "c": [0, 1, 2]},
        [(("a", "b"), [[5, 1], [1, 9]]), (("b", "c"), [[1, 2, 3], [3, 0, 1]])],
    )
    page = open_page(net, form)
    page.click("c", "0")
    page.click("c", "2", "Control")
    page.assert_shows(db.Engine(net).query(likelihoods={"c": {0, 2}}))


def test_numbers_and_ranges(open_page, form):
    net = models.beam()
    engine = db.Engine(net if form == "served" else net.discretized())
    page = open_page(net, form)
    page.fill("Value of Gauge reading", "170 to 200")
    page.fill("Value of Cracks", "> 1")
    evidence = {"gauge": db.between(170, 200), "cracks": db.between(2, None)}
    page.assert_shows(engine.query(evidence), tolerance=1e-6)
    assert page.number("mean", page.card("load")) == pytest.approx(engine.query(evidence).mean("load"))
    page.fill("Value of Gauge reading", "155,5")
    page.assert_shows(engine.query(evidence | {"gauge": 155.5}), tolerance=1e-6)
    page.fill("Value of Strength", "high")
    assert "high" in page.text(".beside p")
    assert ("cut into intervals" in page.text(".findings")) == (form == "standing")


def test_a_strict_bound_leaves_out_a_value_that_has_a_probability(open_page):
    builder = db.NetworkBuilder()
    builder.add("loss", formula="max(0, normal(0, 1))")
    page = open_page(builder.build())
    page.fill("Value of loss", "> 0")
    assert page.text(".chips li") == "loss > 0"
    assert math.exp(page.number("log-evidence")) == pytest.approx(0.5, abs=0.01)


def test_a_bound_on_a_cut_needs_no_end_to_its_interval(open_page, form):
    page = open_page(db.BayesNet({"age": []}, {"age": [0.2, 0.3, 0.5]}, cuts={"age": [5, 12]}), form)
    for text, chance in [("> 12", 0.5), ("< 5", 0.2), ("7", 0.3), ("7.0", 0.3)]:
        page.fill("Value of age", text)
        assert math.exp(page.number("log-evidence")) == pytest.approx(chance)


@pytest.mark.parametrize("right_closed", [False, True])
def test_the_file_shares_out_a_range_as_the_library_does(open_page, right_closed):
    kinds = {
        "plain": db.Intervals([2, 5], 0, 10, right_closed=right_closed),
        "whole": db.Intervals([2, 5], 0, 10, right_closed=right_closed, whole=True),
    }
    if not right_closed:
        values = np.random.default_rng(0).gamma(4, size=300).round(1)
        kinds["learned"] = db.learn_network(pd.DataFrame({"x": values}), bins=3).intervals["x"]
    net = db.BayesNet(dict.fromkeys(kinds, ()), dict.fromkeys(kinds, (0.2, 0.3, 0.5)), cuts=kinds)
    page = open_page(net, "standing")
    for text, value in [("2", 2), ("1..5", db.between(1, 5)), (">= 3.5", db.between(3.5, None))]:
        for v in kinds:
            page.fill(f"Value of {v}", text)
        page.assert_shows(db.Engine(net).query(dict.fromkeys(kinds, value)))
    page.fill("Value of plain", "11")
    assert "outside the declared range of 0 to 10" in page.text(".beside p")


def test_a_diagram_shows_its_policy(open_page, form):
    page = open_page(db.examples.oil_wildcatter(), form)
    assert page.number("utility") == pytest.approx(22.5)
    best = page.page.locator("[data-decision=drill] .best").all_text_contents()
    assert [text.removesuffix(" is best") for text in best] == ["77.5", "22.86", "\N{MINUS SIGN}10", "20"]
    if form == "served":
        assert page.figures("test", "value") == pytest.approx({"oil": 32.5})
    page.click("result", "open")
    if form == "served":
        assert "cannot be known yet" in page.text(".beside p")
    page.click("test", "yes")
    later = db.decide(db.examples.oil_wildcatter(), {"test": "yes", "result": "open"})
    assert page.number("utility") == pytest.approx(later.expected_utility)
    page.assert_shows(later.posterior())


def test_a_dynamic_network_shows_its_timeline(open_page, form):
    page = open_page(models.wear(), form, Case(steps=5))
    for step in (1, 3):
        page.press(f"Step {step}")
        page.click("noise", "loud")
    smoothed = models.wear().smooth(pd.DataFrame({"noise": [None, "loud", None, "loud", None]}))
    cells = page.page.locator("[data-row=wear] .cell").evaluate_all("cells => cells.map(c => +c.dataset.p)")
    assert cells == pytest.approx(smoothed.array("wear")[:, 1])
    assert page.number("p", page.card("make")) == pytest.approx(smoothed.array("make")[3, 0])


def test_why_what_next_and_what_it_depends_on(open_page):
    evidence = {"smoke": "yes", "dysp": "yes"}
    page = open_page(ASIA, case=Case(evidence=evidence))
    page.choose("lung")
    why = db.explain(ASIA, "lung", evidence, state="yes")
    assert page.figures("reason", "without") == pytest.approx(why["without:yes"].to_dict())
    page.press("Observe next")
    assert list(page.figures("test", "value"))[:2] == ["either", "xray"]
    page.press("Depends on")
    assert page.text("[data-swing]").endswith("when smoke = yes")


def test_a_learned_network_says_how_sure_it_is(open_page):
    net = db.fit_tables(ASIA.parents, db.Engine(ASIA).sample(300, seed=0))
    page = open_page(net, case=Case(evidence={"smoke": "yes"}))
    page.choose("lung")
    page.press("How sure")
    expected = db.Engine(net).query({"smoke": "yes"}).interval("lung")
    assert page.figures("bounded", "low") == pytest.approx(
        {state: low for state, (low, _) in expected.items()}
    )


def test_diagnosis_ranks_faults_and_tests(open_page):
    net = models.pump()
    page = open_page(net)
    page.page.locator("[data-test=noise]").get_by_role("button", name="yes").click()
    page.settled()
    posterior = db.Engine(net).query({"noise": "yes"})
    faults = page.figures("fault", "p")
    assert list(faults) == ["bearing", "strainer", "seal", "impeller"]
    assert faults == pytest.approx({v: posterior.array(v)[1] for v in faults})
    expected = db.rank_observations(net, evidence={"noise": "yes"})["bits"]
    assert list(page.figures("test", "value")) == list(expected.index) == ["drip", "low_flow", "vibration"]
    assert page.figures("test", "value") == pytest.approx(expected.to_dict())


def test_by_keyboard_in_a_narrow_window(open_page):
    page = open_page(ASIA)
    page.page.set_viewport_size({"width": 360, "height": 700})
    page.keys("/", *"smo", "Enter", "1", "ArrowDown", "Tab", "Tab", "Enter")
    below = page.text(".card.selected .heading")
    assert below in ASIA.dag.children["smoke"]
    page.assert_shows(ask({"smoke": "yes", below: "no"}))
    page.keys("Delete")
    page.assert_shows(ask({"smoke": "yes"}))
    for mode in ("Observe", "Edit"):
        page.press(mode)
        overflows = "parts => parts.map(part => part.scrollWidth - part.clientWidth)"
        assert page.page.locator("html, .toolbar, aside").evaluate_all(overflows) == [0, 0, 0]


def test_names_and_descriptions_stay_text(open_page, form):
    markup = "</script><img src=x onerror=alert(1)><!--"
    builder = db.NetworkBuilder()
    builder.describe(markup, markup)
    builder.add(markup, [markup, "__proto__"], table=[0.25, 0.75], description=markup)
    builder.add("__proto__", ["constructor", "b"], [markup], [[1, 0.5], [0, 0.5]])
    net = builder.build()
    page = open_page(net, form)
    page.click("__proto__", "constructor")
    page.assert_shows(db.Engine(net).query({"__proto__": "constructor"}))
    page.choose(markup)
    assert page.text("h1") == page.text(".panel .prose") == markup
    assert page.page.locator("img").count() == 0


def test_a_costly_question_can_be_cancelled(open_page, monkeypatch):
    costly, query = db.Engine(models.lattice(26), 1e8, time_limit=1e9), db.Engine.query
    page = open_page(ASIA, time_limit=1e9)

    def slow_with_findings(engine, evidence, targets):
        return query(costly) if evidence.observed else query(engine, evidence, targets)

    monkeypatch.setattr(db.Engine, "query", slow_with_findings)
    page.card("lung").locator("[data-state=yes]").click()
    page.press("Cancel")
    assert page.page.locator(".chips li").count() == 0
    page.assert_shows(ask())


def test_a_page_without_the_token_says_so(open_page):
    page = open_page(ASIA)
    page.page.goto(page.client.url.replace("#token=", "#token=x"))
    assert "lacks the token" in page.text(".opening[role=alert]")
