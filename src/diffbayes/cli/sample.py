"""`diffbayes sample`."""

from typing import Annotated, Any

import numpy as np
import typer

from diffbayes.cli.evidence import EvidenceOptions, takes_evidence
from diffbayes.cli.options import EncodingOption, NetworkArgument, load_network, running_engine, uses_engine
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
    encoding: EncodingOption = None,
    *,
    given: EvidenceOptions,
    limits: dict[str, Any],
) -> None:
    """Draw cases from the exact posterior."""
    from diffbayes.datafiles import write_table

    net = load_network(network, encoding)
    findings, rng = given.about(net), np.random.default_rng(seed)
    at_once = max(1, _CELLS_AT_ONCE // (1 + len(net.variables)))
    with running_engine(net, limits) as engine, write_table(output, [network], verbatim) as write:
        for start in range(0, max(rows, 1), at_once):
            cases = engine.sample(min(at_once, rows - start), findings, rng, numbers=numbers)
            write(cases.astype(dict.fromkeys(cases.columns[cases.dtypes == "O"], str)).rename(columns=str))
