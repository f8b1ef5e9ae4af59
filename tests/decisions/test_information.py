import pytest

import diffbayes as db
from tests.decisions.diagrams import Enumeration, information, random_diagram

OIL = db.examples.oil_wildcatter()


@pytest.mark.filterwarnings("ignore:no arcs say")
@pytest.mark.parametrize("remember", [True, False])
def test_each_value_is_the_gain_of_the_best_enumerated_policy(remember):
    positive = 0
    for seed in range(60):
        diagram = random_diagram(seed)
        order, table = db.decide(diagram, remember=remember).order, Enumeration(diagram)
        seen = information(diagram, order, remember)
        for v, row in db.value_of_information(diagram, remember=remember).query("proven").iterrows():
            informed = order[order.index(row.before) :] if remember else [row.before]
            assert v not in diagram.graph.descendants(order[order.index(row.before) :])
            more = table.best({d: list({*own, v}) if d in informed else own for d, own in seen.items()}, 300)
            if more is not None:
                assert row.value == pytest.approx(more - table.best(seen), abs=1e-9)
                positive += row.value > 0
    assert positive > 10


def test_costs_are_taken_off():
    frame = db.value_of_information(OIL, costs={"oil": 40})
    assert frame.loc["oil"].tolist() == [pytest.approx(32.5), 40, pytest.approx(-7.5), "test", True]
    assert frame.attrs["expected_utility"] == pytest.approx(22.5)
    assert db.value_of_information(OIL, {"oil": "wet"}).empty
    later = db.value_of_information(OIL, {"test": "yes", "result": "diffuse"})
    assert later.loc["oil", "value"] == pytest.approx((0.09 * 50 + 0.02 * 200) / 0.41)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"candidates": ["result"], "before": "test"}, "'result' cannot be seen before 'test'"),
        ({"candidates": ["drill"]}, "is a decision"),
        ({"candidates": ["oil"], "evidence": {"oil": "wet"}}, "known already"),
        ({"costs": {"oil": -1}}, "cost of 'oil'"),
        ({"before": "oil"}, "unknown open decision 'oil'"),
        ({"evidence": {"test": "no", "drill": "no"}}, "no decision is left"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        db.value_of_information(OIL, **arguments)
