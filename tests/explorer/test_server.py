"""The routes' answers, against the library's."""

import json
import math

import pytest

import diffbayes as db
from tests.explorer import models
from tests.explorer.serving import serving
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_noisy_network

ASIA = db.examples.asia()


@pytest.fixture(scope="module")
def asia():
    with serving(ASIA, explores=False) as client:
        client.session.version(None).prepare()
        yield client


def assert_marginals(found, posterior):
    assert list(found) == list(map(str, posterior))
    for v in posterior:
        assert found[str(v)] == pytest.approx({str(s): p for s, p in posterior[v].items()}, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_a_query_agrees_with_enumeration(seed):
    net = random_noisy_network(seed)
    evidence = possible_evidence(net, seed)
    with serving(net) as client:
        answer = client.ask("query", evidence=evidence)
    joint = enumerate_joint(net, evidence)
    assert answer["log_evidence"] == pytest.approx(math.log(joint.sum()))
    for v in net.variables:
        assert list(answer["marginals"][v].values()) == pytest.approx(marginal(net, joint / joint.sum(), v))


def test_every_kind_of_evidence(asia):
    asked = {
        "evidence": {"xray": "yes", "asia": None},
        "likelihoods": {"dysp": [1, 3], "tub": {"yes": 2, "no": 1}},
        "do": {"smoke": "no", "bronc": [0.2, 0.8]},
        "targets": ["lung", "bronc"],
    }
    assert_marginals(asia.ask("query", **asked)["marginals"], db.Engine(ASIA).query(**asked))


def test_a_batch_marks_an_impossible_case_and_names_a_wrong_one(asia):
    cases = [{"evidence": {"smoke": "yes"}}, {"evidence": {"tub": "yes", "either": "no"}}, {}]
    first, second, third = asia.ask("batch", cases=cases, targets=["lung"])["answers"]
    assert [each["marginals"]["lung"]["yes"] for each in (first, third)] == pytest.approx([0.1, 0.055])
    assert (second["log_evidence"], second["marginals"]) == (None, {})
    refused = asia.request("/api/batch", {"cases": [{}, {"evidence": {"smok": "yes"}}]})
    assert refused.status == 400
    assert refused.content["message"].startswith("cases[1]: unknown variable 'smok'. Did you mean 'smoke'?")


@pytest.mark.parametrize(
    ("route", "body", "status", "cause", "words"),
    [
        ("query", {"evidence": {"tub": "yes", "either": "no"}}, 422, "impossible", "tub=yes"),
        ("query", {"evidence": {"lung": "maybe"}}, 400, "invalid", "unknown state 'maybe'"),
        ("query", {"evidense": {}}, 400, "invalid", "evidense"),
        ("query", {"evidence": {"lung": ["yes"]}}, 400, "invalid", "evidence.lung"),
        ("query", {"evidence": {"lung": {"low": 1}}}, 400, "invalid", "neither intervals nor numbers"),
        ("query", {"likelihoods": {"lung": [1]}}, 400, "invalid", "must be 2 numbers"),
        ("query", {"numbers": ["lung"]}, 400, "invalid", "no number"),
        ("query", '{"likelihoods": {"lung": [NaN, 1]}}', 400, "invalid", "likelihood"),
        ("query", "{", 400, "invalid", "Invalid JSON"),
        ("query", "[" * 100_000, 400, "invalid", "recursion"),
        ("query", b"\xff", 400, "invalid", "Invalid JSON"),
        ("why", {"target": "lung"}, 400, "invalid", "lung"),
        ("next", {}, 400, "invalid", "faults"),
        ("nothing", {}, 404, "invalid", "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(asia, route, body, status, cause, words):
    reply = asia.request(f"/api/{route}", body)
    assert (reply.status, reply.content["cause"]) == (status, cause)
    assert words in reply.content["message"]


def test_labels_that_are_not_text():
    net = db.BayesNet(
        {0: [], (1, "a"): [0]}, {0: [0.3, 0.7], (1, "a"): [[0.9, 0.2], [0.1, 0.8]]}, {0: [False, True]}
    )
    with serving(net) as client:
        assert [v["name"] for v in client.request("/api/model").content["variables"]] == ["0", "(1, 'a')"]
        for value in ("1", 1):
            answer = client.ask("query", evidence={"(1, 'a')": value})
            assert_marginals(answer["marginals"], db.Engine(net).query({(1, "a"): 1}))
    with (
        pytest.raises(ValueError, match="both written 1"),
        serving(db.BayesNet({1: [], "1": []}, {1: [1], "1": [1]})),
    ):
        pass


def test_the_analyses_are_the_librarys(asia):
    evidence = {"smoke": "yes", "xray": "yes"}
    why = asia.ask("why", target="lung", state="yes", evidence=evidence)
    expected = db.explain(ASIA, "lung", evidence, state="yes")["without:yes"].to_dict()
    assert {each["finding"]: each["without"] for each in why["reasons"]} == pytest.approx(expected)
    tests = asia.ask("next", targets=["lung"], evidence=evidence)["tests"]
    expected = db.rank_observations(ASIA, "lung", evidence)["bits"].to_dict()
    assert {each["variable"]: each["value"] for each in tests} == pytest.approx(expected)
    (swing,) = asia.ask("sensitivity", target="lung", state="yes", do={"smoke": "yes"})["swings"]
    assert sorted([swing["lowered"], swing["raised"]]) == pytest.approx([1 / 19, 2 / 11])


def test_numbers_and_ranges():
    net = models.beam()
    posterior = db.Engine(net).query({"gauge": db.between(180, None), "cracks": 1})
    with serving(net) as client:
        answer = client.ask("query", evidence={"gauge": {"low": 180}, "cracks": 1})
    load = answer["numbers"]["load"]
    assert (answer["exact"], answer["errors"]["fails"]) == (False, posterior.error("fails"))
    assert load["mean"] == pytest.approx(posterior.mean("load"))
    assert sum(load["masses"]) + load["below"] + load["above"] == pytest.approx(1)


def test_each_asker_gets_the_librarys_warnings():
    net = ASIA.replace(undecided=[("smoke", "lung")])
    with serving(net) as client:
        said = [client.ask("query", do=do)["warnings"] for do in ({"smoke": "no"}, {}, {"smoke": "no"})]
        lung = client.ask("model")["variables"][3]
    assert lung["arcs"] == [{"parent": "smoke", "lag": 0, "undecided": True}]
    assert list(map(len, said)) == [1, 0, 1]


def test_too_many_steps_are_refused():
    with serving(models.wear()) as client:
        assert client.request("/api/query", {"steps": 10**9}).content["cause"] == "costly"
        assert client.request("/api/query", {"steps": 0}).status == 400


def test_the_description_covers_the_routes_and_refers_only_to_itself(asia):
    described = asia.request("/openapi.json").content
    assert set(described["paths"]) == {
        f"/api/{name}" for name in ["model", "query", "batch", "interval", "why", "sensitivity", "next"]
    }
    schemas = described["components"]["schemas"]
    references = [part.split('"')[0] for part in json.dumps(described).split('"$ref": "')[1:]]
    assert {each.removeprefix("#/components/schemas/") for each in references} == set(schemas)
    assert set(schemas["Answer"]["properties"]) == set(asia.ask("query"))
    assert "default" in schemas["Query"]["properties"]["targets"]["description"]
