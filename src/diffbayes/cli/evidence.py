"""Findings, likelihoods and interventions as every command takes them."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import typer

from diffbayes.cli.options import option_group
from diffbayes.errors import FormatError, ImpossibleEvidenceError
from diffbayes.formats.notation import Notation, Style
from diffbayes.network import COLUMN_TOLERANCE, Label, Network
from diffbayes.network.numeric.spread import Between

if TYPE_CHECKING:
    from diffbayes.inference import Evidence

Settings = list[str] | None


class EvidenceOptions(NamedTuple):
    evidence: Annotated[
        Settings,
        typer.Option(
            "--evidence",
            "-e",
            metavar="VAR=STATE",
            help="A state, a number, or a range: VAR>=X, VAR<=X, VAR=X..Y. Repeatable.",
        ),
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
        typer.Option(
            metavar="VAR=STATE", help="Set to a state, a number or probabilities P1,P2. Repeatable."
        ),
    ] = None
    evidence_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A UAI .evid file, or a Netica file with findings.")
    ] = None

    def about(self, net: Network) -> "Evidence":
        from diffbayes.inference import Evidence  # which --help need not wait for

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
        for setting in texts or ():
            if option == "--do" and parse_range(net, setting):
                raise ValueError(
                    f"--do sets a variable to one value, so it cannot take the range {setting!r}"
                )
            variable, text = split_setting(net, setting, option)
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
    may_be_value = not is_distribution or text in labels.positions or _style(net, variable).mark == ","
    if option == "--do" and may_be_value:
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
    labels = net._state_labels(variable)
    style = _style(net, variable)
    intervals = net.intervals.get(variable)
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


def parse_range(net: Network, text: str) -> tuple[Label, Between] | None:
    """VAR>=X, VAR<=X or VAR=X..Y. None for all else, and for a name or a state that only looks like one."""
    from diffbayes.inference.figures import as_intervals

    def is_variable(name: str) -> bool:
        return net._variable_labels.find(name, loose=True) is not None

    ends: list[str] = []
    if any(is_variable(text[:at]) for at, character in enumerate(text) if character == "="):
        variable, rest = split_setting(net, text, "")
        if rest.count("..") != 1 or net._state_labels(variable).find(rest, loose=True) is not None:
            return None
        ends = rest.split("..")
    elif not is_variable(text) and (match := re.fullmatch(r"(.+?)\s*([<>])(=?)([^<>]*)", text)):
        variable = net.variable(match[1], loose=True)
        if not match[3]:
            raise ValueError(f"a range includes its ends, so write {match[2]}= in {text!r}")
        ends = [match[4], ""] if match[2] == ">" else ["", match[4]]
    else:
        return None
    try:
        intervals, _ = as_intervals(net, variable)
    except ValueError:
        if ".." in text:
            return None  # a misspelled state, which gets a better message
        raise
    values = []
    for end in map(str.strip, ends):
        is_styled = variable in net.intervals and re.search(r"\d", end)
        number = intervals.number(parse_value(net, variable, end) if is_styled else end)
        if number is None and (end or not any(map(str.strip, ends))):
            raise ValueError(f"in {text!r}, the end {end!r} is no {intervals.kind}")
        values.append(None if number is None else intervals.typed(np.array(number)).item())
    return variable, Between(*values)


def _ranges(net: Network, settings: Iterable[str]) -> tuple[dict[Label, Between], list[str]]:
    """Those among the settings, and the other settings. Two of one variable give what they share."""
    ranges: dict[Label, Between] = {}
    others = []
    for text in settings:
        if (found := parse_range(net, text)) is None:
            others.append(text)
            continue
        both = (found[1], ranges.get(*found))
        low = max((each.low for each in both if each.low is not None), default=None)
        high = min((each.high for each in both if each.high is not None), default=None)
        ranges[found[0]] = Between(low, high)
    return ranges, others


def parse_findings(
    net: Network, settings: Iterable[str] | None, file: Path | None = None, option: str = "--evidence"
) -> dict[Label, Label]:
    """The state of each variable; but a finding that is a number keeps it, and so does a range."""
    ranges, others = _ranges(net, settings or ())
    texts = [split_setting(net, text, option) for text in others]
    pairs = [(variable, parse_value(net, variable, text)) for variable, text in texts]
    if file is not None:
        from diffbayes.formats import load_evidence

        pairs += [(net.variable(name), str(state)) for name, state in load_evidence(file).items()]
    findings = dict[Label, Label]()
    for variable, value in pairs:
        labels = net._state_labels(variable)
        intervals = net.intervals.get(variable)
        state = labels.spelled(value, loose=True)
        number = None if intervals is None else intervals.number(value)
        is_kept = number is not None and (option == "--evidence" or variable in net._numeric)
        first = findings.setdefault(variable, value if is_kept else state)
        is_other = variable in net._numeric and net.intervals[variable].number(first) != number
        if labels.spelled(first) != state or is_other:
            second = value if is_other else state
            raise ImpossibleEvidenceError(
                f"the evidence is impossible: {variable} is given as {first} and as {second}"
            )
    if both := [variable for variable in findings if variable in ranges]:
        raise ValueError(f"{both[0]!r} is given both a value and a range")
    return findings | ranges


def parse_targets(
    net: Network, texts: list[str], with_states: bool = True
) -> tuple[list[Label], dict[Label, Label]]:
    """The targets, and the ranges or states of those that are given with one."""
    targets = []
    states: dict[Label, Label] = {}
    for text in texts:
        is_name = net._variable_labels.find(text, loose=True) is not None
        if not is_name and (parse_range(net, text) or (with_states and "=" in text)):
            ((variable, state),) = parse_findings(net, [text], option="--target").items()
            if states.setdefault(variable, state) != state:
                what = "ranges" if isinstance(state, Between) else "states"
                raise ValueError(f"--target names two {what} of {variable}; choose one")
        else:
            variable = net.variable(text, loose=True)
        targets.append(variable)
    return targets, states


def parse_costs(net: Network, texts: list[str] | None) -> dict[Label, float]:
    costs = {}
    for text in texts or ():
        name, number = split_setting(net, text, "--cost")
        try:
            costs[name] = float(number)
        except ValueError:
            raise ValueError(f"--cost needs a number after the = sign, not {text!r}") from None
    return costs
