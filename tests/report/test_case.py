import numpy as np
import pytest

import diffbayes as db
from diffbayes.report import case_report
from tests.helpers import enumerate_joint, marginal
from tests.plot.awkward import NAMES, awkward_network
from tests.report.pages import Page

ASIA = db.examples.asia()


def lung(**evidence):
    joint = enumerate_joint(ASIA, evidence)
    return f"{marginal(ASIA, joint, 'lung')[0] / joint.sum():.1%}"


def test_the_page_gives_the_answer_why_what_next_and_what_it_depends_on_in_that_order():
    page = Page(case_report(ASIA, "lung", {"smoke": "yes", "xray": "yes"}))
    answer = lung(smoke="yes", xray="yes")
    sentences = [
        f"The probability of lung = yes is {answer}. Before the findings it was {lung()}.",
        f"xray = yes speaks most for this answer: without it, the probability would be {lung(smoke='yes')}.",
        "Observing either would tell the most",
        "most of all on the 10.0% for lung = yes when smoke = yes",
        "The network has 8 variables",
    ]
    places = [page.text.index(sentence) for sentence in sentences]
    assert places == sorted(places)
    _, _, lowest, highest = next(row for row in page.rows if row[0] == "dysp")
    assert lowest.startswith(f"to {lung(smoke='yes', xray='yes', dysp='no')} if no")
    assert highest.startswith(f"to {lung(smoke='yes', xray='yes', dysp='yes')} if yes")
    assert "Worth checking" not in page.text


def test_a_chosen_state_does_not_hide_the_most_probable_nor_a_surprising_finding():
    text = Page(case_report(ASIA, ["lung", "tub"], {"asia": "yes"}, states={"lung": "yes"})).text
    assert "lung = yes is 5.5%. Before the findings it was 5.5%. The most probable is no, at 94.5%." in text
    assert "tub = yes is 5.0%" in text
    assert "hardly expected asia = yes (1.0% likely)" in text


@pytest.mark.parametrize(
    ("evidence", "states", "lead"),
    [
        ({"alarm": "on"}, None, "damage = severe is 31.0%. Before the findings it was 2.0%. The most"),
        ({"alarm": "on"}, {"damage": "none"}, "damage = none is 59.0%"),
        ({"alarm": "off"}, None, "damage = none is 98.1%"),
        ({"weather": "wet"}, None, "damage = none is 97.9%"),
        (None, None, "damage = none is 97.9%"),
    ],
)
def test_the_page_is_about_the_state_that_rose_most_or_else_the_most_probable(evidence, states, lead):
    # Given the alarm, "slight" grows a hundredfold, but "severe" gains more.
    prior, given_alarm = np.array([0.001, 0.02, 0.979]), np.array([0.1, 0.31, 0.59])
    rings = 0.005 * given_alarm / prior
    net = db.BayesNet(
        {"damage": [], "alarm": ["damage"], "weather": []},
        {"damage": prior, "alarm": [rings, 1 - rings], "weather": [0.3, 0.7]},
        {"damage": ["slight", "severe", "none"], "alarm": ["on", "off"], "weather": ["wet", "dry"]},
    )
    text = Page(case_report(net, "damage", evidence, states=states)).text
    assert f"The probability of {lead}" in text
    assert f"for {lead.split(' is ')[0]} depends on" in text


def test_a_certain_answer_has_nothing_to_observe_or_depend_on():
    text = Page(case_report(ASIA, "either", {"lung": "yes"})).text
    assert all(
        part in text for part in ("is 100%", "No other single observation", "leaves the answer as it is")
    )


def test_an_answer_that_only_rounds_to_certainty_is_not_called_certain():
    net = db.BayesNet({"a": []}, {"a": [1, 1e-30]})
    assert "a = 0 is >99.99%." in Page(case_report(net, "a")).text


def test_a_markov_network_gets_all_but_the_tornado():
    net = db.MarkovNet(dict.fromkeys("ab", (0, 1)), [(["a", "b"], np.array([[3, 1], [1, 3]]))])
    text = Page(case_report(net, "a", {"b": 1})).text
    assert "a = 1 is 75.0%" in text
    assert "This is a Markov network" in text


def test_names_stay_text():
    page = Page(case_report(awkward_network(), NAMES[0], {v: v for v in NAMES[1:5]}, source="<script>"))
    assert page.is_inert()
    assert all(name in page.text for name in [*NAMES, "<script>"])


@pytest.mark.parametrize(("targets", "message"), [([], "at least one"), ("xray", "among the findings")])
def test_a_report_needs_an_open_question(targets, message):
    with pytest.raises(ValueError, match=message):
        case_report(ASIA, targets, {"xray": "yes"})
