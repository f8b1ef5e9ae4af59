"""What filtering keeps of each sequence of a network with formulas or regressions."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffbayes.inference.chains import Limits, Tape
from diffbayes.labels import Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.beliefs import Beliefs, State, for_json, from_json
from diffbayes.temporal.numeric.kalman import Gaussian
from diffbayes.temporal.numeric.particles import PARTICLES, Belief, Particles
from diffbayes.temporal.numeric.passes import Pass
from diffbayes.temporal.numeric.results import Answers
from diffbayes.temporal.numeric.rules import Cell, model_of
from diffbayes.temporal.numeric.summing import Joint


class NumericBeliefs(Beliefs[Answers]):
    """Each is the last rows of its sequence, and what is believed of the empty cells in those."""

    def __init__(self, net: Slices, complete: frozenset[Label], limits: Limits, seed: int = 0) -> None:
        if operator.index(seed) < 0:
            raise ValueError(f"the seed cannot be negative: {seed}")
        self.model = model_of(net)
        self.seed = seed
        super().__init__(net, complete, limits, self.model.lags)
        self._recent = np.zeros((0, self.model.lags, 4 * self.model.size))
        self._joints: dict[int, Belief] = {}

    def blank(self, count: int) -> np.ndarray:
        return np.full((count, 4 * self.model.size), np.nan)

    def _answer(self, tape: Tape, targets: Sequence[Label]) -> Answers:
        drawn = sum(len(own.values) for own in self._joints.values() if isinstance(own, Particles))
        advice = "Follow fewer sequences at a time."
        self.limits.check_memory("keeping the particles of all sequences", 8 * PARTICLES * drawn, advice)
        with np.errstate(all="ignore"):
            return self.pass_over(tape, targets).filter(self._joints)

    def pass_over(self, tape: Tape, targets: Sequence[Label], is_ahead: bool = False) -> Pass:
        return Pass(self.model, tape, targets, self.limits, self.seed, is_ahead)

    def _saved(self) -> list[dict[str, Any]]:
        """A value for each cell that is carried, or None; and the belief about those that have none."""
        channels, lags = np.reshape(self.model.carried, (-1, 2)).astype(np.intp).T
        past = self._recent[:, -lags, channels]
        saved = [{"past": own} for own in np.where(np.isnan(past), np.array(None), past).tolist()]
        for owner, own in self._joints.items():
            if isinstance(own, Gaussian):
                saved[owner] |= {"means": own.means.tolist(), "root": own.root.tolist()}
            elif isinstance(own, Joint):
                saved[owner] |= {"logs": for_json(own.logs)}
            else:
                draws = [own.values[cell].tolist() for cell in sorted(own.values)]
                saved[owner] |= {"draws": draws, "reliable": own.is_reliable}
        return saved

    def _load(self, states: Sequence[State]) -> bool:
        carried = self.model.carried
        channels, lags = np.reshape(carried, (-1, 2)).astype(np.intp).T
        past = np.array([state["past"] for state in states], float).reshape(len(states), len(carried))
        self._recent = np.zeros((len(states), *self._recent.shape[1:]))
        self._recent[:, -lags, channels] = past
        self._joints = {}
        for owner in np.flatnonzero(np.isnan(past).any(axis=1)).tolist():
            cells = tuple(cell for cell, x in zip(carried, past[owner], strict=True) if np.isnan(x))
            if (belief := self._belief(states[owner], cells)) is None:
                return False
            self._joints[owner] = belief
        return all(self._is_sound(cell, x[~np.isnan(x)]) for cell, x in zip(carried, past.T, strict=True))

    def _belief(self, state: State, cells: tuple[Cell, ...]) -> Belief | None:
        if "draws" in state:
            draws = dict(zip(cells, np.array(state["draws"], float).reshape(-1, PARTICLES), strict=True))
            is_sound = all(self._is_sound(cell, x) for cell, x in draws.items())
            return Particles(draws, bool(state["reliable"])) if is_sound else None
        if "logs" in state:
            logs = from_json(state["logs"]).reshape([self._sizes[channel] for channel, _ in cells])
            return Joint(cells, logs) if abs(np.logaddexp.reduce(logs.ravel())) < 1e-6 else None
        means = np.array(state["means"], float).reshape(len(cells))
        root = np.array(state["root"], float)
        is_sound = root.ndim == 2 and len(root) == len(cells) and math.isfinite(means.sum() + root.sum())
        return Gaussian(cells, means, root) if is_sound and min(cells)[0] >= self.model.size else None

    def _is_sound(self, cell: Cell, values: np.ndarray) -> bool:
        if cell.channel < self.model.size:
            return bool(np.isin(values, np.arange(self._sizes[cell.channel])).all())
        return bool(np.isfinite(values).all())
