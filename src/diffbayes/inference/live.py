"""A case that is kept between queries, while its evidence changes."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from diffbayes.contraction.incremental import Incremental
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence, Interventions, Likelihoods, entries_of
from diffbayes.inference.results import Posterior
from diffbayes.network import Label


class LiveCase:
    """One case whose evidence changes a little at a time, from `engine.case`.

    Use it from one thread at once.
    """

    def __init__(
        self, compiled: CompiledNetwork, afresh: Callable[[Evidence, list[Label] | None], Posterior]
    ) -> None:
        self._compiled, self._afresh = compiled, afresh
        self._findings: dict[Label, Label] = {}
        self._case = Evidence(compiled.net)
        self._sums: Incremental | None = None

    @property
    def evidence(self) -> dict[Label, Label]:
        """A copy of the findings, as they were given."""
        return dict(self._findings)

    def update(
        self,
        evidence: Mapping[Label, Label] | None = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> None:
        """Add or replace evidence; None as a value retracts it. After an error the case is as it was."""
        changes, case = self._merged({}, evidence, "evidence"), self._case
        if likelihoods is None and do is None and changes.keys().isdisjoint(case.intervened):
            self._case = case.revised(changes)
        else:
            weighed, done = (
                self._merged(case.likelihoods, likelihoods, "likelihoods"),
                self._merged(case.do, do, "do"),
            )
            self._case = Evidence(case.net, self._findings | changes, weighed, done)
        for v, value in changes.items():
            self._findings[v] = value
            if value is None and v not in self._case.observed:
                del self._findings[v]

    def _merged(self, held: Mapping[Label, Any], changes: Any, what: str) -> dict[Label, Any]:
        given = () if changes is None else entries_of(changes, what)
        return {**held, **{self._compiled.net.variable(name): value for name, value in given}}

    def query(self, targets: Iterable[Label] | Label | None = None) -> Posterior:
        """What `engine.query` gives for the present evidence. Fewer targets are less work."""
        net, case = self._compiled.net, self._case
        asked = None if targets is None else net._named(targets)
        whole = self._compiled
        if whole.is_grouped or whole.problem.tree is None or whole.circuit:
            return self._afresh(case, asked)
        compiled = whole.under(case, asked)
        if self._sums is None or self._sums.problem is not compiled.problem:
            self._sums = Incremental(compiled.problem)
        spans = net._spans if asked is None else {v: net._spans[v] for v in asked}
        numbers = np.array([net._variable_labels.positions[v] for v in spans], np.int64)
        if (result := self._sums.marginals(compiled.weights(case), numbers)) is None:
            return self._afresh(case, asked)
        if result.log_total == -math.inf:
            raise case.impossible()
        return Posterior(net, spans, result.states, result.log_total, dict(case.observed), case.numbers)

    def __repr__(self) -> str:
        return f"<LiveCase: evidence on {len(self._case.variables):,} variables>"
