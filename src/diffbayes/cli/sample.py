"""`diffbayes sample`."""

from typing import Annotated, Any

import numpy as np
import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import (
    EncodingOption,
    NetworkArgument,
    ParameterOption,
    load_network,
    running_engine,
    uses_engine,
)
from diffbayes.cli.table_options import OutputOption, VerbatimOption

_CELLS_AT_ONCE = 1 << 22


@uses_engine
@takes_evidence
def sample(
    network: NetworkArgument,
    rows: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many cases to draw.")] = 10,
    seed: Annotated[int | None, typer.Option(min=0, help="The same seed gives the same cases.")] = None,
    output: OutputOption = None,
    numbers: Annotated[
        bool, typer.Option("--numbers", help="Give values in place of the names of intervals.")
    ] = False,
    verbatim: VerbatimOption = False,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Draw cases from the posterior."""
    from diffbayes.datafiles.writing import is_delimited, write_table
    from diffbayes.formats.notation import Notation
    from diffbayes.streaming.styles import written

    net = load_network(network, encoding, parameter)
    findings = given.about(net)
    rng = np.random.default_rng(seed)
    at_once = max(1, _CELLS_AT_ONCE // (1 + len(net.variables)))
    notation = Notation.of(getattr(net, "notation", None))
    measured = [
        v
        for v in notation.columns
        if v in net.states and (numbers or v in net._numeric or v not in net.intervals)
    ]
    styles = {
        v: notation.style(v) for v in measured if is_delimited(output) and not notation.style(v).is_plain
    }
    semicolons = bool(styles) and notation.separator == ";"  # which tell readers what 1.234 means
    with (
        running_engine(net, limits) as engine,
        write_table(output, [network], verbatim, semicolons=semicolons) as write,
    ):
        for start in range(0, max(rows, 1), at_once):
            cases = engine.sample(min(at_once, rows - start), findings, rng, numbers=numbers)
            cases = cases.astype(dict.fromkeys(cases.columns[cases.dtypes == "O"], str))
            for v, style in styles.items():
                if cases[v].dtype.kind in "iufM":
                    cases[v] = written(cases[v], style).to_pandas()
            write(cases.rename(columns=str))
