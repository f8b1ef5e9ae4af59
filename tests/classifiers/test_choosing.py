import numpy as np
import pytest

from diffbayes.classifiers import TAN


def test_a_threshold_picks_its_class_and_leaves_the_rest_to_the_others(mixed):
    X, y = mixed
    model = TAN().fit(X, y)
    apple, fig, pear = model.predict_proba(X).T
    for least in (0.05, 0.9):
        expected = np.where(fig >= least, "fig", np.where(apple >= pear, "apple", "pear"))
        assert model.predict(X, threshold={"fig": least}).tolist() == expected.tolist()


def test_with_two_classes_a_cost_is_a_threshold(mixed):
    X, y = mixed[0], mixed[1] == "apple"
    model = TAN().fit(X, y)
    expected = model.predict_proba(X)[:, 1] >= 0.1
    assert (expected != model.predict(X)).any()
    for rule in ({"threshold": 0.1}, {"costs": {True: 9}}, {"costs": {(False, True): 2, (True, False): 18}}):
        assert np.array_equal(model.predict(X, **rule), expected)


def test_costs_give_the_class_of_least_expected_cost(mixed):
    X, y = mixed
    model = TAN().fit(X, y)
    apple, fig, pear = model.predict_proba(X).T
    expected = np.argmin([5 * fig + pear - apple, apple + pear, apple + 0.5 * fig], axis=0)
    costs = {("fig", "pear"): 0.5, "fig": 5, ("apple", "apple"): -1}
    assert np.array_equal(model.predict(X, costs=costs), model.classes_[expected])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"threshold": 0.2}, "with 3 classes"),
        ({"threshold": {"fig": 20}}, "from 0 to 1"),
        ({"threshold": {"fig": 0.1, "pear": 0.1}}, "one class"),
        ({"threshold": {"figs": 0.1}}, "Did you mean 'fig'"),
        ({"costs": {"fig": np.nan}}, "finite"),
        ({"costs": {"fig": -1}}, "negative"),
        ({"costs": {}, "threshold": 0.5}, "not both"),
    ],
)
def test_a_bad_rule_is_refused(rule, message, mixed):
    with pytest.raises(ValueError, match=message):
        TAN().fit(*mixed).predict(mixed[0], **rule)
