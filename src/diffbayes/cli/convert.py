"""`diffbayes convert`: a network from one file format to another."""

import os
import warnings
from pathlib import Path
from typing import Annotated

import typer

from diffbayes.cli.options import EncodingOption, ParameterOption, load_model, with_parameters
from diffbayes.cli.terminal import note
from diffbayes.formats.files import FORMATS, format_of, naming_errors
from diffbayes.network import InfluenceDiagram, Network
from diffbayes.storage import Model, load, save
from diffbayes.temporal import DynamicNet


def convert(
    source: Annotated[str, typer.Argument(help="A network file, a saved classifier, or an example's name.")],
    target: Annotated[Path, typer.Argument(help="The file to write; a name that ends in .gz is compressed.")],
    source_format: Annotated[
        str | None,
        typer.Option("--from", metavar="FORMAT", help="The source's format, if its extension does not tell."),
    ] = None,
    target_format: Annotated[
        str | None,
        typer.Option("--to", metavar="FORMAT", help=f"The target's format: {', '.join(FORMATS)}."),
    ] = None,
    parameter: ParameterOption = None,
    encoding: EncodingOption = None,
    member: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Write only this network of a classifier, counting from 0."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="Unroll a dynamic network into the variables NAME_0, NAME_1, ..."
        ),
    ] = None,
) -> None:
    """Convert between BIF, XMLBIF, Hugin NET, GeNIe XDSL, Netica, UAI and JSON, and say what is lost."""
    with naming_errors(target):
        target_format = format_of(target, target_format)
    if target.exists() and os.path.exists(source) and target.samefile(source):
        raise ValueError(
            f"{target} is the source; other tools' own settings in it would be lost, so name another file"
        )
    if source_format is None:
        model = load_model(source, encoding)
    else:
        model = load(source, format=source_format, encoding=encoding)
    model = with_parameters(model, parameter)
    if steps is not None:
        if not isinstance(model, DynamicNet):
            raise ValueError(f"--steps is for a dynamic network, and {source} holds none")
        model = model.unroll(steps, "{}_{}")
    save(model if member is None else _member(model, member), target, format=target_format)
    note(f"Wrote {target}.")


def _member(model: Model, number: int) -> Model:
    if isinstance(model, InfluenceDiagram | DynamicNet):
        kind = "a dynamic network" if isinstance(model, DynamicNet) else "an influence diagram"
        raise ValueError(f"--member is for a classifier, but this is {kind}")
    networks = [model] if isinstance(model, Network) else model.networks_
    if number >= len(networks):
        raise ValueError(f"--member must be from 0 to {len(networks) - 1}, not {number}")
    if not isinstance(model, Network) and (len(networks) > 1 or model.ensemble_.exponents is not None):
        warnings.warn("this network's posteriors are not the classifier's predictions", stacklevel=2)
    return networks[number]
