"""A case that is kept between queries, while its evidence changes."""

from collections.abc import Callable, Mapping
from typing import Any

from diffbayes.inference.evidence import Evidence, Interventions, Likelihoods, Targets, entries_of
from diffbayes.inference.results import Posterior
from diffbayes.network import Label, Network


class LiveCase:
    """One case whose evidence changes a little at a time, from `engine.case`.

    Use it from one thread at once.
    """

    def __init__(self, net: Network, query: Callable[[Evidence, Targets], Posterior]) -> None:
        self._query = query
        self._findings: dict[Label, Label] = {}
        self._case = Evidence(net)

    @property
    def evidence(self) -> dict[Label, Label]:
        """A copy of the findings, as they were given."""
        return {v: value for v, value in self._findings.items() if v in self._case.observed}

    def update(
        self,
        evidence: Mapping[Label, Label] | None = None,
        likelihoods: Likelihoods = None,
        do: Interventions = None,
    ) -> None:
        """Add or replace evidence; None as a value retracts it. After an error the case is as it was."""
        findings = self._merged(self._findings, evidence, "evidence")
        weighed = self._merged(self._case.likelihoods, likelihoods, "likelihoods")
        self._case = Evidence(self._case.net, findings, weighed, self._merged(self._case.do, do, "do"))
        self._findings = findings

    def _merged(self, held: Mapping[Label, Any], changes: Any, what: str) -> dict[Label, Any]:
        merged = dict(held)
        for name, value in () if changes is None else entries_of(changes, what):
            v = self._case.net.variable(name)
            merged[v] = value
            if value is None and None not in self._case.net.states[v]:
                del merged[v]
        return merged

    def query(self, targets: Targets = None) -> Posterior:
        """What `engine.query` gives for the present evidence. Fewer targets are less work."""
        return self._query(self._case, targets)

    def __repr__(self) -> str:
        return f"<LiveCase: evidence on {len(self._case.variables):,} variables>"
