"""The chart of posteriors over time."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes import plot
from tests.temporal.models import random_hmm, umbrella


def test_lines_are_the_posteriors_at_the_frames_dates():
    days = pd.date_range("2024-03-01", periods=3)
    smoothed = umbrella().smooth(pd.DataFrame({"umbrella": ["yes", None, "no"]}, days))
    line = plot.timeline(smoothed, "rain").figure.axes[0].lines[1]
    assert np.array_equal(line.get_ydata(), smoothed.array("rain")[:, 1])
    assert np.array_equal(line.get_xdata(), days)


def test_many_states_are_shades_and_many_steps_are_averaged():
    dbn = random_hmm(0, 6, 2)
    filtered = dbn.filter(dbn.sample(2500, seed=0)[["y"]], "h")
    shades = plot.timeline(filtered).figure.axes[0].collections[0].get_array()
    assert shades.shape == (6, 834)
    assert np.allclose(shades[:, 1], filtered.array("h")[3:6].mean(axis=0))


def test_names_stay_text():
    name, states = "<b>$x$", ["_a&", "</svg>"]
    dbn = db.DynamicNet(db.BayesNet({name: []}, {name: [0.5, 0.5]}, {name: states}), {})
    picture = plot.timeline(dbn.filter().predict(2))
    assert {name, *states} <= set(ElementTree.fromstring(picture.svg()).itertext())


def test_nothing_to_show_is_refused():
    with pytest.raises(ValueError, match="at least one step"):
        plot.timeline(umbrella().filter().predict(0))
