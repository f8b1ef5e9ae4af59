"""What an engine asks of a network with formulas or regressions."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.running import Progress
from diffbayes.errors import ImpossibleEvidenceError, listed
from diffbayes.formulas.expression import Input
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.numeric.case import posterior_of
from diffbayes.inference.numeric.known import known_of
from diffbayes.inference.numeric.posterior import NumericBatch, NumericPosterior
from diffbayes.inference.numeric.solver import Solver
from diffbayes.inference.results import BatchPosterior
from diffbayes.network import BayesNet, Label

_MOST_JOINT_STATES = 1000


class Questions:
    def __init__(self, net: BayesNet, limits: Limits, seed: int, progress: Progress | None) -> None:
        self.solver = Solver(net, limits, seed)
        self._progress = progress

    def query(self, case: Evidence, asked: Sequence[Label] | None) -> NumericPosterior:
        if case.do:
            case.warn_if_undecided(asked)
        if (posterior := posterior_of(self.solver, case, asked)) is None:
            raise case.impossible()
        if not (posterior.exact or posterior.settled):
            names = listed(posterior.unsettled_variables() or list(posterior), 5)
            warnings.warn(
                f"the answer for {names} did not settle; `error` and `summary` say how far off it may be",
                RuntimeWarning,
                stacklevel=3,
            )
        return posterior

    def joint(self, case: Evidence, asked: Sequence[Label]) -> tuple[np.ndarray, float] | None:
        """With log P(evidence). None unless the network is learned, and points can fill the joint states."""
        shape = [len(self.solver.net.states[v]) for v in asked]
        if not (self.solver.members and asked) or math.prod(shape) > _MOST_JOINT_STATES:
            return None
        from diffbayes.inference.numeric.learned.points import points_of

        log_evidence = self.query(case, asked).log_evidence
        weights, values, _ = points_of(self.solver.members, case, asked)
        cells = np.ravel_multi_index([values[Input(v, True)] for v in asked], shape)
        return np.bincount(cells, weights, math.prod(shape)).reshape(shape), log_evidence

    def rows(self, cases: BatchEvidence, targets: Sequence[Label]) -> BatchPosterior:
        batch: BatchPosterior
        if members := self.solver.members:
            from diffbayes.inference.numeric.learned.batches import LearnedBatch  # which loads scipy.stats

            if cases.shared.do:
                cases.shared.warn_if_undecided([*targets, *cases.variables])
            batch = LearnedBatch(members, cases, targets, self.solver.seed, self._progress)
        else:
            batch = self._one_by_one(cases, targets)
        if unsettled := np.count_nonzero(~batch.settled):
            message = f"{unsettled:,} of {len(batch):,} rows did not settle; `settled` marks the others"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return batch

    def _one_by_one(self, cases: BatchEvidence, targets: Sequence[Label]) -> NumericBatch:
        """Rows that are alike are answered once."""
        count = len(cases.indices)
        by_row = [weights for _, weights in cases.weights if weights.ndim > 1]
        keys = np.column_stack([np.zeros(count), cases.indices, *cases.numbers.values(), *by_row])
        keys = np.ascontiguousarray(keys).view(f"V{keys.itemsize * keys.shape[1]}").ravel()
        _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
        posteriors: list[NumericPosterior | None] = [None] * len(firsts)
        for at, row in enumerate(firsts.tolist()):
            with suppress(ImpossibleEvidenceError):  # its findings clash with an intervention
                posteriors[at] = posterior_of(self.solver, cases.case(row), targets)
            if self._progress:
                self._progress(at + 1, len(firsts))
        return NumericBatch(self.solver.net, targets, posteriors, rows, cases.index)

    def sample(
        self, case: Evidence, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[Label, np.ndarray]]:
        """(count, variables) positions of states, and the numbers that were drawn."""
        from diffbayes.inference.numeric.sampling import draws  # which loads scipy.stats

        net = self.solver.net
        if self.solver.members:
            return self._learned_sample(case, count, rng)
        if (values := draws(self.solver, known_of(case), count, rng)) is None:
            raise case.impossible()
        numbers = {v: values[Input(v)] for v in net.intervals if Input(v) in values}
        positions = np.zeros((count, len(net.variables)), np.int32)
        for at, v in enumerate(net.variables):
            is_number = v in net._numeric
            positions[:, at] = net.intervals[v].positions(numbers[v]) if is_number else values[Input(v, True)]
        return positions, numbers

    def _learned_sample(
        self, case: Evidence, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[Label, np.ndarray]]:
        from diffbayes.inference.numeric.learned.cases import Cases
        from diffbayes.inference.numeric.learned.draws import sample_of

        members = self.solver.members
        assert members
        if (drawn := sample_of(Cases.of_known(members, known_of(case)), count, rng)) is None:
            raise case.impossible()
        pairs = zip(members.each, drawn.numbers, strict=True)
        return drawn.states.T, {own.name: own.intervals.rounded(x) for own, x in pairs if own.intervals}
