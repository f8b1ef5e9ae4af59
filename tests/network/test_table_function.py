import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.errors import NetworkError
from diffbayes.network.intervals import IntervalLabels
from diffbayes.network.table_function import arguments


def built(function, **parents):
    b = db.NetworkBuilder()
    for name, cuts in parents.items():
        b.add(name, cuts=cuts, table=[1 / (len(cuts) + 1)] * (len(cuts) + 1))
    b.add("alarm", [False, True], parents=list(parents), table=function)
    return b.build().tables["alarm"][1].tolist()


def test_intervals_are_ordered_as_their_numbers():
    assert built(lambda load: load >= 100, load=[20, 100, 900]) == [0, 0, 1, 1]
    assert built(lambda load: load > "[20, 100)", load=[20, 100, 900]) == [0, 0, 1, 1]
    assert built(lambda load: load == "<20", load=[20, 100]) == [1, 0, 0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda load, limit: load > limit, "overlaps"),
        (lambda load, limit: load > 50, "overlaps 50"),
        (lambda load, limit: load == 50, "overlaps 50"),
        (lambda load, limit: load != 50, "overlaps 50"),
        (lambda load, limit: load + limit > "a", "not a number"),
        (lambda load, limit: 2 * load > "a", "not a number"),
        (lambda load, limit: load > "high", "cannot be compared"),
    ],
)
def test_what_an_interval_does_not_decide_is_refused(function, message):
    with pytest.raises(NetworkError, match=message):
        built(function, load=[20, 100], limit=[20, 100])


@given(
    st.sets(st.integers(-4, 4), min_size=1),
    st.booleans(),
    st.booleans(),
    st.integers(-4, 4),
    st.sampled_from([operator.lt, operator.le, operator.gt, operator.ge]),
)
def test_a_comparison_is_answered_where_all_values_agree(cuts, right_closed, whole, limit, compare):
    intervals = db.Intervals(sorted(cuts), whole=whole, right_closed=right_closed)
    labels = IntervalLabels(intervals.labels, "", intervals)
    values = [quarter / 4 for quarter in range(-24, 25, 4 if whole else 1)]
    for at, name in enumerate(arguments(labels)):
        outcomes = {compare(value, limit) for value in values if labels.index(value) == at}
        if len(outcomes) == 1:
            assert {compare(name, limit)} == outcomes
        else:
            with pytest.raises(ValueError, match="overlaps"):
                compare(name, limit)


def _positional_only(heat, load, /):
    return load >= 1 and heat < 1


@pytest.mark.parametrize(
    "function",
    [
        lambda heat, load: load >= 1 and heat < 1,
        lambda *, HEAT, Load, limit=1: Load >= limit and limit > HEAT,
        lambda a, b: a >= 1 and b < 1,
        lambda load, other: load >= 1 and other < 1,
        _positional_only,
    ],
)
def test_arguments_are_bound_by_name_or_else_in_order(function):
    assert built(function, load=[1], heat=[1]) == [[0, 0], [1, 0]]


def test_an_argument_with_a_parents_name_in_anothers_place_is_refused():
    with pytest.raises(NetworkError, match="'heat' in another place"):
        built(lambda heat, other: True, load=[1], heat=[1])
