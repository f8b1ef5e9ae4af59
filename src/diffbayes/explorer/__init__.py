"""Asking and editing a model in a browser, and answering other programs over HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diffbayes.explorer.outline import Model
    from diffbayes.explorer.widget import Explorer
    from diffbayes.inference.evidence import Findings, Interventions, Likelihoods

__all__ = ["explore"]


def explore(
    model: "Model | None" = None,
    evidence: "Findings" = None,
    likelihoods: "Likelihoods" = None,
    do: "Interventions" = None,
) -> "Explorer":
    """A notebook widget in which to ask and edit a network, an influence diagram or a dynamic network.

    Without a model it starts empty. Its `evidence`, `likelihoods` and `do` are those that the page shows, as
    a query takes them, and its `model` is the edited one. The model that was given stays as it is.
    """
    with needing("notebook", "db.explore"):
        from diffbayes.explorer.widget import Explorer

    return Explorer(model, evidence, likelihoods, do)


@contextmanager
def needing(extra: str, user: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ImportError(
            f'{user} needs {package}: install the extra "{extra}", as in pip install ".[{extra}]"'
        ) from error
