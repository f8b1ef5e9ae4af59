"""The list of commands, and what happens when one fails.

Command modules import pandas, scikit-learn and the extras inside their functions: `query` must not wait
for them.
"""

import atexit
import copy
import gc
import logging
import os
import re
import signal
import sys
import warnings
from functools import cache
from typing import Annotated, Any, NoReturn

import typer

from diffbayes import __version__
from diffbayes.cli.analyse import explain, next_observation, sensitivity
from diffbayes.cli.compile import compile_kernels
from diffbayes.cli.convert import convert
from diffbayes.cli.decide import decide
from diffbayes.cli.discover import discover
from diffbayes.cli.effect import effect
from diffbayes.cli.evaluate import evaluate
from diffbayes.cli.explore import explore, serve
from diffbayes.cli.filter import filter_steps
from diffbayes.cli.fit import fit
from diffbayes.cli.info import info
from diffbayes.cli.learn import learn
from diffbayes.cli.query import query
from diffbayes.cli.report import report
from diffbayes.cli.rows import impute, predict, score, surprise
from diffbayes.cli.sample import sample
from diffbayes.cli.streams import guard_streams
from diffbayes.cli.terminal import note

app = typer.Typer(
    help="Learn Bayesian networks from tables or build them, ask them questions, and estimate effects.",
    epilog="Example: diffbayes query asia -e smoke=yes -e xray=yes -t lung",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command(epilog="Example: diffbayes discover patients.csv --tier age,sex -o net.json")(discover)
app.command(epilog="Example: diffbayes effect rows.csv --cause drug --outcome ill --tier age,sex")(effect)
app.command(epilog="Example: diffbayes query asia -e smoke=yes -e xray=yes -t lung")(query)
app.command(epilog="Example: diffbayes explain asia -t lung -e smoke=yes -e xray=yes")(explain)
app.command(epilog="Example: diffbayes sensitivity asia -t lung=yes -e xray=yes --goal 0.3")(sensitivity)
app.command("next", epilog="Example: diffbayes next asia -t lung -e dysp=yes --cost xray=5")(next_observation)
app.command(epilog="Example: diffbayes decide oil -e test=yes -e result=open --information")(decide)
app.command(epilog="Example: diffbayes sample asia -n 1000 --seed 1 -o cases.csv")(sample)
app.command(epilog="Example: diffbayes learn asia cases.csv -o learned.bif")(learn)
app.command(epilog="Example: diffbayes info asia")(info)
app.command(epilog="Example: diffbayes score asia cases.csv -t lung -o scores.csv")(score)
app.command("filter", epilog="Example: diffbayes filter pump.json log.csv --id unit -t wear")(filter_steps)
app.command(epilog="Example: diffbayes impute asia cases.csv -o filled.csv")(impute)
app.command(epilog="Example: diffbayes surprise asia cases.csv -o surprise.csv")(surprise)
app.command(epilog="Example: diffbayes fit wine.csv --target quality -o model.json")(fit)
app.command(epilog="Example: diffbayes predict model.json new.csv -o predictions.csv")(predict)
app.command(epilog="Example: diffbayes evaluate wine.csv --target quality -m TAN -m 'KDB(k=3)'")(evaluate)
app.command(epilog="Example: diffbayes convert alarm.bif.gz alarm.xdsl")(convert)
app.command(epilog="Example: diffbayes report asia -t lung -e smoke=yes -e xray=yes -o report.html")(report)
app.command(epilog="Example: diffbayes explore asia")(explore)
app.command(epilog="Example: diffbayes serve asia --port 8765")(serve)
app.command("compile", epilog="Example: diffbayes compile queries")(compile_kernels)
for _command in app.registered_commands:  # or the list of commands would cut each line short
    _command.short_help = (_command.callback.__doc__ or "").partition("\n")[0]

# Three commands are called otherwise in Python, and answer to those names too.
_LIBRARY_NAMES = {"learn-network": "discover", "fit-tables": "learn", "rank-observations": "next"}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"diffbayes {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@cache
def _flags() -> set[str]:
    commands = getattr(typer.main.get_command(app), "commands", {}).values()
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


def _for_command(name: str) -> typer.Typer:
    """The app with that command alone, if it has one: setting them all up takes longer than most queries."""
    commands = {each.name or getattr(each.callback, "__name__", ""): each for each in app.registered_commands}
    if (command := copy.copy(commands.get(_LIBRARY_NAMES.get(name, name)))) is None:
        return app
    command.name = name
    narrowed = copy.copy(app)
    narrowed.registered_commands = [command]
    return narrowed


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
            _for_command(sys.argv[1] if sys.argv[1:] else "")(prog_name="diffbayes")
        finally:
            library.removeHandler(notes)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        sys.exit(1)
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else error)
    except (ValueError, MemoryError, ImportError) as error:
        _fail(str(error) or "out of memory")
