from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.patches import PathPatch, Polygon, Rectangle

import diffbayes as db
from diffbayes import plot
from diffbayes.plot.style import BLUE, ORANGE, PALE_BLUE
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_network
from tests.plot.awkward import NAMES, awkward_network, texts


def parts(picture, kind):
    return [artist for artist in picture.figure.axes[0].get_children() if type(artist) is kind]


def extent(rectangle):
    return rectangle.get_path().get_extents(rectangle.get_patch_transform())


def boxes(picture):
    """Each box's outline by the name in it."""
    names = [text for text in picture.figure.axes[0].texts if text.get_weight() == "bold"]
    outlines = [extent(each) for each in parts(picture, Rectangle) if not each.get_fill()]
    return {text.get_text(): box for box in outlines for text in names if box.contains(*text.get_position())}


def filled(picture, box, colour):
    found = [extent(each) for each in parts(picture, Rectangle) if to_hex(each.get_facecolor()) == colour]
    return [each for each in found if box.padded(0.01).contains(each.x0, each.y0)]


def chain(length):
    parents = {f"v{at}": [f"v{at - 1}"] * (at > 0) for at in range(length)}
    return db.BayesNet(parents, {v: [[0.9, 0.2], [0.1, 0.8]] if parents[v] else [0.5, 0.5] for v in parents})


@pytest.mark.parametrize("seed", range(4))
def test_bars_are_as_long_as_the_posteriors_by_enumeration(seed):
    net = random_network(seed)
    evidence = possible_evidence(net, seed)
    picture, joint = plot.network(net, evidence), enumerate_joint(net, evidence)
    assert set(boxes(picture)) == set(net.variables)
    for v, box in boxes(picture).items():
        assert bool(filled(picture, box, ORANGE)) == (v in evidence)
        if v not in evidence:
            widths = np.array([bar.width for bar in filled(picture, box, PALE_BLUE)])
            assert widths / widths.sum() == pytest.approx(marginal(net, joint, v) / joint.sum())


@pytest.mark.parametrize("seed", range(3))
def test_arrows_run_from_parent_to_child_between_boxes_that_do_not_touch(seed):
    net = random_network(seed, variables=12)
    picture = plot.network(net, bars=False)
    outlines = boxes(picture)

    def at(point):
        (name,) = (v for v, box in outlines.items() if box.padded(3).contains(*point))
        return name

    lines = zip(parts(picture, PathPatch), parts(picture, Polygon), strict=True)
    arcs = sorted((at(line.get_path().vertices[0]), at(head.get_xy()[0])) for line, head in lines)
    assert arcs == sorted((parent, v) for v in net.variables for parent in net.parents[v])
    assert not any(one.overlaps(other) for one, other in combinations(outlines.values(), 2))


def test_a_network_an_engine_and_a_posterior_give_the_same_picture():
    net, evidence = db.examples.asia(), {"smoke": "yes", "xray": "yes"}
    picture = plot.network(net, evidence, "lung")
    assert picture.svg() == plot.network(db.Engine(net), evidence, ["lung"]).svg()
    assert picture.svg() == plot.network(db.Engine(net).query(evidence), targets="lung").svg()
    assert [v for v, box in boxes(picture).items() if filled(picture, box, BLUE)] == ["lung"]
    assert {"64.6%", "= yes"} <= set(texts(picture))


def test_a_posterior_of_some_targets_has_bars_for_those_alone():
    picture = plot.network(db.Engine(db.examples.asia()).query({"xray": "yes"}, ["tub"]))
    assert [v for v, box in boxes(picture).items() if filled(picture, box, PALE_BLUE)] == ["tub"]


def test_of_a_thousand_variables_the_targets_neighbourhood_is_shown():
    picture = plot.network(chain(1000), {"v512": 1, "v3": 0}, "v500")
    shown = set(boxes(picture))
    assert len(shown) == 20
    assert {f"v{at}" for at in range(492, 509)} <= shown
    assert texts(picture).count("+ 1 neighbouring variable") == 2
    assert "20 of 1,000 variables" in picture.description
    assert set(boxes(plot.network(chain(30), None, "v9", most=3))) == {"v8", "v9", "v10"}


def test_a_markov_network_has_lines_without_arrowheads():
    factors = [(list("abc"), np.ones((2, 2, 2))), (list("ba"), np.eye(2))]
    net = db.MarkovNet(dict.fromkeys("abcd", (0, 1)), factors)
    picture = plot.network(net, {"a": 1})
    assert (len(boxes(picture)), len(parts(picture, PathPatch)), parts(picture, Polygon)) == (4, 3, [])


def test_names_stay_text_and_a_hundred_states_share_five_rows():
    lines = texts(plot.network(awkward_network(), {NAMES[0]: NAMES[0]}))
    assert {*NAMES, f"= {NAMES[0]}", "(96 others)"} <= set(lines)
    assert any("…" in line and line.endswith("END") for line in lines)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"targets": "lunge"}, KeyError, "Did you mean 'lung'"),
        ({"evidence": {"xray": "maybe"}, "bars": False}, KeyError, "unknown state 'maybe'"),
        ({"evidence": {"lung": "yes", "either": "no"}}, db.ImpossibleEvidenceError, "impossible"),
        ({"evidence": "lung"}, TypeError, "targets="),
        ({"most": 0}, ValueError, "at least 1"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        plot.network(db.examples.asia(), **arguments)


def test_boxes_keep_apart_where_every_variable_is_linked_to_every_other():
    factors = [(pair, np.ones((2, 2))) for pair in combinations(range(20), 2)]
    picture = plot.network(db.MarkovNet(dict.fromkeys(range(20), (0, 1)), factors), bars=False)
    assert (len(boxes(picture)), len(parts(picture, PathPatch))) == (20, 190)
    assert not any(one.overlaps(other) for one, other in combinations(boxes(picture).values(), 2))
