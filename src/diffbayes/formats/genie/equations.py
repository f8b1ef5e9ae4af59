"""XDSL's equation nodes, with their bounds and the intervals by which tables depend on them."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.levels import edges_of, intervals_between, number_text
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element
from diffbayes.formats.genie.expressions import formula_of
from diffbayes.network import Intervals
from diffbayes.network.variable import Variable

TAG = "equation"


def read_states(node: Element, builder: FileBuilder) -> tuple[Sequence[str] | None, Intervals | None]:
    """Of its discretization. GeNIe's bounds do not limit the values, so both ends are open."""
    definition = node.one("definition")
    low = _bound(definition.attributes.get("lower", "-inf"))
    listed = section.all("interval") if (section := node.optional("discretization")) else []
    if not listed:
        if math.isfinite(low) or math.isfinite(_bound(definition.attributes.get("upper", "inf"))):
            builder.unread.append("the bounds of equations that have no intervals")
        return None, None
    intervals = intervals_between([low, *(_bound(each.attribute("upper")) for each in listed)])
    intervals = replace(intervals, open_ends="both")
    labels = [each.attributes.get("label", "") for each in listed]
    return labels if all(labels) else intervals.labels, intervals


def _bound(text: str) -> float:
    if len(numbers := parse_numbers(text)) != 1:
        raise FormatError(f"expected a number, found {brief(text)}")
    return numbers[0]


def read_formula(node: Element, builder: FileBuilder) -> None:
    name = node.attribute("id")
    parents = builder.set_parents(name, node.words("parents"), node.line)
    definition = node.one("definition")
    builder.at(definition.line, name)
    left, _, right = definition.text.partition("=")
    if left.strip() != name:
        raise FormatError(f"its equation must begin with {brief(name + '=')}")
    builder.set_formula(
        name, formula_of(right, name, {p.name: () if p.intervals else p.states for p in parents})
    )


def warn_of_rejection(root: Element) -> None:
    if root.attributes.get("rejectoutliers") == "true" and root.one("nodes").all(TAG):
        warnings.warn(
            "GeNIe is set to drop the samples that lie beyond an equation's bounds; for the same answers, "
            "give those bounds as findings",
            stacklevel=2,
        )


def lines(own: Variable, text: str, intervals: Intervals | None) -> Iterator[str]:
    """A variable with states and no `intervals` is its state's position, with an interval around each."""
    if own.parents:
        yield f"      <parents>{' '.join(own.parents)}</parents>\n"
    edges = edges_of(intervals) if intervals else [at - 0.5 for at in range(len(own.states) + 1)]
    low, *uppers = (number_text(edge, "inf") for edge in edges)
    bounds = f' lower="{low}" upper="{uppers[-1]}"' if uppers else ""
    yield f"      <definition{bounds}>{own.name}={escape(text)}</definition>\n"
    if uppers:
        yield "      <discretization>\n"
        for state, upper in zip(own.states, uppers, strict=True):
            yield f'        <interval label="{state}" upper="{upper}" />\n'
        yield "      </discretization>\n"
