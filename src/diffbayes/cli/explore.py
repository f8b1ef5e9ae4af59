"""`diffbayes explore` and `diffbayes serve`."""

import os
import secrets
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import EncodingOption, NetworkArgument, ParameterOption, load_model, parse_size
from diffbayes.cli.outputs import PAGE_SUFFIXES, check_output, source_name, write_page
from diffbayes.cli.terminal import note
from diffbayes.examples import DIAGRAMS, EXAMPLES
from diffbayes.explorer import needing
from diffbayes.formats.files import format_of, naming_errors
from diffbayes.network import BayesNet

if TYPE_CHECKING:
    from diffbayes.explorer.session import Session

_KINDS = ("network", "dynamic network", "influence diagram")
_LOOPBACK = "127.0.0.1"
_TOKEN = "DIFFBAYES_TOKEN"
_SHORTEST_TOKEN = 16

HostOption = Annotated[str, typer.Option(metavar="ADDRESS", help="To listen on. Default: this machine only.")]
AllowHostOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Another name by which clients reach it. Repeatable.")
]
MemoryOption = Annotated[
    str | None, typer.Option(metavar="SIZE", help="For one request. Default: a sixteenth of the machine's.")
]
TimeOption = Annotated[float, typer.Option(metavar="SECONDS", help="Refuse a request that takes longer.")]


@takes_evidence
def explore(
    network: Annotated[
        str | None, typer.Argument(help="A model's file, an example's name, or with --new a file to make.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write one HTML file that answers by itself.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Start empty, and save under this name.")] = False,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Of a dynamic network's timeline.")] = 10,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    host: HostOption = _LOOPBACK,
    allow_host: AllowHostOption = None,
    memory_limit: MemoryOption = None,
    time_limit: TimeOption = 30,
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
) -> None:
    """Open a model in a browser, to ask it and to edit it. Without one, start empty."""
    from diffbayes.explorer.cases import Case
    from diffbayes.explorer.outline import asked_network
    from diffbayes.explorer.saving import ModelFile
    from diffbayes.explorer.session import Session

    if output and (new or network is None):
        raise ValueError("--output needs a model to put in the file")
    if new and network is not None:
        _refuse_as_new(Path(network))
    is_file = network is not None and (os.path.isfile(network) or network.lower() not in EXAMPLES | DIAGRAMS)
    file = ModelFile(Path(network)) if network and is_file else ModelFile(None, network or "model")
    model = BayesNet({}, {}) if new or network is None else load_model(network, encoding, _KINDS)
    case = Case.of(given.about(asked_network(model, steps)), steps)
    if output:
        _write_page(model, case, str(network), output)
        return
    session = Session(model, case, file=file, memory_limit=parse_size(memory_limit), time_limit=time_limit)
    try:
        _run(session, host, port, allow_host or [], explores=True, opens=browser)
    finally:
        with session.lock:
            if not session.is_saved:
                note(f"The unsaved changes are in {file.rescue(session.model)}")


def serve(
    network: NetworkArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8765,
    host: HostOption = _LOOPBACK,
    allow_host: AllowHostOption = None,
    memory_limit: MemoryOption = None,
    time_limit: TimeOption = 30,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Answer queries as JSON over HTTP. The token is DIFFBAYES_TOKEN, or else a new one is printed."""
    from diffbayes.explorer.session import Session

    model = load_model(network, encoding, _KINDS, parameter)
    session = Session(model, memory_limit=parse_size(memory_limit), time_limit=time_limit)
    _run(session, host, port, allow_host or [], explores=False, opens=False)


def _refuse_as_new(path: Path) -> None:
    with naming_errors(path):
        format_of(path)
    if os.path.lexists(path):
        raise ValueError(f"{path} exists already; leave out --new to open it")
    if not path.absolute().parent.is_dir():
        raise ValueError(f"there is no folder {path.parent}")


def _write_page(model: Any, case: Any, source: str, output: Path) -> None:
    from diffbayes.explorer.standalone import standalone_page

    if output.suffix.lower() not in PAGE_SUFFIXES:
        raise ValueError(f"--output takes a name that ends in .html, not {output}")
    check_output(output, source)
    write_page(output, standalone_page(model, case, source_name(source)))


def _run(session: "Session", host: str, port: int, names: list[str], *, explores: bool, opens: bool) -> None:
    with needing("serve", "the server"):
        from diffbayes.explorer.guard import LOOPBACK_NAMES, page_address
        from diffbayes.explorer.server import application, listening, server

    token = os.environ.get(_TOKEN) or secrets.token_urlsafe(24)
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token:
        raise ValueError(f"{_TOKEN} must be at least {_SHORTEST_TOKEN} letters, digits or signs")
    ticket = secrets.token_urlsafe(24) if opens else None
    name = f"[{host}]" if ":" in host else host
    with listening(host, port) as listener:
        running = server(application(session, token, [name, *names], explores=explores, ticket=ticket))
        if explores:  # its first answers need no kernels
            threading.Thread(target=session.version(None).prepare, daemon=True).start()
        else:
            session.version(None).prepare()
        if name not in LOOPBACK_NAMES:
            note("warning: other machines can reach this server, and nothing that it sends is encrypted")
        address = f"http://{_LOOPBACK if host in ('0.0.0.0', '') else name}:{listener.getsockname()[1]}"
        if explores:
            print(address + page_address(token), flush=True)
            note("The explorer is at this address. Ctrl-C stops it.")
        else:
            print(f"{address}/", flush=True)
            note("Answering. The routes are described at /openapi.json, and Ctrl-C stops the server.")
            if token != os.environ.get(_TOKEN):
                note(f"Send this header with each request: Authorization: Bearer {token}")
        if ticket:
            _open_browser(f"{address}/open/{ticket}")
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            # The terminal was closed. An exception from here could be taken for a request's own.
            signal.signal(signal.SIGHUP, lambda *_: setattr(running, "should_exit", True))
        with suppress(KeyboardInterrupt):
            running.run([listener])


def _open_browser(address: str) -> None:
    import webbrowser

    # A browser in the terminal would not return.
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
