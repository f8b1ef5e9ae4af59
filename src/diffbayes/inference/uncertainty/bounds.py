"""From a posterior to the two ends of an interval."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri
from scipy.special.cython_special import betaincinv  # for single numbers, in half the time

from diffbayes.errors import TooLargeError, listed
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.figures import Figure, figure_of
from diffbayes.inference.uncertainty.changes import Linearisation, Linearised
from diffbayes.network import BayesNet, Label

if TYPE_CHECKING:
    from diffbayes.inference.results import Posterior


def bounds(
    shared: Linearisation,
    posterior: "Posterior",
    target: Label,
    level: float,
    minus: "Posterior | None",
    *,
    of_mean: bool,
) -> np.ndarray:
    """(figures, 2): for each state, or for the mean on the scale of the cuts."""
    if not 0 < level < 1:
        raise ValueError(f"an interval's level must be between 0 and 1, such as 0.95, not {level}")
    estimates, (centres, changes, unlearned) = _linearised(shared, posterior, target, of_mean)
    if minus is not None:
        if getattr(minus, "net", None) is not posterior.net and getattr(minus, "net", None) != posterior.net:
            raise ValueError("`minus` must be a posterior of the same network")
        others, found = _linearised(shared, minus, minus._target(target), of_mean)
        if posterior._case and posterior._case.do and len(posterior) == len(posterior.net.variables):
            posterior._case.warn_if_no_path([target])  # which a query of all variables could not say
        estimates = estimates - others
        centres = centres - found.centres
        changes |= {key: changes.get(key, 0) - own for key, own in found.changes.items()}
        unlearned += [v for v in found.unlearned if v not in unlearned]
    _mind_unlearned(shared.net, unlearned)
    variances = sum((np.einsum("fe,fe->f", own, own) for own in changes.values()), np.zeros(len(centres)))
    tail = (1 - level) / 2
    # Smoothing and softening may pull in different ways, so each end starts from the outer of the two.
    if of_mean or minus is not None:
        ends = np.sort([estimates, centres], axis=0) + ndtri([[tail], [1 - tail]]) * np.sqrt(variances)
        return (ends if of_mean else ends.clip(-1, 1)).T
    figures = zip(estimates.tolist(), centres.tolist(), variances.tolist(), strict=True)
    return np.array([_of_probability(*figure, tail) for figure in figures])


def _of_probability(estimate: float, centre: float, variance: float, tail: float) -> tuple[float, float]:
    """Quantiles of beta distributions that are worth as many rows as would give this variance."""
    low = min(estimate, centre, 1.0)
    high = min(max(estimate, centre), 1.0)
    if not variance > 0:
        return low, high
    rows = min(max(centre * (1 - centre) / variance - 1, 1), 1e12)
    # Less than one row in effect cannot tell a small probability from none.
    lower = betaincinv(low * rows + 1e-9, (1 - low) * rows + 1e-9, tail) if low * rows >= 1 else 0
    upper = (
        betaincinv(high * rows + 1e-9, (1 - high) * rows + 1e-9, 1 - tail) if (1 - high) * rows >= 1 else 1
    )
    return min(lower, low), max(upper, high)


def _linearised(
    shared: Linearisation, posterior: "Posterior", target: Label, of_mean: bool
) -> tuple[np.ndarray, Linearised]:
    """With the posterior's own estimates."""
    net = shared.net
    if posterior._engine is None:
        raise ValueError("only the answers of `Engine.query` have intervals")
    case = posterior._case or Evidence(net, posterior.evidence)
    estimates = (
        np.array(posterior._estimate(target, Figure("mean"))[:1]) if of_mean else posterior.array(target)
    )
    is_held = np.count_nonzero(case.weights[net._spans[target]]) == 1
    if target in case.numbers or (is_held and not (of_mean and target in net.intervals)):
        return estimates, Linearised(estimates, {}, [])
    values = np.eye(len(net.states[target]))
    if of_mean and target not in net._numeric:
        values = figure_of(net, target, Figure("mean"), values, ends=case.ranges.get(target))[None]
    if net._is_tabled:
        found = shared.by_tables(case, target, values)
    elif not shared.members:
        raise TooLargeError("a table is too large for intervals in a network with regressions")
    else:
        from diffbayes.inference.uncertainty.points import by_points

        is_number = shared.members.has_number[shared.members.positions[target]]
        if is_held and not is_number:
            found = Linearised(estimates, {}, [])
        else:
            chances = None if of_mean else estimates
            with np.errstate(all="ignore"):
                found = by_points(shared, case, target, None if of_mean and is_number else values, chances)
        if is_number:
            return estimates, found
    if of_mean and target in net.intervals and target not in case.do:
        found.changes["within", target] = shared.parameters.of_interval_means(
            target, posterior.array(target)[None]
        )
    return estimates, found


def _mind_unlearned(net: BayesNet, variables: list[Label]) -> None:
    if unseen := [v for v in variables if v in net.support]:
        raise ValueError(
            f"this answer has no interval: it rests on the table of {listed(unseen)}, and no row showed that "
            "variable with all its parents"
        )
    if variables:
        warnings.warn(
            f"the interval takes the table of {listed(variables)} as exact, since no rows are behind it",
            stacklevel=6,
        )
