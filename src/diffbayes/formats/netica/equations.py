"""Netica's equations. They are kept as text, for as long as their tables and names stay as they were."""

import re
import warnings
import zlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

import numpy as np

from diffbayes.errors import listed
from diffbayes.formats.common.levels import levels_of
from diffbayes.network import Annotation, BayesNet, InfluenceDiagram, Label
from diffbayes.network.assembly import assembled, variables_of
from diffbayes.network.variable import Variable

_CONSTANT = re.compile(
    r"(?:(?P<comment>.*)\n)?(?P<name>[A-Za-z]\w{0,29}) = (?P<value>[-+.\deE]+)", re.S | re.A
)


def constant_in(note: Annotation) -> re.Match[str] | None:
    """A constant node is read as a note whose last line is `name = value`."""
    return _CONSTANT.fullmatch(note.description)


def words_of(equation: str) -> set[str]:
    return set(re.findall(r"\w+", equation))


def sealed(model: BayesNet | InfluenceDiagram) -> BayesNet | InfluenceDiagram:
    if not any(each.equation for each in model.annotations.variables.values()):
        return model
    variables = variables_of(model)
    seals = _seals(variables, model.annotations.notes)
    for v, seal in seals.items():
        variables[v] = variables[v]._replace(annotation=replace(variables[v].annotation, equation_seal=seal))
    experience = model.experience if isinstance(model, BayesNet) else {}
    return assembled(variables.values(), model.annotations, experience=experience)


def outdated(model: BayesNet | InfluenceDiagram) -> Container[Label]:
    """The variables whose equations no longer go with them. It warns of any."""
    seals = _seals(variables_of(model), model.annotations.notes)
    if changed := [v for v, seal in seals.items() if seal != model.annotations[v].equation_seal]:
        warnings.warn(
            f"the equations of {listed(changed)} are dropped, since their tables or names were changed",
            stacklevel=2,
        )
    return changed


def _seals(variables: Mapping[Label, Variable], notes: Iterable[Annotation]) -> dict[Label, str]:
    constants = {found["name"]: found["value"] for found in map(constant_in, notes) if found}
    seals = {}
    for v, own in variables.items():
        if own.node and (equation := own.annotation.equation):
            family = [
                (each.name, each.states, levels_of(each))
                for each in map(variables.__getitem__, (v, *own.parents))
            ]
            used = sorted((name, constants[name]) for name in words_of(equation) if name in constants)
            # In single precision, so that normalising once more changes nothing.
            with np.errstate(over="ignore"):
                table = (own.node.expanded() * own.weight).astype("<f4")
            seals[v] = f"{zlib.crc32(ascii((equation, family, used)).encode() + table.tobytes()):08x}"
    return seals
