"""`diffbayes info`: a model's variables, or what it says of one of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import compress, product
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.options import (
    EncodingOption,
    JsonOption,
    NetworkArgument,
    ParameterOption,
    load_model,
    running_engine,
)
from diffbayes.cli.terminal import print_json, print_table, printable
from diffbayes.network import BayesNet, InfluenceDiagram, Label, Labels, Network
from diffbayes.network.nodes.table import TableNode
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.network.nodes.regression import Regression

_MOST_ROWS = 100  # of the table that stands for a regression, which is printed below its equation


def info(
    network: NetworkArgument,
    variable: Annotated[str | None, typer.Argument(help="A variable whose table to print instead.")] = None,
    as_json: JsonOption = False,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
) -> None:
    """List a network's variables and parameters, and what a query costs; or print one table or equation."""
    only_as_text = [] if as_json else ["dynamic network"]
    model = load_model(network, encoding, ["network", "influence diagram", *only_as_text], parameter)
    v = None if variable is None else Labels(model.variables, "variable").spelled(variable, loose=True)
    if isinstance(model, DynamicNet) and v is None:
        print(printable(model))
    elif isinstance(model, DynamicNet):
        equations = {**model.formulas, **model.regressions}
        print(printable(equations.get(v) or model.table(v).to_string()))
    elif v is None:
        _print_overview(model, model.variables, as_json)
    elif v in model.formulas:
        _print_formula(model, v, as_json)
    elif isinstance(model, Network):
        _print_node(model, v, as_json)
    elif model.kinds[v] == "chance":
        _print_node(model._at_random, v, as_json)
    elif model.kinds[v] == "utility":
        _print_utility(model, v, as_json)
    else:
        _print_overview(model, [v], as_json)


def _print_overview(model: Network | InfluenceDiagram, variables: Sequence[Label], as_json: bool) -> None:
    parents = getattr(model, "parents", {})  # a Markov network has no parents
    about = model.annotations
    facts: dict[Label, dict[str, Any]] = {
        v: {"states": _states(model, v), "parents": parents.get(v, ())} for v in variables
    }
    document: dict[str, Any] = {"kind": type(model).__name__}
    lines = [about.title, about.description, repr(model)[1:-1]]
    if isinstance(model, InfluenceDiagram):
        facts = {v: {"kind": model.kinds[v], **own} for v, own in facts.items()}
    elif not model._is_tabled:  # and so planned anew for each query
        document |= {"table_entries": sum(table.size for _, table in model.parameters), "plan": None}
    else:
        with running_engine(model, {}) as engine:
            plan = engine.plan
        document["table_entries"] = sum(table.size for _, table in model.parameters)
        document["plan"] = asdict(plan) if math.isfinite(plan.width) else None
        lines.append(f"Plan: {plan}")
    regressions = _regressions(model)
    if formulas := model.formulas:
        facts = {
            v: own | {"formula": "; ".join(formulas.get(v, "").splitlines())} for v, own in facts.items()
        }
    if named := dict(getattr(model, "named_parameters", {})):
        document["parameters"] = named
        lines.append(_parameters_text(named))
    if as_json:
        facts |= {v: facts[v] | {"equation": str(regressions[v])} for v in variables if v in regressions}
        return print_json(document | {"variables": {str(v): own for v, own in facts.items()}})
    _print_lines(lines)
    print()
    for v in (v for v in variables if v in model.states and not facts[v]["states"]):
        facts[v]["states"] = "(a number)"
    if any(about[v].title for v in about):
        facts = {v: own | {"title": " ".join(about[v].title.split())} for v, own in facts.items()}
    rows = [
        [str(v), *(cell if isinstance(cell, str) else ", ".join(map(str, cell)) for cell in own.values())]
        for v, own in facts.items()
    ]
    print_table(["variable", *next(iter(facts.values()), ())], rows)
    if equations := [line for v in variables if v in regressions for line in regressions[v].outline]:
        print("\nEquations; name a variable to see its curves, its effects and its noise:")
        print(printable("\n".join(equations)))


def _print_lines(lines: list[str]) -> None:
    print(printable("\n".join(filter(None, lines))))


def _regressions(model: Network | InfluenceDiagram) -> Mapping[Label, "Regression"]:
    net = model._at_random if isinstance(model, InfluenceDiagram) else model
    return net.regressions if isinstance(net, BayesNet) else {}


def _states(model: Network | InfluenceDiagram, v: Label) -> Sequence[Label]:
    """None for a number whose intervals nobody chose."""
    net = model if isinstance(model, Network) else model._at_random
    return () if v in net._self_cut else model.states.get(v, ())


def _parameters_text(named: Mapping[str, float]) -> str:
    return "Parameters: " + ", ".join(f"{name} = {value:.15g}" for name, value in named.items())


def _print_formula(model: BayesNet | InfluenceDiagram, v: Label, as_json: bool) -> None:
    about = model.annotations[v]
    nodes = (
        model._nodes if isinstance(model, BayesNet) else {**model._at_random._nodes, **model._utility_nodes}
    )
    used = nodes[v].uses(model.named_parameters)
    named = {name: value for name, value in model.named_parameters.items() if name in used}
    formula = model.formulas[v]
    if as_json:
        facts = {"states": _states(model, v), "parents": model.parents[v], "formula": formula}
        return print_json(
            facts | {"parameters": named, "title": about.title, "description": about.description}
        )
    lines = [about.title and f"{v}: {about.title}", about.description, f"{v} = {formula}"]
    _print_lines([*lines, _parameters_text(named) if named else ""])


def _print_node(net: Network, v: Label, as_json: bool) -> None:
    if not isinstance(net, BayesNet):
        raise ValueError(f"{v!r} has no table of its own, since this is a Markov network")
    about = net.annotations[v]
    node = net._nodes[v]
    heading = [f"{v}: {about.title}" if about.title else str(v), about.description, node.summary]
    if equation := str(node.regression or ""):
        heading += [equation]
        if not as_json and math.prod(node.shape[1:]) > _MOST_ROWS:
            return _print_lines(heading)
        heading += ["" if node.is_tabled else "On average over each interval, that gives:"]
        node = TableNode(v, net.parents[v], node.expanded())
    rows: list[tuple[dict[str, Label], list[float]]] = []
    for ((_, *parents), table), is_free in zip(node.parameters, node.adjustable(), strict=True):
        columns = zip(_joint_states(net, parents), table.reshape(len(table), -1).T.tolist(), strict=True)
        rows += compress(columns, is_free.flat)
    rows.sort(key=lambda row: not row[0])  # a column without parents, such as a leak, comes last
    if as_json:
        facts = {"states": net.states[v], "parents": net.parents[v], "noisy": v in net.noisy}
        facts |= {"equation": equation} if equation else {}
        listed = [{"given": given, "probabilities": row} for given, row in rows]
        return print_json(facts | {"title": about.title, "description": about.description, "rows": listed})
    _print_lines(heading)
    lines = []
    for given, row in rows:
        cause = ", ".join(f"{parent}={state}" for parent, state in given.items())
        key = map(str, given.values()) if node.is_table else [cause or f"({node.no_setting_text})"]
        lines.append([*key, *row])
    print_table([*map(str, net.parents[v] if node.is_table else ["cause"]), *net.states[v]], lines, digits=7)
    if used := node.uses(net.named_parameters):
        named = {name: value for name, value in net.named_parameters.items() if name in used}
        print(printable(f"Written with: {', '.join(dict.fromkeys(node.terms))}\n{_parameters_text(named)}"))


def _print_utility(diagram: InfluenceDiagram, u: Label, as_json: bool) -> None:
    parents = diagram.parents[u]
    weight = diagram.weights[u]
    rows = list(zip(_joint_states(diagram, parents), diagram.utilities[u].ravel().tolist(), strict=True))
    if as_json:
        listed = [{"given": given, "utility": amount} for given, amount in rows]
        return print_json({"parents": parents, "weight": weight, "rows": listed})
    print(printable(u if weight == 1 else f"{u}, which counts {weight:g} times"))
    print_table([*parents, "utility"], [[*map(str, given.values()), x] for given, x in rows], digits=7)


def _joint_states(model: Network | InfluenceDiagram, parents: Sequence[Label]) -> Iterator[dict[str, Label]]:
    for states in product(*(model.states[parent] for parent in parents)):
        yield dict(zip(map(str, parents), states, strict=True))
