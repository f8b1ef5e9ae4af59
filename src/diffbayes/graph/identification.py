"""How the effect of one variable on another can be had from rows, according to a graph or to tiers.

A search leaves out weak arcs, so the lack of an arc is never the reason to leave a variable unadjusted.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

from diffbayes.errors import UnidentifiedError, listed
from diffbayes.graph.dag import DAG
from diffbayes.graph.equivalence import Arc, completed
from diffbayes.graph.walks import bayes_ball, reachable
from diffbayes.labels import Label

Links = Mapping[Label, Sequence[Label]]

_MOST_PLANS = 16
_MOST_ORIENTATIONS = 256
_MOST_MEDIATOR_SETS = 1000


class Plan(NamedTuple):
    """By the back door, or by the front door if there are `mediators`."""

    adjusted: tuple[Label, ...] = ()
    mediators: tuple[Label, ...] = ()
    assuming: tuple[Arc, ...] = ()  # the directions that were taken for undecided arcs
    is_reversed: bool = False  # the outcome comes first, so that the cause cannot change it


def plans_of_tiers(
    ranks: Mapping[Label, float], cause: Label, outcome: Label, hidden: Collection[Label]
) -> list[Plan]:
    """`ranks` has the tier of each variable that is in one. The cause's own tier may go either way."""
    rank = ranks.get(cause, ranks.get(outcome, float("inf")))
    if ranks.get(outcome, rank) < rank:
        raise ValueError(f"the outcome {outcome!r} is in an earlier tier than the cause {cause!r}")
    others = [v for v in ranks if v not in (cause, outcome)]
    before = tuple(v for v in others if ranks[v] < rank)
    beside = tuple(v for v in others if ranks[v] == rank)
    if cause not in ranks and outcome in ranks and others:
        raise ValueError(f"the cause {cause!r} is in no tier, so it is not known what comes before it")
    if unseen := [v for v in (*before, *beside) if v in hidden]:
        raise UnidentifiedError(
            f"{listed(unseen)} is hidden, and by the tiers it may act on both {cause!r} and {outcome!r}. "
            "A `graph` that says which arcs it has may leave a way",
            unseen,
        )
    if 2 ** len(beside) > _MOST_PLANS:
        raise ValueError(
            f"{listed(beside)} share the tier of {cause!r}, so it is not known which of them come before it. "
            "Give the cause a tier of its own"
        )
    return [
        Plan((*before, *first), assuming=tuple((v, cause) if v in first else (cause, v) for v in beside))
        for count in range(len(beside), -1, -1)
        for first in combinations(beside, count)
    ]


def plans_of_graph(
    dag: DAG, cause: Label, outcome: Label, hidden: Collection[Label], ranks: Mapping[Label, float]
) -> list[Plan]:
    """One for each different answer that the undecided arcs leave. `ranks` are the tiers that were known."""
    adjacent = {v: {*dag.parents[v], *dag.children[v]} for v in dag}
    decided = [arc for arc in dag.arcs if arc not in dag.undecided]
    undecided = [arc for arc in dag.arcs if arc in dag.undecided]
    earlier = {v for v, rank in ranks.items() if rank < ranks.get(cause, rank)}
    later = {v for v, rank in ranks.items() if rank > ranks.get(cause, rank)}
    if outcome in earlier:
        raise ValueError(f"the outcome {outcome!r} is in an earlier tier than the cause {cause!r}")
    plans: dict[Plan, list[Arc]] = {}
    orientations = chain(
        _orientations(adjacent, decided, undecided, {cause, outcome}),
        [_inward(dag, decided, undecided, cause, outcome)],
    )
    for count, (arcs, open_arcs) in enumerate(orientations):
        parents = _links(dag, arcs)[0]
        onward = _links(dag, [*arcs, *open_arcs, *(arc[::-1] for arc in open_arcs)])[1]
        before = reachable([cause], parents)
        if outcome in before:
            plan = Plan(is_reversed=True)
        else:
            after = reachable([cause, outcome], onward, before | earlier) | later | {cause, outcome}
            usable = [v for v in dag if v not in after and v not in hidden]
            plan = Plan(tuple(usable))
            if hidden:
                whole = next(_orientations(adjacent, arcs, open_arcs, adjacent), ([*arcs, *open_arcs],))[0]
                plan = _despite_hidden(_links(dag, whole)[0], cause, outcome, usable, hidden)
        taken = [arc for arc in arcs if {arc, arc[::-1]} & dag.undecided and {cause, outcome} & {*arc}]
        plans[plan] = [arc for arc in plans.get(plan, taken) if arc in taken]
        if len(plans) > _MOST_PLANS or count > _MOST_ORIENTATIONS:
            raise ValueError(
                f"the undecided arcs at {cause!r} and {outcome!r} leave too many answers. Say what comes "
                "first: give `tiers`, or learn the network with them"
            )
    if all(plan.is_reversed for plan in plans):
        raise ValueError(f"by the graph, {outcome!r} is a cause of {cause!r}, so it cannot be its outcome")
    found = [plan._replace(assuming=tuple(arcs) if len(plans) > 1 else ()) for plan, arcs in plans.items()]
    return sorted(found, key=lambda plan: (plan.is_reversed, -len(plan.adjusted), repr(plan)))


def _links(variables: Iterable[Label], arcs: Iterable[Arc]) -> tuple[Links, Links]:
    """The parents and the children."""
    parents: dict[Label, list[Label]] = {v: [] for v in variables}
    children: dict[Label, list[Label]] = {v: [] for v in parents}
    for parent, child in arcs:
        parents[child].append(parent)
        children[parent].append(child)
    return parents, children


def _orientations(
    adjacent: Mapping[Label, set[Label]], arcs: list[Arc], undecided: list[Arc], at: Collection[Label]
) -> Iterator[tuple[list[Arc], list[Arc]]]:
    """Each way to direct the undecided arcs `at` some variables: all directed arcs, and those left open."""
    pending = [(arcs, undecided)]
    while pending:
        arcs, undecided = pending.pop()
        if (chosen := next((arc for arc in undecided if arc[0] in at or arc[1] in at), None)) is None:
            yield arcs, undecided
            continue
        parents = _links(adjacent, arcs)[0]
        for parent, child in (chosen[::-1], chosen):
            if child not in reachable([parent], parents):
                implied = completed(adjacent, [*arcs, (parent, child)]).arcs
                directed = [arc for edge in undecided for arc in (edge, edge[::-1]) if arc in implied]
                left = [edge for edge in undecided if implied.isdisjoint((edge, edge[::-1]))]
                pending.append(([*arcs, *directed], left))


def _inward(
    dag: DAG, decided: list[Arc], undecided: list[Arc], cause: Label, outcome: Label
) -> tuple[list[Arc], list[Arc]]:
    """As one of the `_orientations`, with every neighbour first that can be.

    No equivalent graph may have that, but only for the lack of an arc that may just be weak.
    """
    arcs = list(decided)
    for head in (outcome, cause):
        for edge in (edge for edge in undecided if head in edge):
            tail = edge[0] if edge[1] == head else edge[1]
            is_later = tail in reachable([head], _links(dag, arcs)[1])
            arcs.append((head, tail) if is_later else (tail, head))
        undecided = [edge for edge in undecided if head not in edge]
    return arcs, undecided


def _despite_hidden(
    parents: Links, cause: Label, outcome: Label, usable: list[Label], hidden: Collection[Label]
) -> Plan:
    """The back-door criterion, and else the front-door one (Pearl, 1995), with covariates."""
    arcs = [(parent, v) for v, own in parents.items() for parent in own]

    def behind(sources: Collection[Label], given: Iterable[Label]) -> set[Label]:
        """What the `sources` are tied to, other than through their own arcs."""
        cut = _links(parents, (arc for arc in arcs if arc[0] not in sources or arc[1] in sources))
        return bayes_ball(*cut, sources, set(given)).visited

    # If any set blocks the back doors, the measured ancestors do (van der Zander and others, 2014).
    ancestors = reachable([cause, outcome], parents)
    given = [v for v in usable if v in ancestors]
    if outcome not in (tied := behind([cause], given)):
        for v in (v for v in usable if v not in ancestors):
            if outcome not in behind([cause], [*given, v]):
                given.append(v)
        return Plan(tuple(v for v in usable if v in given))

    children = _links(parents, arcs)[1]
    on_the_way = reachable([cause], children) & reachable([outcome], parents)
    measured = [v for v in parents if v in on_the_way and v not in hidden]
    subsets = (own for size in range(1, len(measured) + 1) for own in combinations(measured, size))
    for mediators in (tuple(measured), *islice(subsets, _MOST_MEDIATOR_SETS)) if measured else ():
        if outcome not in reachable([cause], children, mediators):
            for covariates in (given, []):
                if behind([cause], covariates).isdisjoint(mediators) and outcome not in behind(
                    mediators, [cause, *covariates]
                ):
                    return Plan(tuple(covariates), mediators)

    both = (
        tied & bayes_ball(*_links(parents, (a for a in arcs if a[0] != cause)), [outcome], {*given}).visited
    )
    culprits = [v for v in parents if v in hidden and v in both & ancestors]
    if cause in parents[outcome] or not on_the_way:
        obstacle = "no variable lies between them" if not on_the_way else f"{cause!r} also acts directly"
    elif outcome in reachable([cause], children, measured):
        obstacle = "part of the effect passes through hidden variables alone"
    else:
        obstacle = (
            f"what lies between them, {listed(measured)}, is itself tied to one of them by a hidden path"
        )
    raise UnidentifiedError(
        f"there is no back-door or front-door formula for the effect of {cause!r} on {outcome!r}. "
        f"No measured variable blocks their tie through {listed(culprits)}; and the front door is shut, "
        f"since {obstacle}",
        culprits,
    )
