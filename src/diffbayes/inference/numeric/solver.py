"""Which method answers a question on a network with formulas or regressions."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.errors import NetworkError, TooLargeError
from diffbayes.formulas.expression import Input
from diffbayes.formulas.linear import linear
from diffbayes.graph.walks import reachable
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal, exact
from diffbayes.inference.numeric.checking import is_contradicted
from diffbayes.inference.numeric.gaussian import LARGE, Gaussian
from diffbayes.inference.numeric.pinning import pinned
from diffbayes.inference.numeric.reduction import Reduced, reduced
from diffbayes.inference.numeric.refinement import Refinement
from diffbayes.inference.numeric.small_gaussian import SmallGaussian
from diffbayes.network import BayesNet, Label
from diffbayes.network.numeric.program import Known, Program, program_of
from diffbayes.runtime.cancelling import limited

if TYPE_CHECKING:
    from diffbayes.inference.numeric.learned.members import Members


class Solver:
    """In closed form where there is one; else on grids; and by sampling where those are too wide."""

    def __init__(self, net: BayesNet, limits: Limits, seed: int) -> None:
        self.net = net
        self.limits = limits
        self.seed = seed

    def __reduce__(self) -> tuple[type, tuple[BayesNet, Limits, int]]:
        return Solver, (self.net, self.limits, self.seed)

    @cached_property
    def small(self) -> SmallGaussian | None:
        net = self.net
        if len(net._numeric) < len(net.variables) or len(net.variables) > LARGE:
            return None
        gaussian = Gaussian.of(program_of(net, Known(), net.variables), self.limits)
        whole = gaussian and gaussian.whole_system()
        return SmallGaussian(*whole) if whole and len(whole[0]) == len(net.variables) else None

    @cached_property
    def members(self) -> "Members | None":
        """Of a network of regressions and tables."""
        if self.net._by_expression:
            return None
        from diffbayes.inference.numeric.learned.members import Members

        return Members.of(self.net)

    def answer(self, known: Known, targets: Sequence[Label]) -> Answer | None:
        """None if the evidence is impossible. It has the targets' states, their numbers, or both."""
        if self.members and not self._may_have_closed_form(known, targets):
            return self._integrated(known, targets)
        program = program_of(self.net, known, targets)
        with np.errstate(all="ignore"), limited(self.limits.seconds):
            gaussian = Gaussian.of(program, self.limits)
            if self.members and not gaussian:
                return self._integrated(known, targets)
            rest = Reduced(program) if gaussian else self._cheapest(program, targets)
            constants = rest.program.constants
            unknown = [
                v
                for v in targets
                if Input(v) not in constants and (Input(v, True) not in constants or v in self.net.intervals)
            ]
            unknown += rest.sources
            answer = gaussian.answer(unknown) if gaussian else self._estimated(pinned(rest.program), unknown)
        if answer is None:
            return None
        answer = rest.completed(answer)
        numbers = {v: Marginal.known(constants[Input(v)]) for v in targets if Input(v) in constants}
        states = {
            v: exact(np.eye(1, len(self.net.states[v]), int(constants[Input(v, True)])))
            for v in targets
            if Input(v, True) in constants
        }
        return answer._replace(
            log_evidence=answer.log_evidence if known.variables else Estimate(0.0, 0.0),
            states={**answer.states, **states},
            numbers={**answer.numbers, **numbers},
        )

    def _cheapest(self, program: Program, targets: Sequence[Label]) -> Reduced:
        """Split; and without its linear Gaussian part, unless the grids are narrower with that."""
        if (smaller := reduced(program, set(targets), self.limits)) is None:
            return Reduced(program.split())
        smaller = smaller._replace(program=smaller.program.split())
        if len(smaller.program.steps) < len(program.steps) / 4:
            return smaller
        program = program.split()
        plain, other = (Refinement(each, targets, self.limits) for each in (program, smaller.program))
        return Reduced(program) if plain.effort() < other.effort() and plain.first_count() else smaller

    def _may_have_closed_form(self, known: Known, targets: Sequence[Label]) -> bool:
        """A quick look, which spares most learned networks the making of a program."""
        net = self.net
        needed = {*targets, *known.variables}
        needed |= reachable(needed, net.parents)
        for v in needed.difference(known.intervened):
            if not (node := net._nodes[v]).is_tabled:
                is_fixed = all(each.is_state or each.variable in known.numbers for each in node.inputs)
                if not ((is_fixed and (v in known.numbers or v not in net._numeric)) or v in self._linear):
                    return False
        return True

    @cached_property
    def _linear(self) -> set[Label]:
        return {v for v in self.net._numeric if linear(self.net._nodes[v].expression or 0.0)}

    def _integrated(self, known: Known, targets: Sequence[Label]) -> Answer | None:
        from diffbayes.inference.numeric.learned.case import answer_of  # which loads scipy.stats

        assert self.members
        with np.errstate(all="ignore"):
            return answer_of(self.members, known, targets, self.seed)

    def on_grids(self, known: Known, variable: Label, value: float) -> Answer | None:
        """For one number, with its tail beyond `value` in focus. None if the grids would be too wide."""
        with np.errstate(all="ignore"), limited(self.limits.seconds):
            program = self._cheapest(program_of(self.net, known, [variable]), [variable]).program
            refinement = Refinement(pinned(program), [variable], self.limits, (variable, value))
            count = refinement.first_count()
            with suppress(NetworkError):
                return refinement.answer(count) if count else None
        return None

    def _estimated(self, program: Program, targets: Sequence[Label]) -> Answer | None:
        refinement = Refinement(program, targets, self.limits)
        if (count := refinement.first_count()) is None:
            return self._sampled(program, targets)
        try:
            answer = refinement.answer(count)
        except NetworkError:  # cells can pair values that never go together, so only draws prove it undefined
            return self._sampled(program, targets)
        if answer is not None and is_contradicted(program, answer):
            if not program.findings:  # with those, the draws may be the ones that missed something
                with suppress(TooLargeError):
                    return self._sampled(program, targets)
            return answer._replace(is_reliable=False)
        if answer is not None and _worst(answer) > 1 and refinement.is_cramped:
            with suppress(TooLargeError):
                return min(answer, self._sampled(program, targets), key=_worst)
        return answer

    def _sampled(self, program: Program, targets: Sequence[Label]) -> Answer:
        from diffbayes.inference.numeric.importance import Sampler  # which loads scipy.stats

        return Sampler(program, self.seed).answer(set(targets))


def _worst(answer: Answer) -> float:
    return max(answer.misses().values(), default=0) if answer.is_reliable else math.inf
