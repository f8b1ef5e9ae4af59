"""Hugin's continuous nodes: `normal(mean, variance)` for each joint state of the discrete parents."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.formulas import Term, UnwritableError, by_state, gaussian, linear_text
from diffbayes.formats.common.levels import number_text
from diffbayes.formats.common.text import assignment
from diffbayes.formulas.expression import Input, evaluate
from diffbayes.formulas.linear import Linear, linear
from diffbayes.formulas.syntax import MAX_LENGTH
from diffbayes.network import BayesNet, Label
from diffbayes.network.variable import Variable

_NORMAL = re.compile(r"normal\s*+\(([^(),]*+),([^(),]*+)\)", re.IGNORECASE)
_NUMBER = r"(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_NAME = r"[^\W\d]\w*+"
_TERM = re.compile(rf"((?:\s*+[-+])++)\s*+(?:({_NUMBER})(?:\s*+\*\s*+({_NAME}))?+|({_NAME}))\s*+")
_SHORTEST = len("normal(0, 1)")


def formula_of(data: str, parents: Sequence[Variable]) -> str:
    """Of the `data` of a potential."""
    discrete = [parent for parent in parents if parent.states]
    numbers = {parent.name for parent in parents if not parent.states}
    if others := _NORMAL.sub(" ", data).replace("(", " ").replace(")", " ").split():
        raise FormatError(f"expected normal(mean, variance), found {brief(others[0])}")
    terms = []
    for mean, variance in _NORMAL.findall(data):
        slopes = _coefficients(mean, numbers)
        if (spread := _coefficients(variance, set())[None]) < 0:
            raise FormatError(f"the variance {brief(variance.strip())} is negative")
        terms.append(gaussian(slopes.pop(None), slopes.items(), spread))
    if len(terms) != (needed := math.prod(len(parent.states) for parent in discrete)):
        raise FormatError(f"it has {len(terms):,} distributions, but needs {needed:,}")
    return _chosen(terms, {parent.name: parent.states for parent in discrete})


def _chosen(terms: list[Term], discrete: Mapping[Label, Sequence[Label]]) -> str:
    for name, states in reversed(list(discrete.items())):
        starts = range(0, len(terms), len(states))
        terms = [by_state(name, states, terms[start : start + len(states)]) for start in starts]
    return terms[0].text


def _coefficients(text: str, numbers: set[Label]) -> dict[Label, float]:
    """Of a linear expression, with the intercept under None."""
    found: dict[Label, float] = {None: 0.0}
    signed = f"+{text}"
    offset = 0
    while offset < len(signed):
        if not (term := _TERM.match(signed, offset)):
            raise FormatError(f"expected a sum such as 2 + 0.5 * X, found {brief(text.strip())}")
        name = term[3] or term[4]
        if name and name not in numbers:
            raise FormatError(f"{brief(name)} stands where only a number or a continuous parent may")
        found[name] = found.get(name, 0.0) + (-1) ** term[1].count("-") * float(term[2] or 1)
        offset = term.end()
    if not all(map(math.isfinite, found.values())):
        raise FormatError(f"{brief(text.strip())} is not finite")
    return found


def distributions(net: BayesNet, names: Mapping[Label, str]) -> dict[str, np.ndarray]:
    """The texts of each continuous node, with an axis for each discrete parent. Raises `UnwritableError`."""
    found = {}
    for v, node in net._nodes.items():
        if node.expression is not None and v not in net._numeric:
            raise UnwritableError("a formula gives its state", variable=v)
        if any(each.is_state == (each.variable in net._numeric) for each in node.inputs):
            raise UnwritableError("it depends on the intervals of a number", variable=v)
        if node.expression is None:
            continue
        if (form := linear(node.expression)) is None:
            raise UnwritableError("it is not linear with normal noise", variable=v)
        discrete = {parent: net.states[parent] for parent in net.parents[v] if parent not in net._numeric}
        found[names[v]] = _texts(v, form, discrete, names)
    return found


def _texts(
    v: Label, form: Linear, discrete: Mapping[Label, Sequence[Label]], names: Mapping[Label, str]
) -> np.ndarray:
    shape = tuple(map(len, discrete.values()))
    too_many = UnwritableError("its discrete parents have too many joint states", variable=v)
    if math.prod(shape) * _SHORTEST > MAX_LENGTH:
        raise too_many
    positions = {Input(p, True): at for p, at in zip(discrete, np.indices(shape, float), strict=True)}
    with np.errstate(all="ignore"):
        parts = [form.intercept, form.variance, *form.slopes.values()]
        rows = np.column_stack([np.broadcast_to(evaluate(part, positions), shape).ravel() for part in parts])
    if not np.isfinite(rows).all():
        raise UnwritableError("it has no value for some states of its parents", variable=v)
    texts = []
    terms = []
    for intercept, variance, *slopes in rows.tolist():
        named = [(names[each.variable], slope) for each, slope in zip(form.slopes, slopes, strict=True)]
        short = float(f"{variance:.15g}")
        variance = short if math.sqrt(short) == math.sqrt(variance) else variance
        texts.append(f"normal ({linear_text(intercept, named)}, {number_text(variance, '')})")
        terms.append(gaussian(intercept, named, variance))
    if len(_chosen(terms, {names[parent]: states for parent, states in discrete.items()})) > MAX_LENGTH:
        raise too_many  # to be read back
    return np.array(texts).reshape(shape)


def data_lines(texts: np.ndarray, shape: Sequence[int]) -> Iterator[str]:
    """In `shape`, a parent of one state may have gained a second."""
    if shape:
        yield from assignment("  data", np.broadcast_to(texts, shape))
    else:
        yield f"  data = {texts};\n"
