"""How an answer follows the table entries and the coefficients of a network with regressions.

Both come from weighted points that stand for the posterior: other numbers only give them other weights.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from diffbayes.analysis.numeric.named import NamedParameters
from diffbayes.analysis.numeric.queries import Queries
from diffbayes.analysis.quantity import Quantity
from diffbayes.formulas.expression import Input
from diffbayes.inference import Evidence, Posterior
from diffbayes.inference.numeric.learned.draws import simulated
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.inference.numeric.learned.points import Points, points_of
from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.numeric.spread import Between
from diffbayes.network.regression.equation import against_first, worded
from diffbayes.network.regression.laws import Multinomial, Numeric
from diffbayes.network.regression.predictors import Predictor

_EVENNESS = 0.1  # the most of a table that is spread evenly, so that points reach its rare entries
_STEP = 0.1  # of a coefficient's size
_REACH = 5  # sizes, within which a goal is sought
_MOST_VARIANCE = 0.1  # of the factors on the weights; beyond it, the changed network is asked


def _figures(points: Points, case: Evidence, quantity: Quantity) -> np.ndarray:
    """The quantity at each point."""
    numbers = points.values.get(Input(quantity.target))
    if numbers is not None and quantity.is_mean:
        return numbers
    if numbers is not None and isinstance(quantity.state, Between):
        low, high = quantity.state.ends(case.net.intervals[quantity.target])
        return ((numbers >= low) & (numbers <= high)).astype(float)
    return quantity.by_state(case)[points.values[Input(quantity.target, True)]]


def learned_partials(net: BayesNet, case: Evidence, quantity: Quantity) -> tuple[np.ndarray, float, float]:
    """As `Partials`, over the probability of the evidence."""
    evenness = min(_EVENNESS, 1 / len(net.parameters))
    tables = {v: (1 - evenness) * table + evenness / len(table) for (v, *_), table in net.parameters}
    members = Members.of(net.replace(tables=net.definitions | tables))
    assert members
    points = points_of(members, case, [quantity.target])
    figures = _figures(points, case, quantity)
    low, span = (float(figures.min()), float(np.ptp(figures)) or 1.0) if quantity.is_mean else (0.0, 1.0)
    shares = (figures - low) / span
    cells = {
        v: np.ravel_multi_index(
            [points.values[Input(u, True)] for u in (v, *net.parents[v])], table.shape, "clip"
        )
        for v, table in tables.items()
        if v in points.active
    }
    ratios = np.ones((len(cells) + 2, len(shares)))
    for own, v in zip(ratios[1:], cells, strict=False):
        own[:] = (net.tables[v] / tables[v]).take(cells[v])
    of_others = ratios.cumprod(axis=0)[:-2] * ratios[::-1].cumprod(axis=0)[::-1][2:]
    of_others /= points.weights @ ratios.prod(axis=0)
    partials = {v: np.zeros((2, table.size)) for v, table in tables.items()}
    for v, others in zip(cells, of_others, strict=True):
        weights = points.weights * others / tables[v].take(cells[v])
        partials[v][:] = [
            np.bincount(cells[v], weights * half, tables[v].size) for half in (shares, 1 - shares)
        ]
    with np.errstate(divide="ignore"):
        return np.log(np.hstack(list(partials.values()))), low, span


class Coefficient(NamedTuple):
    variable: Label
    state: Label
    given: str
    predictor: int
    term: int | None
    """None for the intercept."""

    def __str__(self) -> str:
        owner = f"{self.variable} ({self.state})" if self.state != "" else self.variable
        return f"{owner}: the {'' if self.term is None else 'factor on '}{self.given}"


class Coefficients(NamedParameters):
    """The intercept of each equation that bears on the answer, and the factor before each of its terms.

    A term turns about its mean: the intercept follows it, so that the predictor's mean stays.
    """

    digits = 4

    def __init__(
        self, members: Members, queries: Queries, case: Evidence, quantity: Quantity, posterior: Posterior
    ) -> None:
        super().__init__(queries, case, quantity, posterior)
        self.answer = cache(self._answer_with)  # type: ignore[method-assign]
        self._members = members
        self._points = points_of(members, case, [quantity.target])
        self._figures = _figures(self._points, case, quantity)
        rows = simulated(members)
        self._usual = {Input(v): rows.numbers[at] for v, at in members.positions.items()}
        self._usual |= {Input(v, True): rows.states[at] for v, at in members.positions.items()}
        self._nodes = {
            v: members.net.regressions[v] for v in self._points.active if not members.net._nodes[v].is_tabled
        }
        self.values = {}
        for v, node in self._nodes.items():
            for at, predictor in enumerate(_as_printed(node)):
                if isinstance(node.law, Multinomial) and not at:
                    continue
                state = members.net.states[v][at] if isinstance(node.law, Multinomial) else ""
                where = " in the log SD" if node.gives_number and at else ""
                terms = [worded(term, node.scope) for term in predictor.terms]
                intercept = predictor.intercept + sum(term.offset for term in terms)
                self.values[Coefficient(v, state, f"intercept{where}", at, None)] = intercept
                for place, term in enumerate(terms):
                    if term.factor:
                        self.values[Coefficient(v, state, term.text + where, at, place)] = term.factor

    def described(self, name: Coefficient) -> tuple[Label, Label, str]:
        return name[:3]

    def size(self, name: Coefficient) -> float:
        """Of an intercept: a standard deviation of the number that it is the mean of, or else 1."""
        law = self._nodes[name.variable].law
        if name.term is not None:
            return abs(self.values[name])
        if name.predictor or not isinstance(law, Numeric):
            return 1.0
        numbers = self._usual[Input(name.variable)]
        return float(np.std(law.log.of(numbers) if law.log else numbers)) or 1.0

    def _answer_with(self, name: Coefficient, value: float) -> float:
        old = self._nodes[name.variable]
        new = self._changed(name, value)
        weights, values, _ = self._points
        child = values[Input(name.variable, not old.gives_number)]
        with np.errstate(all="ignore"):
            before, after = (
                n.law.log_density(child, *(own(values) for own in n.predictors)) for n in (old, new)
            )
            factors = np.exp(after - before)
            total = weights @ factors
            variance = weights @ (factors / total - 1) ** 2
        if variance < _MOST_VARIANCE:
            return self._answer + float(weights * (factors / total - 1) @ self._figures)
        tables = self._members.net.definitions | {name.variable: new}
        posterior = self._queries.ask(self._case, [self._quantity.target], tables=tables)
        return math.nan if posterior is None else self._quantity.read(posterior)

    def _changed(self, name: Coefficient, value: float) -> Regression:
        node = self._nodes[name.variable]
        predictors = _as_printed(node)
        intercept, terms = predictors[name.predictor]
        if name.term is None:
            intercept += value - self.values[name]
        else:
            term = terms[name.term]
            factor = value / self.values[name]
            intercept -= (factor - 1) * float(term(self._usual).mean())
            scaled = replace(term, heights=tuple(factor * height for height in term.heights))
            terms = (*terms[: name.term], scaled, *terms[name.term + 1 :])
        predictors[name.predictor] = Predictor(intercept, terms)
        return replace(node, predictors=tuple(predictors))

    def derivative(self, name: Coefficient) -> float:
        step = _STEP * self.size(name)
        below, above = (self.answer(name, self.values[name] + side * step) for side in (-1, 1))
        return (above - below) / (2 * step)

    def reaching(self, name: Coefficient, goal: float, derivative: float) -> float:
        is_near = abs(goal - self._answer) <= _REACH * self.size(name) * abs(derivative)
        return super().reaching(name, goal, derivative) if is_near else math.nan


def _as_printed(node: Regression) -> list[Predictor]:
    return against_first(node.predictors) if isinstance(node.law, Multinomial) else list(node.predictors)
