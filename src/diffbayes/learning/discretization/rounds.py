"""Local discretization: rounds of searching a structure and cutting each column against its neighbours.

Networks and classifiers bring their own search, cuts and score.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypedDict, TypeVar

import numpy as np

Model = TypeVar("Model")

MIN_GAIN = 1e-9
"""Above rounding, so that the order of the rows decides nothing."""


class Round(TypedDict):
    """What one round changed. The first round's edges are all new."""

    round: int
    edges_changed: int
    cuts_changed: int
    score: float
    seconds: float


class Step(NamedTuple, Generic[Model]):
    """Where one round ended."""

    edges: set[tuple[int, int]]
    cuts: Sequence[np.ndarray]
    score: float  # fair across different cuts
    model: Callable[[], Model]  # called only for the best round so far, before the next starts


class Outcome(NamedTuple, Generic[Model]):
    best: Model
    history: list[Round]
    stop_reason: str


@dataclass(frozen=True)
class Rounds:
    """When to stop. `convergence` is "cuts", "edges" or "score"."""

    iterative: bool
    max_iterations: int
    convergence: str
    tolerance: float

    def run(self, cuts: Sequence[np.ndarray], step: Callable[[], Step[Model]]) -> Outcome[Model]:
        """Take steps from these first `cuts`, and give the model of the best."""
        edges = set[tuple[int, int]]()
        reason = None
        history: list[Round] = []
        visited: list[object] = []
        while reason is None:
            started = time.perf_counter()
            new = step()
            if all(new.score > earlier["score"] + MIN_GAIN for earlier in history):
                best = new.model()
            history.append(
                Round(
                    round=len(history) + 1,
                    edges_changed=len(edges ^ new.edges),
                    cuts_changed=sum(self._differ(*pair) for pair in zip(cuts, new.cuts, strict=True)),
                    score=new.score,
                    seconds=time.perf_counter() - started,
                )
            )
            edges = new.edges
            cuts = new.cuts
            visited.append((edges, [own.tobytes() for own in cuts]))
            reason = self._stop_reason(history, visited[-1] in visited[:-1])
        return Outcome(best, history, reason)

    def _differ(self, old: np.ndarray, new: np.ndarray) -> bool:
        """Whether a cut was added, dropped, or moved by more than `tolerance` of the cuts' spread."""
        if old is new or len(old) != len(new) or not len(old):
            return len(old) != len(new)
        spread = max(old[-1], new[-1]) - min(old[0], new[0])
        return bool(np.abs(old - new).max() > self.tolerance * spread)

    def _stop_reason(self, history: list[Round], is_repeat: bool) -> str | None:
        if not self.iterative:
            return "two_phases"
        *earlier, last = history
        if self.convergence == "cuts" and not last["cuts_changed"]:
            return "same_cuts"
        if self.convergence == "edges" and earlier and not last["edges_changed"]:
            return "same_edges"
        if self.convergence == "score" and earlier and last["score"] <= earlier[-1]["score"] + self.tolerance:
            return "no_gain"
        if is_repeat:
            return "cycle"
        return "max_iterations" if len(history) == self.max_iterations else None
