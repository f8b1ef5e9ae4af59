"""One open model: its versions, their engines, and what its page shows. It outlasts the page."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from diffbayes.explorer.cases import Case
from diffbayes.explorer.outline import DEFAULT_STEPS, Message, Model, asked_network, outline
from diffbayes.explorer.saving import ConflictError, ModelFile
from diffbayes.inference import Engine
from diffbayes.inference.expectation import checked_limits
from diffbayes.network import BayesNet, InfluenceDiagram, Network, NetworkBuilder
from diffbayes.runtime.memory import machine_memory
from diffbayes.temporal import DynamicNet

TIME_LIMIT = 30.0
"""Seconds for one request."""
_MEMORY_SHARE = 16  # several requests run at once
_MAX_UNDO = 100
_KEPT_ENGINES = 4


@dataclass
class View(Message):
    """What the page shows."""

    case: Case = field(default_factory=Case)
    page: dict[str, Any] = field(default_factory=dict)
    """What only the page reads, such as the pinned scenario and the cells of a table that is half typed."""


class Version:
    """The model after some edit. A request holds on to one, so that an edit meanwhile does not disturb it."""

    def __init__(self, model: Model, limits: dict[str, Any], label: str = "") -> None:
        self.model = model
        self.limits = limits
        self.label = label
        """What the edit did."""
        self.engines: dict[int, Engine] = {}
        self.is_instant = False
        """Whether no query on it can take more than a millisecond or so."""

    def prepare(self) -> None:
        """Plan, and load the kernels, so that no request waits for that."""
        engine = self.engine().compile()
        is_plain = isinstance(self.model, Network) and not engine.net.intervals and not engine._numeric
        self.is_instant = is_plain and engine._compiled.circuit is not None

    def engine(self, steps: int = DEFAULT_STEPS) -> Engine:
        steps = steps if isinstance(self.model, DynamicNet) else DEFAULT_STEPS
        if (engine := self.engines.get(steps)) is None:
            engine = Engine(asked_network(self.model, steps), **self.limits)
            self.engines = dict([*self.engines.items(), (steps, engine)][-_KEPT_ENGINES:])
        return engine


class Session:
    def __init__(
        self,
        model: Model,
        case: Case | None = None,
        *,
        file: ModelFile | None = None,
        memory_limit: float | None = None,
        time_limit: float = TIME_LIMIT,
        threads: int | None = None,
    ) -> None:
        outline(model)  # raises now for a model that cannot be shown
        memory_limit = machine_memory() / _MEMORY_SHARE if memory_limit is None else memory_limit
        checked_limits(memory_limit, time_limit, threads)
        self.limits = {"memory_limit": memory_limit, "time_limit": time_limit, "threads": threads}
        self.time_limit = time_limit
        self.file = file
        self.view = View(case or Case())
        self.saved = Version(model, self.limits)
        self.done = [self.saved]
        self.undone: list[Version] = []
        self.current = (0, self.saved)
        """A revision, which each change raises, and its version."""
        self.lock = threading.RLock()

    @property
    def model(self) -> Model:
        return self.current[1].model

    @property
    def is_editable(self) -> bool:
        return isinstance(self.model, BayesNet | InfluenceDiagram)

    @property
    def is_saved(self) -> bool:
        return self.current[1] is self.saved

    def version(self, revision: int | None) -> Version:
        """The present one, if that is the one which the asker has seen."""
        present, version = self.current
        if revision not in (None, present):
            raise ConflictError("the model was changed in another window")
        return version

    def edit(self, revision: int, label: str, change: Callable[[NetworkBuilder, Version], None]) -> None:
        with self.lock:
            old = self.version(revision)
            if not isinstance(old.model, BayesNet | InfluenceDiagram):
                raise ValueError("only a Bayesian network or an influence diagram can be edited")
            builder = old.model.edit()
            change(builder, old)
            model = builder.build()
            outline(model)
            self.done = [*self.done[-_MAX_UNDO:], Version(model, self.limits, label)]
            self.undone = []
            self._advance()

    def undo(self, revision: int) -> None:
        with self.lock:
            self.version(revision)
            if len(self.done) > 1:
                self.undone.append(self.done.pop())
                self._advance()

    def redo(self, revision: int) -> None:
        with self.lock:
            self.version(revision)
            if self.undone:
                self.done.append(self.undone.pop())
                self._advance()

    def save(self, revision: int, name: str, accepted: list[str]) -> list[str]:
        """As `ModelFile.save`."""
        if self.file is None:
            raise PermissionError("this model has no folder to be saved in")
        with self.lock:
            version = self.version(revision)
            if not (losses := self.file.save(version.model, name, accepted)):
                self.saved = version
            return losses

    def _advance(self) -> None:
        revision, old = self.current
        old.engines = {}  # they hold working memory
        self.current = (revision + 1, self.done[-1])
