"""Findings, likelihoods and interventions as every command takes them."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from diffbayes.cli.options import option_group
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.network import Label, Network

if TYPE_CHECKING:
    from diffbayes.inference import Evidence

Settings = list[str] | None


class EvidenceOptions(NamedTuple):
    evidence: Annotated[
        Settings, typer.Option("--evidence", "-e", metavar="VAR=STATE", help="A finding. Repeatable.")
    ] = None
    likelihood: Annotated[
        Settings,
        typer.Option("--likelihood", "-l", metavar="VAR=W1,W2", help="A weight for each state. Repeatable."),
    ] = None
    one_of: Annotated[
        Settings, typer.Option(metavar="VAR=S1,S2", help="The states still possible. Repeatable.")
    ] = None
    do: Annotated[
        Settings,
        typer.Option(metavar="VAR=STATE", help="Set to a state, or to probabilities P1,P2. Repeatable."),
    ] = None
    evidence_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A UAI .evid file, or a Netica file with findings.")
    ] = None

    def about(self, net: Network) -> "Evidence":
        from diffbayes.inference import Evidence  # loads Numba, which --help need not wait for

        likelihoods = _settings(
            net, {"--likelihood": self.likelihood, "--one-of": self.one_of}, "likelihoods"
        )
        do = _settings(net, {"--do": self.do}, "interventions")
        return Evidence(net, parse_findings(net, self.evidence, self.evidence_file), likelihoods, do)


takes_evidence = option_group("given", EvidenceOptions)
"""Gives a command -e and its kin, as `EvidenceOptions` in its parameter `given`."""


def _settings(net: Network, by_option: dict[str, Settings], what: str) -> dict[Label, Any]:
    values = {}
    for option, texts in by_option.items():
        for variable, text in (split_setting(net, text, option) for text in texts or ()):
            if variable in values:
                raise ValueError(f"{variable!r} has two {what}")
            values[variable] = _value(net, variable, text, option)
    return values


def _value(net: Network, variable: Label, text: str, option: str) -> object:
    labels = net._state_labels(variable)
    # A value that holds a comma goes in double quotes.
    parts = next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), [])
    if option == "--one-of":
        return {labels.spelled(part, loose=True) for part in parts}
    if option == "--do" and (len(parts) < 2 or labels.find(text, loose=True) is not None):
        return labels.spelled(text, loose=True)
    try:
        return [float(part) for part in parts]
    except ValueError:
        raise ValueError(f"{option} needs numbers between commas for {variable}, not {text!r}") from None


def split_setting(net: Network, text: str, option: str) -> tuple[Label, str]:
    """The variable and the rest of VAR=REST. Either side may hold further = signs, as in CO2=>=7.5."""
    cuts = [at for at, character in enumerate(text) if character == "="]
    if not cuts:
        raise ValueError(f"{option} needs a variable, an = sign and a value, not {text!r}")
    known = [at for at in cuts if net._variable_labels.find(text[:at], loose=True) is not None]
    cut = known[-1] if known else cuts[0]
    return net.variable(text[:cut], loose=True), text[cut + 1 :]


def parse_findings(
    net: Network, settings: Iterable[str] | None, file: Path | None = None, option: str = "--evidence"
) -> dict[Label, Label]:
    pairs = [split_setting(net, text, option) for text in settings or ()]
    if file is not None:
        from diffbayes.formats import load_evidence

        pairs += [(net.variable(name), str(state)) for name, state in load_evidence(file).items()]
    findings, keep_numbers = dict[Label, Label](), option == "--evidence"
    for variable, text in pairs:
        labels = net._state_labels(variable)
        state = labels.spelled(text, loose=True)
        is_number = (
            keep_numbers and variable in net.intervals and net.intervals[variable].number(text) is not None
        )
        if labels.spelled(findings.setdefault(variable, text if is_number else state)) != state:
            raise ImpossibleEvidenceError(
                f"the evidence is impossible: {variable} is given as {findings[variable]} and as {state}"
            )
    return findings


def parse_targets(net: Network, texts: list[str]) -> tuple[list[Label], dict[Label, Label]]:
    """The targets, and the states of those given as VAR=STATE."""
    targets, states = [], dict[Label, Label]()
    for text in texts:
        if "=" in text and net._variable_labels.find(text, loose=True) is None:
            ((variable, state),) = parse_findings(net, [text], option="--target").items()
            if states.setdefault(variable, state) != state:
                raise ValueError(f"--target names two states of {variable}; choose one")
        else:
            variable = net.variable(text, loose=True)
        targets.append(variable)
    return targets, states
