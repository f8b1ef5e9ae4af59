"""The list of commands, and what happens when one fails.

Command modules import pandas, scikit-learn and the extras inside their functions, since the help and the
messages load them all.
"""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import warnings
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, NoReturn

import typer

from diffbayes import __version__
from diffbayes.cli.streams import guard_streams
from diffbayes.cli.terminal import note

_COMMANDS = {
    "discover": ("discover:discover", "patients.csv --tier age,sex -o net.json"),
    "effect": ("effect:effect", "rows.csv --cause drug --outcome ill --tier age,sex"),
    "query": ("query:query", "asia -e smoke=yes -e xray=yes -t lung"),
    "explain": ("analyse:explain", "asia -t lung -e smoke=yes -e xray=yes"),
    "sensitivity": ("analyse:sensitivity", "asia -t lung=yes -e xray=yes --goal 0.3"),
    "next": ("analyse:next_observation", "asia -t lung -e dysp=yes --cost xray=5"),
    "decide": ("decide:decide", "oil -e test=yes -e result=open --information"),
    "sample": ("sample:sample", "asia -n 1000 --seed 1 -o cases.csv"),
    "learn": ("learn:learn", "asia cases.csv -o learned.bif"),
    "info": ("info:info", "asia"),
    "score": ("rows:score", "asia cases.csv -t lung -o scores.csv"),
    "filter": ("filter:filter_steps", "pump.json log.csv --id unit -t wear"),
    "impute": ("rows:impute", "asia cases.csv -o filled.csv"),
    "surprise": ("rows:surprise", "asia cases.csv -o surprise.csv"),
    "fit": ("fit:fit", "wine.csv --target quality -o model.json"),
    "predict": ("rows:predict", "model.json new.csv -o predictions.csv"),
    "evaluate": ("evaluate:evaluate", "wine.csv --target quality -m TAN -m 'KDB(k=3)'"),
    "convert": ("convert:convert", "alarm.bif.gz alarm.xdsl"),
    "report": ("report:report", "asia -t lung -e smoke=yes -e xray=yes -o report.html"),
    "explore": ("explore:explore", "asia"),
    "serve": ("explore:serve", "asia --port 8765"),
    "compile": ("compile:compile_kernels", "queries"),
}
"""Each with its function in this package, and the arguments of an example."""

# Three commands are called otherwise in Python, and answer to those names too.
_LIBRARY_NAMES = {"learn-network": "discover", "fit-tables": "learn", "rank-observations": "next"}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"diffbayes {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def application(wanted: str = "") -> typer.Typer:
    """With that command alone, if it is one: setting them all up takes longer than most queries."""
    app = typer.Typer(
        help="Learn Bayesian networks from tables or build them, ask them questions, and estimate effects.",
        epilog="Example: diffbayes query asia -e smoke=yes -e xray=yes -t lung",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in [wanted] if wanted in _COMMANDS or wanted in _LIBRARY_NAMES else _COMMANDS:
        usual = _LIBRARY_NAMES.get(name, name)
        place, example = _COMMANDS[usual]
        function = resolve_name(f"diffbayes.cli.{place}")
        summary = (function.__doc__ or "").partition("\n")[0]  # or the list of commands would cut it short
        app.command(name, epilog=f"Example: diffbayes {usual} {example}", short_help=summary)(function)
    return app


@cache
def _flags() -> set[str]:
    commands = getattr(typer.main.get_command(application()), "commands", {}).values()
    return {flag for command in commands for parameter in command.params for flag in parameter.opts}


def _with_flags(message: object) -> str:
    """The library names an option as Python does, `sheet` or `dates=day-first`; here it is a flag."""

    def spelled(option: re.Match[str]) -> str:
        if option[0] == "`frequency_weights=False`":
            return "--relative-weights"
        if option[0] == "`remember=False`":
            return "--forget"
        flag = f"--{option[1].replace('_', '-')}"
        return " ".join(filter(None, [flag, option[2]])) if flag in _flags() else option[0]

    return re.sub(r"`(\w+)(?:=([^`]*))?`", spelled, str(message))


def _fail(message: object) -> NoReturn:
    note(f"error: {_with_flags(message)}")
    sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"warning: {_with_flags(message)}")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(_with_flags(record.getMessage()))


def main() -> None:
    """Run a command. Bad input ends in one message on standard error and exit status 1."""
    guard_streams()
    atexit.register(gc.freeze)  # a last search for garbage would take a tenth of a short command's time
    warnings.showwarning = _show_warning
    library = logging.getLogger("diffbayes")
    library.addHandler(notes := _Notes())
    library.setLevel(logging.INFO)
    # Leaving through an exception lets unfinished output files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            application(sys.argv[1] if sys.argv[1:] else "")(prog_name="diffbayes")
        finally:
            library.removeHandler(notes)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        sys.exit(1)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError, ImportError) as error:
        _fail(str(error) or "out of memory")
