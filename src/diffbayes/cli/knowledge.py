"""What the user knows of a graph, from options and from a TOML file."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from diffbayes.cli.options import load_network, option_group
from diffbayes.errors import FormatError, brief, counted, listed
from diffbayes.network import DAG, BayesNet, Labels

_KEYS = ("require", "forbid", "allow", "tiers", "max_parents", "start", "bins")
_OTHERS = "*"
_EARLIER = re.compile(r"(.+)\[t?-([1-9]\d{0,8})\]")
_MAX_BYTES = 1 << 24


@dataclass(frozen=True)
class KnowledgeOptions:
    path: Path | None
    given: dict[str, Any]  # by the keys of the file
    start: str | None

    def about(self, columns: list[str], unused: list[str], lags: int = 0) -> dict[str, Any]:
        """As options of `learn_network`.

        Names of `unused` columns are passed over, where that is harmless. "x[-1]" needs `lags`.
        """
        labels = Labels([*columns, *unused], "column")

        def column(name: object) -> Any:
            name = name.strip() if isinstance(name, str) else name
            if not (isinstance(name, str) and name not in columns and (found := _EARLIER.fullmatch(name))):
                return labels.spelled(name, loose=True)
            if (lag := int(found[2])) > lags:
                raise ValueError(
                    f"{name!r} lies {counted(lag, 'step')} back, but --lags is {lags or 'not given'}"
                )
            v = labels.spelled(found[1].strip(), loose=True)
            return v if v in unused else (v, -lag)

        used = {*columns, *((v, -lag) for v in columns for lag in range(1, lags + 1))}

        from_file: dict[str, Any] = {}
        if self.path:
            try:
                from_file = _checked(_read(self.path), column)
            except ValueError as error:
                raise FormatError(str(error), self.path) from None
        options = from_file | _checked(self.given, column)
        for key in ("require", "forbid"):
            options[key] = list(dict.fromkeys([*from_file.get(key, ()), *options.get(key, ())]))
        if "allow" in options:
            arcs = [*from_file.get("allow", ()), *options["allow"]]
            options["allow"] = [arc for arc in dict.fromkeys(arcs) if used.issuperset(arc)]
        if self.start:
            if not isinstance(net := load_network(self.start), BayesNet):
                raise ValueError(f"{self.start} is a Markov network, and has no arcs to start from")
            options["start"] = [(column(parent), column(child)) for parent, child in net.dag.arcs]
        if lacking := [name for arc in options["require"] for name in arc if name in unused]:
            raise ValueError(f"a required arc names the column {lacking[0]!r}, which is left out")
        options["forbid"] = [arc for arc in options["forbid"] if used.issuperset(arc)]
        options["start"] = DAG.from_arcs(arc for arc in options.get("start", ()) if used.issuperset(arc))
        tiers = options.get("tiers", ())
        options["tiers"] = [
            tier if tier is ... else [name for name in tier if name in used] for tier in tiers
        ]
        return options


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        if len(data := stream.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise ValueError("it is too large for a file of knowledge")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f'it must be TOML in UTF-8, with lines such as require = ["a -> b"]: {error}'
        ) from None
    if unknown := [key for key in document if key not in _KEYS]:
        raise ValueError(f"there is no setting {brief(unknown[0])}; the settings are {listed(_KEYS)}")
    return document


def arc_ends(given: object, column: Callable[[Any], str]) -> tuple[str, str]:
    """Of "parent -> child" or of a list of the two, each as `column` spells it."""
    ends = given.split("->") if isinstance(given, str) else given
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError(f'an arc is written "parent -> child", not {brief(given)}')
    return column(ends[0]), column(ends[1])


def _checked(settings: dict[str, Any], column: Callable[[object], str]) -> dict[str, Any]:
    def tier(given: object) -> Any:
        names = given.split(",") if isinstance(given, str) else given
        if not isinstance(names, list):
            raise ValueError(f"a tier is a list of columns, not {brief(given)}")
        return ... if names == [_OTHERS] else list(map(column, names))

    options = dict(settings)
    for key in settings.keys() & {"require", "forbid", "allow", "start", "tiers"}:
        if not isinstance(settings[key], list):
            raise ValueError(f"{key} must be a list, not {brief(settings[key])}")
        options[key] = [tier(each) if key == "tiers" else arc_ends(each, column) for each in settings[key]]
    if isinstance(settings.get("bins"), dict):
        options["bins"] = {column(name): bins for name, bins in settings["bins"].items()}
    return options


def _knowledge_options(
    knowledge: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"A TOML file with any of: {', '.join(_KEYS)}.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="'A->B'", help="An arc that must be there. Repeatable.")
    ] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="'A->B'", help="An arc that must not. Repeatable.")
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="'A->B'", help="One of the only arcs to try. Repeatable.")
    ] = None,
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="No arc leads to an earlier tier. '*' is all others. Repeatable."),
    ] = None,
    max_parents: Annotated[int | None, typer.Option(min=0, metavar="N", help="Of each variable.")] = None,
    start: Annotated[str | None, typer.Option(metavar="NETWORK", help="Search from this one's arcs.")] = None,
    bins: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Quantile bins, in place of learned cuts.")
    ] = None,
) -> KnowledgeOptions:
    arcs = {"require": require, "forbid": forbid, "allow": allow}
    given = arcs | {"tiers": tier, "max_parents": max_parents, "bins": bins}
    return KnowledgeOptions(
        knowledge, {key: value for key, value in given.items() if value not in (None, [])}, start
    )


takes_knowledge = option_group("known", _knowledge_options)
"""Gives a command --require and its kin, as `KnowledgeOptions` in its parameter `known`."""
