"""What XDSL says of diagnosis: the nodes' roles, the costs of observing them, and saved cases."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from diffbayes.errors import FormatError, brief
from diffbayes.formats.common.builder import FileBuilder
from diffbayes.formats.common.text import parse_numbers
from diffbayes.formats.common.xmltree import Element
from diffbayes.formats.genie.extensions import attribute, comment
from diffbayes.network import Annotation, Annotations, Label
from diffbayes.network.annotations import BLANK, Diagnosis, Role
from diffbayes.network.variable import Variable

_ROLES: dict[str, Role] = {"auxiliary": "auxiliary", "target": "fault", "observation": "observation"}
_TYPES = {role: word for word, role in _ROLES.items()}
_ATTRIBUTE = re.compile(r"(?!name\Z)[a-z_][a-z0-9_]*")


def read_roles(node: Element) -> Diagnosis:
    states = node.all("state")
    if len(node.attributes) == 1 and all(len(state.attributes) == 1 for state in states):
        return BLANK.diagnosis
    if (word := node.attributes.get("diagtype", "auxiliary")) not in _ROLES:
        raise FormatError(f"the diagnostic type {brief(word)} is not supported")
    faults = tuple(state.attribute("id") for state in states if _is_set(state, "fault"))
    default = next((state.attribute("id") for state in states if _is_set(state, "default")), None)
    return Diagnosis(_ROLES[word], faults, default, _is_set(node, "ranked"), _is_set(node, "mandatory"))


def _is_set(element: Element, name: str) -> bool:
    return element.attributes.get(name, "").strip().lower() in ("true", "1")


def read_costs(root: Element, builder: FileBuilder) -> None:
    for node in (node for section in root.all("observationcost") for node in section.all("node")):
        builder.at(node.line, name := node.attribute("id"))
        parents = node.words("parents")
        if not builder.variables.keys() >= {name, *parents}:
            builder.unread.append(f"the cost of {brief(name)}")
            continue
        costs = parse_numbers(node.one("cost").text)
        options = [[(parent, state) for state in builder.variables[parent].states] for parent in parents]
        if len(costs) != (count := math.prod(map(len, options))):
            raise FormatError(f"it has {len(costs):,} costs, but needs {count:,}")
        given: dict[str, Any] = {"cost": costs[0]}
        if parents:
            given = {"cost_given": dict(zip(product(*options), costs, strict=True))}
        builder.annotate(name, diagnosis=replace(builder.variables[name].annotation.diagnosis, **given))


def read_cases(root: Element, builder: FileBuilder) -> dict[str, Annotation]:
    cases: dict[str, Annotation] = {}
    findings: dict[str, dict[str, Label]] = {}
    for case in (case for section in root.all("cases") for case in section.all("case")):
        builder.at(case.line)
        if (name := case.attributes.get("name", "")) in cases:
            builder.unread.append(f"the second case called {brief(name)}")
            continue
        properties = {key: text for key, text in case.attributes.items() if key != "name"}
        text = "".join(piece for element in case.all("comment") for piece in element.pieces)
        cases[name] = Annotation(description=text, properties=properties)
        for finding in case.all("evidence"):
            v = finding.attributes.get("node", "")
            state = finding.attributes.get("state")
            if (
                v in builder.variables
                and state in builder.variables[v].states
                and len(finding.attributes) == 2
            ):
                findings.setdefault(v, {})[name] = state
            else:
                builder.unread.append(f"the evidence on {brief(v)} in the case {brief(name)}")
    for v, states in findings.items():
        builder.annotate(v, findings=states)
    return cases


def node_attributes(diagnosis: Diagnosis) -> str:
    role = "" if diagnosis.role == "auxiliary" else f' diagtype="{_TYPES[diagnosis.role]}"'
    return role + _flag("ranked", diagnosis.ranked) + _flag("mandatory", diagnosis.mandatory)


def state_attributes(diagnosis: Diagnosis, state: Label) -> str:
    return _flag("default", state == diagnosis.default_state) + _flag(
        "fault", state in diagnosis.fault_states
    )


def _flag(name: str, is_set: bool) -> str:
    return f' {name}="true"' if is_set else ""


def cost_lines(variables: Mapping[Label, Variable]) -> Iterator[str]:
    if nodes := [lines for own in variables.values() if (lines := _cost(own, variables))]:
        yield f"  <observationcost>\n{''.join(nodes)}  </observationcost>\n"


def _cost(own: Variable, variables: Mapping[Label, Variable]) -> str:
    diagnosis = own.annotation.diagnosis
    if diagnosis.cost is None and not diagnosis.cost_given:
        return ""
    given = diagnosis.cost_given or {(): diagnosis.cost or 0.0}
    parents = [v for v, _ in next(iter(given))]
    try:
        options = ([(v, state) for state in variables[v].states] for v in parents)
        costs = " ".join(str(given[setting]) for setting in product(*options))
    except KeyError:
        warnings.warn(
            f"the cost of {own.name!r} is lost: the variables that it depends on changed", stacklevel=2
        )
        return ""
    listed = f"      <parents>{' '.join(parents)}</parents>\n" if parents else ""
    return f'    <node id="{own.name}">\n{listed}      <cost>{costs}</cost>\n    </node>\n'


def case_lines(about: Annotations, variables: Mapping[Label, Variable]) -> Iterator[str]:
    if not about.cases:
        return
    shown = replace(about, variables={name: own.annotation for name, own in variables.items()})
    yield "  <cases>\n"
    for name, case in about.cases.items():
        if unfit := [key for key in case.properties if not _ATTRIBUTE.fullmatch(key)]:
            raise FormatError(f"XDSL cannot hold the property {brief(unfit[0])} of a case; save as .json")
        attributes = "".join(f' {key}="{attribute(text)}"' for key, text in case.properties.items())
        yield f'    <case name="{attribute(name)}"{attributes}>\n{comment(case.description, "      ")}'
        yield from (f'      <evidence node="{v}" state="{s}" />\n' for v, s in shown.evidence(name).items())
        yield "    </case>\n"
    yield "  </cases>\n"
