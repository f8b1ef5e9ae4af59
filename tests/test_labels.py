import numpy as np
import pytest

from diffbayes.errors import UnknownLabelError
from diffbayes.network import Labels


@pytest.mark.parametrize(
    ("labels", "value", "position"),
    [
        ([1, 2, 3], 1, 0),
        ([1, 2, 3], 2.0, 1),
        ([1, 2, 3], "3", 2),
        (["1", "2"], np.float64(2), 1),
        (["FALSE", "TRUE"], True, 1),
        (["FALSE", "TRUE"], np.False_, 0),
        (["1", "1.0"], "1.0", 1),
        (["yes", "Yes"], "Yes", 1),
        ([1, 2, 3], 0, None),
        (["LOW"], "low", None),
        (["a"], ["a"], None),
        (["9007199254740993"], 9007199254740992, None),
    ],
)
def test_a_value_finds_the_label_that_it_means(labels, value, position):
    assert Labels(labels, "state").find(value) == position


def test_loose_text_may_differ_in_case_padding_and_number_format():
    labels = Labels(["LOW", "1"], "state")
    assert [labels.find(text, loose=True) for text in (" low ", "1.0")] == [0, 1]


@pytest.mark.parametrize(("labels", "value"), [(["1", "01"], 1), (["yes", "Yes"], "YES")])
def test_an_ambiguous_value_is_never_guessed(labels, value):
    with pytest.raises(UnknownLabelError, match="could be"):
        Labels(labels, "state").find(value, loose=True)
