"""Dynamic networks in JSON and in GeNIe's XDSL."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from tests.temporal.models import random_dynamic, random_table, umbrella

SAVED = Path(__file__).with_name("umbrella-version-2.json")
XDSL = """<smile version="1.0" id="Weather"><nodes>
<cpt id="place"><state id="coast"/><state id="desert"/><probabilities>0.6 0.4</probabilities></cpt>
<cpt id="rain" dynamic="plate"><state id="no"/><state id="yes"/><parents>place</parents>
  <probabilities>0.5 0.5 0.9 0.1</probabilities></cpt>
<cpt id="umbrella" dynamic="plate"><state id="no"/><state id="yes"/><parents>rain</parents>
  <probabilities>0.8 0.2 0.1 0.9</probabilities></cpt>
</nodes><dynamic numslices="5">
<cpt id="rain" order="1"><parents>rain</parents>
  <probabilities>0.7 0.3 0.25 0.75 0.95 0.05 0.6 0.4</probabilities></cpt>
</dynamic></smile>"""


def loaded(tmp_path, text, name="a.xdsl"):
    (tmp_path / name).write_text(text)
    return db.load(tmp_path / name)


def test_a_file_of_version_2_and_its_xdsl_twin_load(tmp_path):
    dbn = db.load(SAVED)
    assert dbn.table("rain")["yes"].to_dict() == {
        ("coast", "no"): 0.3,
        ("coast", "yes"): 0.75,
        ("desert", "no"): 0.05,
        ("desert", "yes"): 0.4,
    }
    assert dbn.static == ("place",)
    assert loaded(tmp_path, XDSL) == dbn
    db.save(dbn, tmp_path / "b.xdsl")
    assert db.load(tmp_path / "b.xdsl") == dbn


@pytest.mark.parametrize("seed", range(20))
def test_json_keeps_everything(tmp_path, seed):
    db.save(dbn := random_dynamic(seed), tmp_path / "a.json")
    assert db.load(tmp_path / "a.json") == dbn


@pytest.mark.filterwarnings("ignore:XDSL cannot hold")
def test_xdsl_puts_parents_in_its_own_order_and_keeps_odd_names(tmp_path):
    rng, a, b = np.random.default_rng(0), "<a>", "b b"
    first = db.BayesNet(
        {b: [a], a: []},
        {b: random_table(rng, (2, 3)), a: random_table(rng, 3)},
        {a: ["x", "y", "z"], b: ["0", "1"]},
    )
    second = [(b, -1), a], random_table(rng, (2, 2, 3))
    third = [(a, -2), (b, -1), a], random_table(rng, (2, 3, 2, 3))
    dbn = db.DynamicNet(first, [{b: second}, {b: third}])
    with pytest.warns(UserWarning, match="several temporal orders"):
        db.save(dbn, tmp_path / "a.xdsl")
    with pytest.warns(UserWarning, match="several temporal orders"):
        copy = db.load(tmp_path / "a.xdsl")
    frame = dbn.sample(30, seed=0)
    assert copy.parents[b] == (a, (b, -1), (a, -2))
    assert copy.log_likelihood(frame) == pytest.approx(dbn.log_likelihood(frame), rel=1e-12)


def test_an_initial_condition_reaches_only_the_first_step(tmp_path):
    text = XDSL.replace('id="place"', 'id="place" dynamic="anchor"').replace(" 0.95 0.05 0.6 0.4<", "<")
    assert loaded(tmp_path, text).parents["rain"] == (("rain", -1),)


def test_what_a_format_cannot_hold_is_refused_and_nothing_written(tmp_path):
    with pytest.raises(db.FormatError, match="no dynamic networks"):
        db.save(umbrella(), tmp_path / "a.bif")
    with pytest.raises(db.FormatError, match=r"variable 'umbrella'.*save as \.json"):
        db.save(db.DynamicNet(umbrella().first, {"umbrella": ([], [0.5, 0.5])}), tmp_path / "a.xdsl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('order="1"', 'order="0"', "line 8, variable 'rain': its order"),
        ('order="1"', 'order="99999999999"', "its order"),
        ('order="1"><parents>rain', 'order="1"><parents>place', "'place' has a temporal arc, but is not"),
        ('order="1"><parents>rain', 'order="1"><parents>snow', "'snow' has a temporal arc"),
        (" 0.6 0.4</probabilities></cpt>\n</dyn", "</probabilities></cpt>\n</dyn", "6 numbers, but needs 8"),
        ("0.7 0.3", "0.7 0.7", "variable 'rain'.*sum"),
        ('"umbrella" dynamic="plate"', '"umbrella" dynamic="later"', "line 5.*'later' is not supported"),
    ],
)
def test_a_broken_plate_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(db.FormatError, match=message):
        loaded(tmp_path, XDSL.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"start": 1', '"start": 0', "variable 'rain': 'start'"),
        ('["rain", -1]', '["snow", -1]', "unknown parent"),
        ('["rain", -1]', '["rain", -100000]', "limit is 1,000"),
        ('"name": "rain", "start"', '"name": "snow", "start"', "unknown variable 'snow'"),
        ('"static": ["place"]', '"static": ["rain"]', "static"),
        ('"static": ["place"]', '"static": ["moon"]', "unknown variable 'moon'"),
        ("0.05, 0.4]", "0.05]", "7 numbers"),
        ('"transition"', '"transitions"', "'transition'"),
    ],
)
def test_broken_json_is_refused(tmp_path, old, new, message):
    with pytest.raises(db.FormatError, match=message):
        loaded(tmp_path, SAVED.read_text().replace(old, new), "a.json")


def test_genies_latch_holds_its_bit(data):
    dbn = db.load(data / "formats/xdsl/unsupported-dynamic-latch.xdsl")
    frame = pd.DataFrame({"S": np.arange(10) == 3, "R": np.arange(10) == 7})
    assert dbn.filter(frame).array("NOR1")[:, 0].tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0, 0]


LEAK = """<smile><nodes>
<cpt id="storm" dynamic="plate"><state id="yes"/><state id="no"/><probabilities>0.3 0.7</probabilities></cpt>
<noisymax id="leak" dynamic="plate"><state id="yes"/><state id="no"/><parents>storm</parents>
  <parameters>0.5 0.5  0 1  0 1</parameters></noisymax>
</nodes><dynamic numslices="3">
<noisymax id="leak" order="1"><parents>leak</parents><strengths>0 1 0 1</strengths>
  <parameters>0.5 0.5  0 1  0.9 0.1  0 1  0 1</parameters></noisymax>
</dynamic></smile>"""
ROOF = """<smile><nodes>
<cpt id="age"><state id="old"/><state id="new"/><probabilities>1 0</probabilities></cpt>
<cpt id="roof" dynamic="plate"><state id="sound"/><state id="leaky"/><parents>age</parents>
  <probabilities>0.5 0.5 1 0</probabilities></cpt>
<decision id="work" dynamic="plate"><state id="mend"/><state id="leave"/><parents>roof</parents></decision>
<utility id="bill" dynamic="plate"><parents>work</parents><utilities>-3 0</utilities></utility>
<utility id="price" dynamic="terminal"><parents>roof</parents><utilities>20 0</utilities></utility>
</nodes><dynamic numslices="3">
<cpt id="roof" order="1"><parents>roof work</parents>
  <probabilities>1 0 0.9 0.1 0.8 0.2 0 1  1 0 1 0 1 0 0 1</probabilities></cpt>
</dynamic></smile>"""


def test_temporal_arcs_may_lead_into_a_noisy_node(tmp_path):
    dbn = loaded(tmp_path, LEAK)
    found = db.Engine(dbn.unroll(2)).query()
    assert found["leak", 0]["yes"] == pytest.approx(0.15)
    assert found["leak", 1]["yes"] == pytest.approx(1 - 0.85 * (1 - 0.15 * 0.9))
    with pytest.warns(UserWarning, match="numslices.*noisy"):
        db.save(dbn, tmp_path / "b.xdsl")


@pytest.mark.filterwarnings("error")
def test_a_plate_with_decisions_is_unrolled(tmp_path):
    diagram = loaded(tmp_path, ROOF)
    assert diagram.decisions == ("work_0", "work_1", "work_2")
    assert (diagram.parents["roof_2"], diagram.parents["price"]) == (("age", "roof_1", "work_1"), ("roof_2",))
    sound, leaky = 20, 0  # by backward induction; nothing is worth doing at the last step
    for _ in range(2):
        sound, leaky = max(sound - 3, 0.9 * sound + 0.1 * leaky), max(0.8 * sound + 0.2 * leaky - 3, leaky)
    assert db.decide(diagram).expected_utility == pytest.approx((sound + leaky) / 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('numslices="3"', 'numslices="999999999"', "line 8: the number of slices must be .* to 20,000"),
        (' dynamic="terminal"', "", "line 7, variable 'price': it has a parent in the temporal plate"),
        ('id="price"', 'id="bill_1"', "'bill_1': it was already declared"),
        ("0 0 1</prob", "0</prob", "line 9, variable 'roof_1'.*14 numbers"),
    ],
)
def test_a_plate_that_cannot_be_unrolled_says_why(tmp_path, old, new, message):
    with pytest.raises(db.FormatError, match=message):
        loaded(tmp_path, ROOF.replace(old, new))
