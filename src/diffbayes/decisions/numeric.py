"""A diagram with numbers as situations with tables: one in closed form, or one for each of three grids."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from diffbayes.decisions.partition import thresholds
from diffbayes.decisions.relevance import Relevance
from diffbayes.decisions.situation import Number, Question, Situation
from diffbayes.decisions.solver import Solved, Version, solve
from diffbayes.errors import NetworkError
from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.answer import MEAN_TOLERANCE, extrapolated
from diffbayes.inference.numeric.factors import Factors, Means
from diffbayes.inference.numeric.gaussian import Gaussian
from diffbayes.inference.numeric.known import known_of
from diffbayes.inference.numeric.pinning import pinned
from diffbayes.inference.numeric.refinement import Refinement
from diffbayes.network import Label
from diffbayes.network.base import Factor
from diffbayes.network.numeric.program import Program, program_of

_MOST_ROWS = 300_000  # of a policy, counting the cells of its numbers alone
_LEAST_COUNT = 8


def solved_with_numbers(question: Question, extra: Mapping[Label, Label] | None) -> Solved:
    with np.errstate(all="ignore"):
        model = _Model(question, extra)
        return model.in_closed_form() or model.on_grids()


class _Model:
    def __init__(self, question: Question, extra: Mapping[Label, Label] | None) -> None:
        diagram = question.diagram
        self._question = question
        self._outline = outline = question.situation(extra)
        self._formulas = [u for u in diagram.utilities if u in diagram.formulas]
        # What `extra` is worth is found by solving without it on the same grids, so that must stay possible.
        needed = [*_needed(outline), *(_needed(question.situation()) if extra else ())]
        self._needed = set().union(*needed)
        self._widest = max((len(diagram._numbers.intersection(own)) for own in needed), default=0)
        useless = diagram._numbers - self._needed
        seen = dict.fromkeys(v for own in outline.known.values() for v in own if v not in useless)
        targets = [*diagram.utilities, *diagram.decisions, *seen]
        program = program_of(diagram._with_utilities, known_of(question.case), targets)
        outputs = {step.output for step in program.steps}
        inputs = {v: Input(v, Input(v) not in outputs or v in diagram.decisions) for v in seen}
        self._seen = {v: each for v, each in inputs.items() if each in outputs}
        self._numbers = [v for v, each in self._seen.items() if not each.is_state]
        decisions = (Input(d, True) for d in diagram.decisions)
        self._program = replace(program, kept={*self._seen.values(), *decisions})

    def in_closed_form(self) -> Solved | None:
        if self._numbers or not (gaussian := Gaussian.of(self._program, self._question.limits)):
            return None
        if gaussian.answer([]) is None:
            raise self._question.case.impossible()
        factors, means = gaussian.means(self._formulas)
        if not all(np.isfinite(table).all() for _, table in means.values()):
            return None
        situation = self._situation(self._program, factors, means)
        return Solved([Version(situation, solve(situation))])

    def on_grids(self) -> Solved:
        targets = [*self._formulas, *self._numbers, *self._parents_of_tables()]
        refinement = Refinement(pinned(self._program.split()), targets, self._question.limits)
        most = int(_MOST_ROWS ** (1 / max(self._widest, 1)) / 4)
        if (count := min(refinement.first_count() or 0, most)) < _LEAST_COUNT:
            return self._simulated()
        try:
            answer = refinement.answer(count, most)
        except NetworkError:  # cells can pair values that never go together, so only draws prove it undefined
            return self._simulated()
        if answer is None:
            raise self._question.case.impossible()
        coarse = refinement.coarsest

        def version(halvings: int) -> Version:
            grids = coarse
            for _ in range(halvings):
                grids = {v: grid.divided(2) for v, grid in grids.items()}
            situation = self._situation(refinement.program, *refinement.sweeper.means(grids, self._formulas))
            own = {Number(v): grids[Input(v)] for v in self._numbers}
            return Version(situation, solve(situation), own)

        if self._numbers:  # an edge where a choice changes, so that the policy loses nothing to its cells
            for v, points in _turns(version(2)):
                coarse[Input(v)] = coarse[Input(v)].with_breaks(points)
        amounts = [(self._question.diagram.weights[u], answer.numbers.get(u)) for u in self._formulas]
        spreads = [abs(weight) * own.std.value for weight, own in amounts if own]
        spreads += [np.ptp(table) / 2 for _, table in self._outline.utilities.values()]
        has_mean = all(own.mean.error < math.inf for weight, own in amounts if own and weight)
        return Solved(
            [version(halvings) for halvings in range(3)],
            extrapolated,
            MEAN_TOLERANCE * math.hypot(*spreads),
            answer.is_reliable and has_mean,
        )

    def _parents_of_tables(self) -> list[Label]:
        """The grids must serve these as they serve a utility's own number."""
        tabled = (own for u, own in self._outline.utilities.items() if u not in self._formulas)
        states = (v for v, each in self._seen.items() if each.is_state)
        return [*(v for parents, _ in tabled for v in parents), *states]

    def _simulated(self) -> Solved:
        from diffbayes.decisions.simulation import simulated  # which loads scipy.stats

        return simulated(self._question, self._outline, [v for v in self._seen if v in self._needed])

    def _situation(self, program: Program, factors: Factors, means: Means) -> Situation:
        """A variable's first factor is its table. Each other factor is a finding."""
        outline = self._outline
        diagram = self._question.diagram
        sizes = {_name(v): size for v, size in factors.sizes.items()}
        parents: dict[Label, tuple[Label, ...]] = {}
        tables: dict[Label, list[Factor]] = {}
        findings: list[Factor] = []
        for scope, table in factors:
            members = tuple(map(_name, scope))
            if members and members[0] not in parents:
                parents[members[0]] = members[1:]
                tables[members[0]] = [] if members[0] in outline.known else [(members, table)]
            else:
                findings.append((members, table))
        observed = {
            v: at for v, at in outline.observed.items() if v in sizes and v not in diagram._at_random._numeric
        }
        for v, weights in program.weights.items():
            if _name(v) not in observed:
                findings.append(((_name(v),), np.pad(weights, (0, sizes[_name(v)] - len(weights)))))
        later = _from_decisions(outline.known, parents)
        for members, table in findings:  # a Gaussian part's has all of its states, though these cannot matter
            index = tuple(0 if v in later else slice(None) for v in members)
            child = object()
            parents[child] = tuple(v for v in members if v not in later)
            tables[child] = [(parents[child], table[*index, ...])]
            observed[child] = 0
        utilities = dict(outline.utilities)
        for u in self._formulas:
            scope, table = means[u] if u in means else ((), np.array(program.constants[Input(u)]))
            utilities[u] = tuple(map(_name, scope)), table * diagram.weights[u]
        known = {
            d: tuple(_name(self._seen[v]) for v in own if v in self._seen) for d, own in outline.known.items()
        }
        return replace(
            outline,
            sizes=sizes,
            parents=parents,
            factors=tables,
            utilities=utilities,
            observed=observed,
            known=known,
        )


def _name(v: Input) -> Label:
    return v.variable if v.is_state else Number(v.variable)


def _from_decisions(decisions: Iterable[Label], parents: Mapping[Label, tuple[Label, ...]]) -> set[Label]:
    later = set(decisions)
    for v, own in parents.items():  # each comes after its parents
        if not later.isdisjoint(own):
            later.add(v)
    return later


def _needed(outline: Situation) -> list[tuple[Label, ...]]:
    """Of what each decision sees, what can matter to it. A number that matters to none needs no grid."""
    known = dict(outline.known)
    for d in reversed(outline.known):
        relevance = Relevance(replace(outline, known=known, remembers=False))
        known[d] = relevance.stage(d, outline.utilities).parents
    return list(known.values())


def _turns(version: Version) -> Iterator[tuple[Label, np.ndarray]]:
    """For each decision that needs one number: the values of it at which the choice changes."""
    outlooks = version.outlooks
    for d, rule in version.strategy.rules.items():
        if len(numbers := [v for v in rule.parents if isinstance(v, Number)]) == 1:
            grid = version.grids[numbers[0]]
            yield numbers[0].variable, thresholds(grid, outlooks.of(d).found, rule.parents.index(numbers[0]))
