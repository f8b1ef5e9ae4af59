"""Arithmetic of named parameters, such as "1 - p", where a table or a weight has a number."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from diffbayes.errors import NetworkError, brief
from diffbayes.formulas.expression import Expression, Input, evaluate, is_random
from diffbayes.formulas.meaning import CONSTANTS, Reading, Scope
from diffbayes.formulas.syntax import Syntax
from diffbayes.labels import Label, Labels

Values: TypeAlias = Mapping[Any, float]
"""Of the named parameters."""

_ROUNDING = 1e-14
_ATOM = re.compile(r"[\w.]+")
_LOOSER_THAN_A_SUM = re.compile(r"[<>=]|\b(if|and|or|not|in)\b")


class Term(str):
    """Text that takes part in arithmetic, so that an array of objects follows the changes of a builder."""

    __slots__ = ()

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else _joined(self, "+", other)

    def __radd__(self, other: Any) -> Any:
        return self if other == 0 else _joined(other, "+", self)

    def __sub__(self, other: Any) -> Any:
        return self if other == 0 else _joined(self, "-", other)

    def __rsub__(self, other: Any) -> Any:
        return _joined(other, "-", self)

    def __mul__(self, other: Any) -> Any:
        return 0.0 if other == 0 else self if other == 1 else _joined(other, "*", self)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return self if other == 1 else _joined(self, "/", other)

    def __rtruediv__(self, other: Any) -> Any:
        return 0.0 if other == 0 else _joined(other, "/", self)


def _joined(left: Any, operator: str, right: Any) -> Term | float:
    if left != left or right != right:  # a row that is still to be given
        return math.nan
    first, second = (each if isinstance(each, str) else repr(float(each)) for each in (left, right))
    first = first.removesuffix(".0") if _ATOM.fullmatch(first) else first
    if not _ATOM.fullmatch(first) and (operator in "*/" or _LOOSER_THAN_A_SUM.search(first)):
        first = f"({first})"
    return Term(f"{first} {operator} {second if _ATOM.fullmatch(second) else f'({second})'}")


def with_terms(given: Any) -> np.ndarray | None:
    """As an array of objects, if it holds text."""
    try:
        if np.asarray(given).dtype.kind not in "OU":
            return None
    except (ValueError, TypeError):
        return None
    entries = np.array(given, dtype=object)
    if not any(isinstance(entry, str) for entry in entries.flat):
        return None
    return np.array([_entry(entry) for entry in entries.flat], object).reshape(entries.shape)


def _entry(given: Any) -> Any:
    try:
        return given if isinstance(given, complex) else float(given)
    except (TypeError, ValueError, OverflowError):
        return Term(given.strip()) if isinstance(given, str) else given


def evaluated(entries: np.ndarray, values: Values, variable: Label) -> np.ndarray:
    """With a number for each term."""
    if entries.dtype != object:
        return entries
    found = {term: value_of(term, values, variable) for term in terms_in(entries)}
    numbers = [found[entry] if isinstance(entry, str) else entry for entry in entries.flat]
    return np.array(numbers).reshape(entries.shape)


def probabilities(entries: np.ndarray, values: Values, variable: Label) -> np.ndarray:
    """As `evaluated`, but what only rounding made negative, as in "1 - p - q", is 0."""
    numbers = evaluated(entries, values, variable)
    if numbers is not entries and numbers.dtype.kind == "f":
        numbers[(numbers < 0) & (numbers > -_ROUNDING)] = 0
    return numbers


def terms_in(*tables: np.ndarray) -> list[str]:
    entries = (entry for table in tables if table.dtype == object for entry in table.flat)
    return list(dict.fromkeys(entry for entry in entries if isinstance(entry, str)))


def value_of(term: str, values: Values, variable: Label) -> float:
    expression = expression_of(term, values, variable)
    with np.errstate(all="ignore"):
        return float(evaluate(expression, {Input(name): values[name] for name in names_in(term, values)}))


def expression_of(term: str, values: Values, variable: Label) -> Expression:
    """With an `Input` for each parameter."""
    try:
        for name in _names(term):
            if name not in values and name not in CONSTANTS:
                hint = Labels(values, "parameter").hint(name) or " Add it with `add_parameter`"
                raise NetworkError(f"{name!r} is no parameter.{hint}")
        return _read(term, names_in(term, values))
    except NetworkError as error:
        reason = str(error).removeprefix("in the formula of None: ")
        raise NetworkError(f"in the entry {brief(str(term))} of {variable!r}: {reason}", variable) from None


def names_in(term: str, values: Values) -> tuple[Label, ...]:
    """The parameters that it uses."""
    return tuple(name for name in _names(term) if name in values)


def blamed(error: NetworkError, terms: list[str], values: Values) -> NetworkError:
    """The same error, with the values of the parameters that these terms use."""
    names = dict.fromkeys(name for term in terms for name in names_in(term, values))
    where = ", ".join(f"{name} = {values[name]:.6g}" for name in names)
    return NetworkError(f"{error}, where {where}", error.variable) if where else error


@lru_cache(maxsize=4096)
def _names(term: str) -> tuple[Label, ...]:
    return tuple(dict.fromkeys(name for name, _ in Syntax(term, None).names()))


@lru_cache(maxsize=4096)
def _read(term: str, parameters: tuple[Label, ...]) -> Expression:
    syntax = Syntax(term, None)
    expression = Reading(syntax, Scope({}, parameters)).number(syntax.tree)
    if is_random(expression):
        raise syntax.error("an entry is one number, and no distribution; add a variable for that")
    return expression
