"""What `sensitivity` and the tornado both need, on any Bayesian network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from diffbayes.analysis.quantity import Halves, Quantity
from diffbayes.inference import Engine, Evidence

if TYPE_CHECKING:
    from diffbayes.analysis.numeric.named import NamedParameters


@contextmanager
def studied(
    engine: Engine, case: Evidence, quantity: Quantity
) -> Iterator[tuple[Halves, list["NamedParameters"]]]:
    """The derivatives by the table entries; and the named parameters and the coefficients, if it has any."""
    is_named = bool(getattr(engine.net, "named_parameters", None))
    if not (engine._numeric or is_named):
        yield Halves.of_tables(engine, case, quantity), []
        return
    from diffbayes.analysis.numeric.named import NamedParameters  # which load SciPy
    from diffbayes.analysis.numeric.partials import numeric_halves
    from diffbayes.analysis.numeric.queries import Queries

    with Queries(engine) as queries:
        posterior = queries.answer(case, [quantity.target])
        if engine._numeric:
            halves = numeric_halves(queries, case, quantity, posterior)
        else:
            halves = Halves.of_tables(engine, case, quantity)
        others = [NamedParameters(queries, case, quantity, posterior)] if is_named else []
        if engine._numeric and (members := engine._numeric.solver.members):
            from diffbayes.analysis.numeric.learned import Coefficients

            others.append(Coefficients(members, queries, case, quantity, posterior))
        yield halves, [each for each in others if each.values]
