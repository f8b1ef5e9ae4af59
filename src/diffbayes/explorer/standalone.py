"""One HTML file that answers by itself: the page, the model's tables, and the plan to multiply them by."""

from dataclasses import asdict
from typing import Any

import numpy as np

from diffbayes.errors import TooLargeError, bytes_text
from diffbayes.explorer.answers import policy_of
from diffbayes.explorer.cases import Case
from diffbayes.explorer.outline import Model, asked_network, outline
from diffbayes.explorer.page import standing_page
from diffbayes.inference import Engine
from diffbayes.inference.portable import portable_plan
from diffbayes.network import BayesNet, InfluenceDiagram, Intervals, Network

MAX_MULTIPLY_ADDS = 50_000_000  # a browser then takes a second or two for a click
MAX_ENTRIES = 2_000_000

_DISCRETIZED = (
    "Numbers are cut into intervals in this file, so its answers are approximate, and those far in a tail "
    "may be well off."
)
_FIXED_POLICY = (
    "In this file, decisions follow the policy that is best without findings. Findings show what to expect "
    "under it, and do not change it."
)
_UNDECIDED = "The data could not tell the direction of some arcs, so an intervention's effect may be wrong."


def standalone_page(model: Model, case: Case, name: str) -> str:
    described = outline(model)
    notes = []
    diagram = None
    net = asked_network(model, case.steps)
    if isinstance(model, InfluenceDiagram):
        net, diagram = _under_best_policy(model.discretized())
        notes.append(_FIXED_POLICY)
    if isinstance(net, BayesNet) and net.undecided:
        notes.append(_UNDECIDED)
    tabled = net.discretized() if isinstance(net, BayesNet) else net
    if tabled is not net or (isinstance(model, InfluenceDiagram) and not model._is_tabled):
        notes.append(_DISCRETIZED)
    net = tabled
    engine = Engine(tabled)
    entries = sum(table.size for _, table in net.parameters)
    if engine.plan.multiply_adds > MAX_MULTIPLY_ADDS or entries > MAX_ENTRIES:
        raise TooLargeError(
            f"this model is too large for a file that answers by itself: it has {entries:,} table entries "
            f"(about {bytes_text(12 * entries)}), and a query has {engine.plan}; the limits are "
            f"{MAX_ENTRIES:,} entries and {MAX_MULTIPLY_ADDS:,} multiply-adds",
            "Explore it without -o.",
        )
    content = {
        "name": name,
        "model": asdict(described),
        "case": asdict(case),
        "notes": notes,
        "diagram": diagram,
        "variables": [[str(v), list(map(str, states))] for v, states in net.states.items()],
        "intervals": [[str(v), _spread(intervals)] for v, intervals in net.intervals.items()],
        "plan": portable_plan(engine),
    }
    return standing_page(described.title or name, content)


def _under_best_policy(diagram: InfluenceDiagram) -> tuple[Network, dict[str, Any]]:
    """Each utility becomes a variable whose probability rises with it, from its least to its most."""
    from diffbayes.decisions import decide

    best = decide(diagram)
    builder = best.network.edit()
    ranges = []
    for u, table in diagram.utilities.items():
        gains = diagram.weights[u] * table
        low = float(gains.min())
        high = float(gains.max())
        shares = (gains - low) / (high - low or 1)
        builder.add(u, ["least", "most"], diagram.parents[u], np.stack([1 - shares, shares]))
        ranges.append([str(u), low, high])
    return builder.build_network(), {"rules": asdict(policy_of(best))["rules"], "utilities": ranges}


def _spread(intervals: Intervals) -> dict[str, Any]:
    """How values lie within each interval, as `Intervals.value` has it. None is no end."""
    edges = [edge if np.isfinite(edge) else None for edge in intervals.edges.tolist()]
    return {
        "edges": edges,
        "right_closed": intervals.right_closed,
        "open_ends": intervals.open_ends,
        "unit": intervals._unit,
        "quantiles": None if intervals.quantiles is None else intervals.quantiles.tolist(),
        "means": None if intervals.means is None else intervals.means.tolist(),
    }
