"""What each option of an estimator may be. One name means one thing in all of them."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

Rule = tuple[str, Callable[[Any], bool]]


def _whole(least: float) -> Rule:
    return f"a whole number from {least} up", lambda v: isinstance(v, Integral) and int(v) >= least


def _words(*words: str) -> Rule:
    return " or ".join(map(repr, words)), lambda v: isinstance(v, str) and v in words


def _between(low: float, high: float, text: str) -> Rule:
    return text, lambda v: isinstance(v, Real) and low < float(v) < high


_NONE: Rule = "None", lambda v: v is None
_FLAG: Rule = "True or False", lambda v: isinstance(v, bool | np.bool_)
_INTEGER: Rule = "a whole number", lambda v: isinstance(v, Integral)
_FRACTION = _between(0, 1, "a fraction between 0 and 1")

_RULES: dict[str, tuple[Rule, ...]] = {
    **dict.fromkeys(
        ("n_estimators", "n_bins", "min_length", "mdlp_min_length", "max_iterations"), (_whole(1),)
    ),
    **dict.fromkeys(("max_depth", "mdlp_max_depth"), (_whole(1), _NONE)),
    **dict.fromkeys(("guard", "iterative", "keep_repeats"), (_FLAG,)),
    "frequency_weights": (_FLAG, _NONE),
    **dict.fromkeys(("keep", "as_is"), (("some columns", lambda v: isinstance(v, Iterable)),)),
    "categorical_features": (("'all' or some columns", lambda v: isinstance(v, Iterable)), _NONE),
    "class_weight": (
        _words("balanced"),
        ("a weight for each class", lambda v: isinstance(v, Mapping)),
        _NONE,
    ),
    "convergence": (_words("edges", "cuts", "score"),),
    "k": (_whole(0),),
    "ld_algorithm": (_words("MDLP", "BINQ", "BINU"),),
    "ld_proposed_cuts": (_whole(0), _FRACTION, _NONE),
    "max_cuts": (_whole(1), _FRACTION, _NONE),
    "n_jobs": (_INTEGER, _NONE),
    "random_state": (_whole(0), ("a RandomState", lambda v: isinstance(v, np.random.RandomState)), _NONE),
    "root": (_INTEGER, ("a column's name", lambda v: isinstance(v, str)), _NONE),
    "smoothing": (_words("backoff"), _between(0, math.inf, "a number above 0")),
    "theta": (_between(-math.inf, math.inf, "a number"),),
    "tolerance": (_between(-math.ulp(0), math.inf, "a number from 0 up"),),
}


def check_options(owner: str, options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if name in _RULES and not any(allows(value) for _, allows in _RULES[name]):
            allowed = " or ".join(text for text, _ in _RULES[name])
            raise ValueError(f"the option {name!r} of {owner} must be {allowed}, not {value!r}")
