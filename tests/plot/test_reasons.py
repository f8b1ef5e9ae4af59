import pandas as pd
import pytest

import diffbayes as db
from diffbayes import plot
from tests.plot.awkward import texts


def explained(target, evidence, state=None):
    return db.explain(db.Engine(db.examples.asia()), target, evidence, state=state)


def test_bars_are_the_weights_and_say_what_they_do_to_the_odds():
    why = explained("lung", {"smoke": "no", "xray": "yes"}, "yes")
    picture = plot.weights(why)
    assert [bar.get_width() for bar in picture.figure.axes[0].patches] == why["weight"].tolist()
    # Not smoking takes the prior odds from 0.055 / 0.945 to 0.01 / 0.99.
    assert {"smoke = no", "÷ 5.8"} <= set(texts(picture))


@pytest.mark.parametrize(("state", "verdict"), [("yes", "settles it"), ("no", "rules it out")])
def test_an_infinite_weight_gets_a_finite_bar_and_a_word(state, verdict):
    assert verdict in texts(plot.weights(explained("either", {"lung": "yes", "smoke": "no"}, state)))


def test_findings_that_are_left_out_or_absent_are_mentioned():
    why = explained("lung", {"smoke": "no", "xray": "yes", "dysp": "no"})
    assert "(2 of 3 findings)" in plot.weights(why, most=2).description
    assert "There are no findings." in texts(plot.weights(explained("lung", {})))
    with pytest.raises(TypeError, match=r"db\.explain"):
        plot.weights(pd.DataFrame({"weight": [1.0]}))


def test_a_tornado_spans_the_answers_with_halved_and_doubled_odds():
    picture = plot.tornado(db.examples.asia(), "lung", "yes", {"smoke": "yes"})
    ends = [bar.get_x() + bar.get_width() for bar in picture.figure.axes[0].patches]
    assert ends == pytest.approx([1 / 19, 2 / 11])
    assert {"10.0% for lung = yes", "when smoke = yes", "5.3%", "18.2%"} <= set(texts(picture))
