"""What would have happened in one case, had something been set."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from diffbayes.causal.worlds.mechanisms import Mechanisms
from diffbayes.causal.worlds.replay import Replay
from diffbayes.causal.worlds.twin import Twin
from diffbayes.errors import TooLargeError, listed
from diffbayes.graph.walks import reachable
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings, Interventions, Likelihoods, Targets
from diffbayes.inference.numeric.answer import Answer, Estimate, Marginal, exact
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.inference.results import Posterior
from diffbayes.network import BayesNet, Label


class Counterfactual(NumericPosterior):
    """The posterior of the other world. Its `log_evidence` is that of the actual findings."""

    assumptions: tuple[str, ...]
    """Sentences on what the figures rest on, beyond the network's arcs and probabilities."""
    _world: Twin | Replay
    _changed: list[Label]

    def bounds(self, variable: Label) -> dict[Label, tuple[float, float]]:
        """For each state, limits to its probability that hold whatever noise lies behind the plain tables.

        They meet if no such table matters, and are 0 and 1 where no narrower ones are known.
        """
        v = self._target(variable)
        own = self.array(v)
        ends = np.array([own, own])
        if v in self._changed:
            ends[:] = [[0], [1]]
            with suppress(TooLargeError), np.errstate(all="ignore"):
                ends = self._world.bounds(v)
        pairs = zip(ends[0].clip(0, own).tolist(), ends[1].clip(own, 1).tolist(), strict=True)
        return dict(zip(self.net.states[v], pairs, strict=True))

    def interval(self, *_: Any, **__: Any) -> NoReturn:
        """Not offered. To see what the rows leave open, ask networks learned from resamples of them."""
        raise ValueError(
            "a counterfactual has no interval from the rows; `bounds` says what its tables leave open"
        )

    mean_interval = interval

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.assumptions])

    def _repr_html_(self) -> str:
        from html import escape

        return super()._repr_html_() + "".join(f"<p>{escape(text)}</p>" for text in self.assumptions)

    def _overview(self) -> tuple[str, dict[Label, list[tuple[Label, float]]], int]:
        title, shown, left_out = super()._overview()
        return title.replace("Posterior", "Counterfactual", 1), shown, left_out


def counterfactual(
    net: BayesNet | Engine,
    evidence: Findings,
    do: Interventions,
    targets: Targets = None,
    *,
    likelihoods: Likelihoods = None,
    seed: int = 0,
) -> Counterfactual:
    """What would have been in the case of which `evidence` was seen, had the variables in `do` been set.

    The findings and `likelihoods` are of the actual world, so they may contradict `do`. Every variable keeps
    its noise. A plain table does not say what its noise is: the result's `assumptions` name the rule that its
    figures follow, and its `bounds` hold under any rule. `seed` seeds the draws, where those are needed.

    >>> from diffbayes.examples import asia
    >>> other = counterfactual(asia(), {"smoke": "yes", "lung": "yes"}, do={"smoke": "no"})
    >>> round(other["lung"]["yes"], 4), [round(end, 4) for end in other.bounds("lung")["yes"]]
    (0.1, [0.0, 0.1])
    """
    model = net.net if isinstance(net, Engine) else net
    if not isinstance(model, BayesNet):
        raise TypeError(f"a counterfactual needs a BayesNet, not {type(model).__name__}")
    case = Evidence(model, evidence, likelihoods)
    setting = Evidence(model, do=do)
    if case.do or not setting.do:
        raise ValueError("a counterfactual needs `do` to set a variable, and its evidence to set none")
    asked = list(model.variables) if targets is None else model._named(targets)
    return _answered(case, setting, asked, seed)


def _answered(case: Evidence, setting: Evidence, asked: list[Label], seed: int) -> Counterfactual:
    net = case.net
    assert isinstance(net, BayesNet)
    reached = {*setting.do, *reachable(setting.do, net.dag.children)}
    engine = Engine(net, seed=seed)
    actual = engine.query(case, [v for v in asked if v not in reached])
    setting.warn_if_undecided(asked)
    mechanisms = Mechanisms.of(net, setting.do, asked)
    changed = [v for v in asked if v in mechanisms.changed]
    states, numbers = _estimates(actual, engine.query(setting, list(setting.do)))
    world: Twin | Replay | None = None
    has_numbers = any(v in case.numbers and net.intervals[v]._has_values for v in mechanisms.changed)
    if mechanisms.net._is_tabled and not has_numbers:
        with suppress(TooLargeError):
            twin = Twin(mechanisms, case, setting)
            states |= {v: exact(own[None]) for v, own in twin.probabilities(changed).items()}
            world = twin
    is_exact = actual.exact
    if world is None:
        if mechanisms.net is not net:
            engine = Engine(mechanisms.net, seed=seed)
        with np.errstate(all="ignore"):
            world = Replay(mechanisms, engine, case.on(engine.net), setting, seed)
        for v in changed:
            states[v] = world.probabilities(v)
            if marginal := world.marginal(v):
                numbers[v] = marginal
        is_exact &= all(map(world.is_exact, changed))
    low, high = actual.log_evidence_bounds
    log_evidence = Estimate(actual.log_evidence, (high - low) / 2)
    answer = Answer(log_evidence, states, numbers, is_exact, actual.reliable, is_rough=actual.settled)
    found = Counterfactual(_given(case, setting, reached), net._spans_of(asked), answer)
    found._is_numeric = actual._is_numeric or isinstance(world, Replay)
    found.assumptions = _assumptions(net, mechanisms, case)
    found._world = world
    found._changed = changed
    return found


def _estimates(*posteriors: Posterior) -> tuple[dict[Label, Estimate], dict[Label, Marginal]]:
    states: dict[Label, Estimate] = {}
    numbers: dict[Label, Marginal] = {}
    for own in posteriors:
        if isinstance(own, NumericPosterior):
            states |= {v: own._answer.states[v] for v in own if v in own._answer.states}
            numbers |= {v: own._answer.numbers[v] for v in own if v in own._answer.numbers}
        else:
            states |= {v: exact(own.array(v)[None]) for v in own}
    return states, numbers


def _given(case: Evidence, setting: Evidence, reached: set[Label]) -> Evidence:
    """What holds in the other world: the intervention, and the findings that it does not reach."""
    given = Evidence(case.net, setting)
    for name in ("observed", "numbers", "ranges"):
        getattr(given, name).update({v: own for v, own in getattr(case, name).items() if v not in reached})
    return given


def _assumptions(net: BayesNet, mechanisms: Mechanisms, case: Evidence) -> tuple[str, ...]:
    """Noise matters only where the evidence tells of it."""
    told = {*case.variables, *reachable(case.variables, net.parents)}
    free = [v for v in mechanisms.free if v in told]
    learned = [v for v in mechanisms.changed if v in told and v in net.regressions]
    ranked = [v for v in free if mechanisms.orders[v] or len(net.states[v]) == 2]
    sentences: list[tuple[Sequence[Label], str]] = [
        (
            ranked,
            "The figures assume that the case keeps its rank in {} (monotonicity). Plain tables do not fix "
            "that; the bounds hold without it.",
        ),
        (
            [v for v in free if v not in ranked],
            "The figures assume that the case leaves its state of {} only for one whose odds rise more (the "
            "Gumbel-max rule). Plain tables do not fix that; the bounds hold without it.",
        ),
        (learned, "The case is taken to keep its noise in the regression of {}, which no data can confirm."),
    ]
    return tuple(text.format(listed(names)) for names, text in sentences if names)
