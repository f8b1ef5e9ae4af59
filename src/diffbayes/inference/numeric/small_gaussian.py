"""A small network of Gaussian numbers alone. Its joint distribution is kept, and a query is one QR."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal
from diffbayes.inference.numeric.normal import DEPENDENT, LOG_ROOT_TWO_PI, System
from diffbayes.inference.numeric.shapes import Mixture
from diffbayes.labels import Label

_ONE = np.ones(1)


class SmallGaussian:
    def __init__(self, outputs: Sequence[Input], system: System) -> None:
        means, root = system.unrolled()
        self.positions = {each.variable: at for at, each in enumerate(outputs)}
        self.means = means[:, 0].copy()
        self.root = root[:, :, 0].copy()
        self.least = DEPENDENT * np.linalg.norm(self.root, axis=1)

    def answer(self, numbers: Mapping[Label, float]) -> Answer | None:
        """None if some findings fix another."""
        if not numbers:
            return Answer(Estimate(0.0, 0.0), {}, _Marginals(self, self.means, self.root[:, :0]), True)
        seen = np.array([self.positions[v] for v in numbers])
        packed, reflectors, _, _ = lapack.dgeqrf(self.root.take(seen, 0).T, overwrite_a=True)
        spreads = np.abs(packed.diagonal())
        if np.count_nonzero(spreads <= self.least.take(seen)):
            return None
        surprises = np.fromiter(numbers.values(), float, len(seen)) - self.means.take(seen)
        scores, _ = lapack.dtrtrs(packed, surprises, trans=1)
        basis, _, _ = lapack.dorgqr(packed, reflectors, overwrite_a=True)
        log_density = (
            -0.5 * scores.dot(scores) - sum(map(math.log, spreads.tolist())) - len(seen) * LOG_ROOT_TWO_PI
        )
        marginals = _Marginals(self, self.means + self.root.dot(basis.dot(scores)), basis)
        return Answer(Estimate(log_density, 0.0), {}, marginals, True)


class _Marginals(Mapping[Label, Marginal]):
    def __init__(self, prior: SmallGaussian, means: np.ndarray, basis: np.ndarray) -> None:
        self._prior = prior
        self._means = means
        self._basis = basis

    @cached_property
    def _stds(self) -> np.ndarray:
        root = self._prior.root
        stds = np.linalg.norm(root - root @ self._basis @ self._basis.T, axis=1)
        return np.where(stds > self._prior.least, stds, 0)

    def __getitem__(self, variable: Label) -> Marginal:
        at = self._prior.positions[variable]
        return Marginal([Mixture(_ONE, self._means[at : at + 1], self._stds[at : at + 1])])

    def __contains__(self, variable: object) -> bool:
        return variable in self._prior.positions

    def __iter__(self) -> Iterator[Label]:
        return iter(self._prior.positions)

    def __len__(self) -> int:
        return len(self._means)
