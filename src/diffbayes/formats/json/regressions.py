"""A regression as JSON values. A feature names its parent by position."""

from typing import Any

import numpy as np

from diffbayes.errors import FormatError
from diffbayes.formats.json.values import field_in, list_in
from diffbayes.formulas.meaning import Scope
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Law, Multinomial, Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Log, Predictor, Term
from diffbayes.network.variable import Variable

_MAX_KNOTS = 256
_MAX_SHAPE = 8  # far beyond what is learned, and short of overflow


def write_regression(node: Regression) -> dict[str, Any]:
    def feature(own: Feature) -> dict[str, Any]:
        parts = {"knots": own.knots, "scores": own.scores, "log": own.log, "flat": own.is_flat}
        return {"parent": node.parents.index(own.parent)} | {key: part for key, part in parts.items() if part}

    def term(own: Term) -> dict[str, Any]:
        return (
            feature(own.feature)
            | {"heights": own.heights}
            | ({"times": feature(own.times)} if own.times else {})
        )

    law: dict[str, Any] = {"law": type(node.law).__name__.lower()}
    if isinstance(node.law, Ordinal):
        law["gaps"] = node.law.gaps
    elif isinstance(node.law, Numeric):
        parts = {name: getattr(node.law, name) for name in ("tail", "skew", "log", "low", "high", "whole")}
        law |= {name: part for name, part in parts.items() if part != getattr(Numeric(), name)}
    predictors = [
        {"intercept": own.intercept, "terms": list(map(term, own.terms))} for own in node.predictors
    ]
    return law | {"rows": node.rows, "predictors": predictors}


def read_regression(document: Any, own: Variable, scope: Scope, reading: object) -> Regression:
    law = _law(document)
    predictors = tuple(
        Predictor(_number(each, "intercept"), tuple(_term(term, own) for term in list_in(each, "terms")))
        for each in list_in(document, "predictors")
    )
    needed = len(own.states) if isinstance(law, Multinomial) else 1 + isinstance(law, Numeric)
    if len(predictors) != needed or own.kind != "chance":
        raise FormatError(f"this regression needs a chance node, and {needed} predictors")
    if (rows := _number(document, "rows")) <= 0:
        raise FormatError("'rows' must be above 0")
    return Regression(own.name, own.parents, law, predictors, rows, scope)


def _law(document: Any) -> Law:
    match field_in(document, "law"):
        case "multinomial":
            return Multinomial()
        case "ordinal":
            if min(gaps := _numbers(document, "gaps"), default=1) <= 0:
                raise FormatError("'gaps' must be above 0")
            return Ordinal(gaps)
        case "numeric":
            given = {
                key: _number(document, key) for key in ("tail", "skew", "low", "high") if key in document
            }
            law = Numeric(**given, log=_log(document), whole=document.get("whole") is True)
            if not (0 <= law.tail <= _MAX_SHAPE and abs(law.skew) <= _MAX_SHAPE and law.low < law.high):
                raise FormatError("the noise of this regression is out of range")
            return law
    raise FormatError("'law' must be 'numeric', 'ordinal' or 'multinomial'")


def _term(document: Any, own: Variable) -> Term:
    feature = _feature(document, own)
    times = _feature(document["times"], own) if "times" in document else None
    heights = _numbers(document, "heights")
    if len(heights) != feature.width or (times and times.width != 1):
        raise FormatError("a term needs a height for each knot but the first, and 'times' needs two knots")
    return Term(feature, heights, times)


def _feature(document: Any, own: Variable) -> Feature:
    if type(at := field_in(document, "parent")) is not int or not 0 <= at < len(own.parents):
        raise FormatError("'parent' must be the position of a parent")
    knots = _numbers(document, "knots")
    if not 2 <= len(knots) <= _MAX_KNOTS or np.diff(knots).min() <= 0:
        raise FormatError(f"'knots' must be from 2 to {_MAX_KNOTS} rising numbers")
    scores = _numbers(document, "scores") if "scores" in document else ()
    return Feature(own.parents[at], knots, scores, _log(document), document.get("flat") is True)


def _log(document: Any) -> Log | None:
    if "log" not in document:
        return None
    if len(ends := _numbers(document, "log")) != 2 or not 0 < ends[0] <= ends[1]:
        raise FormatError("'log' must be two rising numbers above 0")
    return Log(*ends)


def _numbers(document: Any, key: str) -> tuple[float, ...]:
    return tuple(_number({key: value}, key) for value in list_in(document, key))


def _number(document: Any, key: str) -> float:
    value = field_in(document, key)
    if type(value) not in (int, float) or not -1e308 < value < 1e308:
        raise FormatError(f"{key!r} takes only finite numbers")
    return float(value)
