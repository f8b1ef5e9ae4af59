"""The arguments that commands on a network share."""

import functools
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.terminal import progress_bar
from diffbayes.examples import DIAGRAMS, EXAMPLES
from diffbayes.network import InfluenceDiagram, Label, Labels, Network
from diffbayes.temporal import DynamicNet

if TYPE_CHECKING:
    from diffbayes.inference import Engine

Command = Callable[..., Any]
NetworkArgument = Annotated[
    str,
    typer.Argument(
        help=f"A BIF, XMLBIF, NET, XDSL, UAI or JSON file (also .gz), or an example: {', '.join(EXAMPLES)}."
    ),
]
TargetsOption = Annotated[
    list[str] | None,
    typer.Option("--target", "-t", metavar="VAR", help="A variable to answer. Repeatable. Default: all."),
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
ParameterOption = Annotated[
    list[str] | None,
    typer.Option("--parameter", metavar="NAME=VALUE", help="Set a named parameter of the model. Repeatable."),
]
QuantileOption = Annotated[
    list[float] | None,
    typer.Option(
        "--quantile",
        min=0,
        max=1,
        metavar="P",
        help="Of each number. Repeatable. Default: 0.05, 0.5 and 0.95.",
    ),
]
ForgetOption = Annotated[
    bool, typer.Option("--forget", help="A decision sees only its parents, and remembers nothing.")
]
OrderOption = Annotated[
    list[str] | None,
    typer.Option(metavar="DECISION", help="Each decision in turn, if the arcs leave their order open."),
]
TopOption = Annotated[int, typer.Option(min=0, metavar="N", help="Rows to show; 0 for all.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: all cores.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of the network file, such as cp1252.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster to work on. Default: this process.")
]

_KINDS: dict[str, tuple[type, str]] = {
    "network": (Network, "a plain network, which `diffbayes query` and `diffbayes score` answer"),
    "dynamic network": (
        DynamicNet,
        "a dynamic network, which `diffbayes filter` follows and `diffbayes convert --steps N` unrolls",
    ),
    "influence diagram": (InfluenceDiagram, "an influence diagram, which `diffbayes decide` solves"),
    "classifier": (object, "a classifier, for `diffbayes predict`; `diffbayes convert` exports its network"),
}
_SIZE = re.compile(r"(\d+\.?\d*(?:e\d{1,2})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def load_model(
    source: str,
    encoding: str | None = None,
    takes: Collection[str] = _KINDS,
    parameters: list[str] | None = None,
) -> Any:
    """The model in a file, or a built-in example, if it is of one of the kinds that the command `takes`."""
    from diffbayes.storage import load

    example = None if os.path.isfile(source) else (EXAMPLES | DIAGRAMS).get(source.lower())
    model = load(source, encoding=encoding) if example is None else example()
    kind = next(kind for kind, (its_type, _) in _KINDS.items() if isinstance(model, its_type))
    if kind not in takes:
        wanted = " or ".join(takes)
        raise ValueError(f"{source} is no {wanted}: it holds {_KINDS[kind][1]}")
    return with_parameters(model, parameters)


def load_network(source: str, encoding: str | None = None, parameters: list[str] | None = None) -> Network:
    return load_model(source, encoding, ["network"], parameters)


def with_parameters(model: Any, settings: list[str] | None) -> Any:
    """With the values of --parameter."""
    if not settings:
        return model
    if not (known := getattr(model, "named_parameters", None)):
        raise ValueError("--parameter sets a named parameter, but this model has none")
    values: dict[str, float] = {}
    for text in settings:
        name, _, number = text.rpartition("=")
        try:
            value = float(number if name else "")
        except ValueError:
            raise ValueError(f"--parameter takes NAME=NUMBER, not {text!r}") from None
        name = Labels(known, "parameter").spelled(name.strip(), loose=True)
        if values.setdefault(name, value) is not value:
            raise ValueError(f"--parameter sets {name!r} twice")
    return model.with_parameters(**values)


def variables_named(net: Network, names: list[str] | None) -> list[Label] | None:
    return [net.variable(name, loose=True) for name in names] if names else None


def spelled_nodes(diagram: InfluenceDiagram, names: list[str] | None) -> list[Label] | None:
    labels = Labels(diagram.variables, "variable")
    return [labels.spelled(name, loose=True) for name in names] if names else None


def parse_size(text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError(f"--memory-limit takes a size such as 500MB or 2GiB, not {text!r}")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return float(number) * (1024 if binary else 1000) ** power


def option_group(name: str, build: Command, without: str = "") -> Callable[[Command], Command]:
    """A decorator that gives a command the options of `build`, and their result as its parameter `name`.

    A result that is a context manager is entered for as long as the command runs.
    """
    shared = {option: p for option, p in inspect.signature(build).parameters.items() if option != without}

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]

        @functools.wraps(command)
        def with_options(**given: Any) -> Any:
            built = build(**{option: given.pop(option) for option in shared})
            with built if isinstance(built, AbstractContextManager) else nullcontext(built) as value:
                return command(**given, **{name: value})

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
    threads: ThreadsOption = None,
) -> dict[str, Any]:
    return {"memory_limit": parse_size(memory_limit), "time_limit": time_limit, "threads": threads}


uses_engine = option_group("limits", _limits)
"""Gives a command --memory-limit and its kin, as keyword arguments for `Engine` in its parameter `limits`."""


@contextmanager
def running_engine(net: Network, limits: dict[str, Any]) -> Iterator["Engine"]:
    """An engine whose long queries show a progress bar until the block ends."""
    from diffbayes.inference import Engine

    with progress_bar("Summing") as report:
        yield Engine(net, **limits, progress=report)


def scheduler_client(address: str | None) -> AbstractContextManager[Any]:
    """A connection to the Dask scheduler at `address`, if there is one."""
    if address is None:
        return nullcontext()
    from diffbayes.cluster import connect

    return connect(address)
