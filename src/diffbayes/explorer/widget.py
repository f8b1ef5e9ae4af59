"""The explorer in a notebook. Its page sends the server's requests as messages."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import anywidget

from diffbayes.explorer.cases import Case
from diffbayes.explorer.outline import Model, asked_network, network_of
from diffbayes.explorer.page import bundle
from diffbayes.explorer.routes import EXPLORING, refusal
from diffbayes.explorer.session import Session
from diffbayes.inference import Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.cancelling import CancelledError, Watch
from diffbayes.temporal import DynamicNet

_THREADS = 8


class Explorer(anywidget.AnyWidget):
    """What `explore` gives."""

    _esm = bundle()

    def __init__(
        self, model: Model | None, evidence: Findings, likelihoods: Likelihoods, do: Interventions
    ) -> None:
        model = BayesNet({}, {}) if model is None else model
        session = Session(model, Case.of(Evidence(asked_network(model), evidence, likelihoods, do)))
        super().__init__()
        self._session = session
        self._running: dict[str, Watch] = {}
        self._pool = ThreadPoolExecutor(_THREADS)
        self.on_msg(self._receive)

    @property
    def model(self) -> Model:
        """The model with the edits so far."""
        return self._session.model

    @property
    def evidence(self) -> dict[Label, Any]:
        """The findings that the page shows."""
        return self._spelled(self._session.view.case.findings())

    @property
    def likelihoods(self) -> dict[Label, Any]:
        """The likelihoods that the page shows."""
        return self._spelled(self._session.view.case.likelihoods)

    @property
    def do(self) -> dict[Label, Any]:
        """The interventions that the page shows."""
        return self._spelled(self._session.view.case.do)

    def _spelled(self, given: dict[str, Any]) -> dict[Label, Any]:
        """With the model's own labels, where the page has their text."""
        if isinstance(self.model, DynamicNet):
            return dict(given)
        net = network_of(self.model)
        found = {}
        for name, value in given.items():
            states = {str(state): state for state in net.states[net.variable(name)]}
            if isinstance(value, dict):
                value = {states[state]: weight for state, weight in value.items()}
            found[net.variable(name)] = states.get(value, value) if isinstance(value, str) else value
        return found

    def _receive(self, _: object, message: dict[str, str], __: object) -> None:
        if "route" not in message:
            if watch := self._running.get(message["id"]):
                watch.cancel()
            return
        self._running[message["id"]] = Watch(self._session.time_limit)
        if EXPLORING[message["route"]].changes:  # at once, so that the next cell sees it
            self._answer(message)
        else:
            self._pool.submit(self._answer, message)

    def _answer(self, message: dict[str, str]) -> None:
        work = partial(EXPLORING[message["route"]], self._session, message["body"])
        try:
            reply = self._running[message["id"]].run(work)
        except CancelledError:
            return
        except Exception as error:  # the page must not wait for ever
            reply = refusal(500, "failed", f"{type(error).__name__}: {error}")
        finally:
            del self._running[message["id"]]
        self.send({"id": message["id"], "status": reply.status, "body": reply.body.decode()})

    def __repr__(self) -> str:
        return f"<Explorer of {self.model!r}>"
