"""Findings, likelihoods and interventions as every command takes them."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from diffbayes.cli.options import option_group
from diffbayes.errors import FormatError, ImpossibleEvidenceError
from diffbayes.formats.notation import Notation, Style
from diffbayes.network import COLUMN_TOLERANCE, Label, Network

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
    # A value that holds a comma goes in double quotes.
    parts = next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), [])
    labels = net._state_labels(variable)
    if option == "--one-of":
        return {labels.spelled(parse_value(net, variable, part)) for part in parts}
    if option == "--do" and len(parts) < 2:
        return parse_value(net, variable, parts[0] if parts and text.startswith('"') else text)
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        numbers = []
    is_distribution = len(numbers) == len(labels.labels) and abs(sum(numbers) - 1) <= COLUMN_TOLERANCE
    if option == "--do" and (
        not is_distribution or text in labels.positions or _style(net, variable).mark == ","
    ):
        try:
            return parse_value(net, variable, text)  # such as 2,5 or $1,200
        except ValueError:
            if not numbers:
                raise
    if not numbers:
        raise ValueError(f"{option} needs numbers between commas for {variable}, not {text!r}")
    return numbers


def parse_value(net: Network, variable: Label, text: str) -> Label:
    """A state, or a value of an interval variable, in the notation of the table that `net` learned from."""
    labels, style, intervals = net._state_labels(variable), _style(net, variable), net.intervals.get(variable)
    is_number = intervals is not None and intervals.number(text) is not None
    if (
        text.strip() in labels.positions
        or not re.search(r"\d", text)
        or (intervals is None and style.is_plain)
    ):
        return labels.spelled(text, loose=True)
    if not is_number and intervals is not None and labels.find(text, loose=True) is not None:
        return labels.spelled(text, loose=True)
    if is_number and style.unit != "%" and style.mark == ".":
        return text
    from diffbayes.streaming.reader import read_value  # loads pandas

    try:
        value = read_value(net, variable, text)
    except FormatError as error:
        cuts = [] if intervals is None else intervals.typed(intervals.cuts[:1]).tolist()
        examples = " or ".join(map(repr, [*map(style.write, cuts), labels.labels[0]]))
        raise ValueError(f"{variable}={text}: {error.reason}. Write it like {examples}.") from None
    return value if intervals is not None else labels.spelled(value, loose=True)


def _style(net: Network, variable: Label) -> Style:
    return Notation.of(getattr(net, "notation", None)).style(variable)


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
    """The state of each variable; but a finding that is a number keeps it."""
    texts = [split_setting(net, text, option) for text in settings or ()]
    pairs = [(variable, parse_value(net, variable, text)) for variable, text in texts]
    if file is not None:
        from diffbayes.formats import load_evidence

        pairs += [(net.variable(name), str(state)) for name, state in load_evidence(file).items()]
    findings = dict[Label, Label]()
    for variable, value in pairs:
        labels, intervals = net._state_labels(variable), net.intervals.get(variable)
        state = labels.spelled(value, loose=True)
        is_number = option == "--evidence" and intervals is not None and intervals.number(value) is not None
        if labels.spelled(findings.setdefault(variable, value if is_number else state)) != state:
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
