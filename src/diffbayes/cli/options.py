"""The arguments that commands on a network share."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.terminal import compile_notice, progress_bar
from diffbayes.examples import DIAGRAMS, EXAMPLES
from diffbayes.network import InfluenceDiagram, Network
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.classifiers.base import Classifier
    from diffbayes.inference import Engine
    from diffbayes.storage import Model

NetworkArgument = Annotated[
    str,
    typer.Argument(
        help=f"A BIF, XMLBIF, NET, XDSL, UAI or JSON file (also .gz), or an example: {', '.join(EXAMPLES)}."
    ),
]
CandidateOption = Annotated[
    list[str] | None,
    typer.Option(
        "--candidate", metavar="VAR", help="A variable that can be observed. Repeatable. Default: all."
    ),
]
ApproximateOption = Annotated[
    bool,
    typer.Option(
        "--approximate", help="Where exact is beyond the limits, take --time-limit to estimate, with errors."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of the network file, such as cp1252.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster to work on. Default: this process.")
]

_SIZE = re.compile(r"(\d+\.?\d*(?:e\d{1,2})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def load_any(source: str, encoding: str | None = None) -> "Model":
    """The model in a file; the name of a built-in example will do."""
    from diffbayes.storage import load

    if source.lower() in EXAMPLES and not os.path.isfile(source):
        return EXAMPLES[source.lower()]()
    if source.lower() in DIAGRAMS and not os.path.isfile(source):
        return DIAGRAMS[source.lower()]()
    return load(source, encoding=encoding)


def load_model(source: str, encoding: str | None = None) -> "Network | Classifier":
    return _plain_model(load_any(source, encoding), source)


def timeless(model: "Model", source: str) -> "Network | InfluenceDiagram | Classifier":
    if isinstance(model, DynamicNet):
        raise ValueError(
            f"{source} holds a dynamic network, which this command does not take; `diffbayes filter` follows "
            "it through a table, and `diffbayes convert --steps N` unrolls it into a plain network"
        )
    return model


def _plain_model(model: "Model", source: str) -> "Network | Classifier":
    if isinstance(model := timeless(model, source), InfluenceDiagram):
        raise ValueError(
            f"{source} holds an influence diagram, which this command does not take; `diffbayes decide` "
            "gives "
            "its best policy, and with --target the posteriors under that"
        )
    return model


def load_network(source: str, encoding: str | None = None) -> Network:
    return as_network(load_any(source, encoding), source)


def as_network(model: "Model", source: str) -> Network:
    if not isinstance(model := _plain_model(model, source), Network):
        raise ValueError(
            f"{source} holds a classifier, not a network; use `predict`, or `convert` it to a network file"
        )
    return model


def parse_size(text: str) -> float:
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError(f"--memory-limit takes a size such as 500MB or 2GiB, not {text!r}")
    number, prefix, binary = match.groups()
    return float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1 if prefix else 0)


def option_group(
    name: str, build: Callable[..., Any]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command the options of `build`, and their result as its parameter `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            built = build(**{option: given.pop(option) for option in shared})
            command(**given, **{name: built})

        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


def _limits(
    memory_limit: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Working memory, such as 2GB. Default: half the machine's."),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Refuse a query that is estimated to take longer.")
    ] = 600,
    threads: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")] = None,
) -> dict[str, Any]:
    memory = None if memory_limit is None else parse_size(memory_limit)
    return {"memory_limit": memory, "time_limit": time_limit, "threads": threads}


uses_engine = option_group("limits", _limits)
"""Gives a command --memory-limit and its kin, as keyword arguments for `Engine` in its parameter `limits`."""


@contextmanager
def running_engine(net: Network, limits: dict[str, Any]) -> Iterator["Engine"]:
    """An engine whose long queries show a progress bar until the block ends."""
    from diffbayes.inference import Engine

    with compile_notice(), progress_bar("Summing") as report:
        yield Engine(net, **limits, progress=report)


@contextmanager
def scheduler_client(address: str | None) -> Iterator[Any]:
    """A connection to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield None
        return
    from diffbayes.cluster import connect

    with connect(address) as client:
        yield client
