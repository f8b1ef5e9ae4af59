"""The zeros of a network's tables, which stay unless rows contradict them."""

import warnings
from contextlib import suppress

import numpy as np

from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.learning.parameters.training import Training

_LAST_RESORT = 1e-100  # in place of a zero, so that only a row with no other explanation goes through it
_REOPENED = 1e-3  # where EM starts a contradicted zero: the rest of its column keeps its meaning
_MAX_NAMED = 5


def reopened(training: Training, adjustable: np.ndarray) -> np.ndarray:
    """The network's entries, with a little in place of the zeros that rows contradict. Warns of those."""
    net = training.net
    given = training.given
    against = training.seen * (given == 0) * training.flags(lambda v: net._nodes[v].is_table)
    for at in np.flatnonzero(against * ~adjustable)[:1]:
        v, text = _described(training, at)
        raise ImpossibleEvidenceError(f"some rows are impossible under the fixed table of {v!r}: {text}")
    start = np.where(against > 0, _REOPENED, given)
    # Rows with empty cells may have several ways out. The most used ones are opened, until all have one.
    while training.expect and (closed := adjustable & (start == 0)).any():
        with suppress(ImpossibleEvidenceError):
            training.expect(start)
            break
        needed = training.expect(np.where(closed, _LAST_RESORT, start))[0] * closed
        start[closed & (needed >= needed.max() / 2)] = _REOPENED
    if len(changed := np.flatnonzero(start != given)):
        texts = [_described(training, at)[1] for at in changed[:_MAX_NAMED]]
        more = f"; and {len(changed) - _MAX_NAMED:,} more" if len(changed) > _MAX_NAMED else ""
        warnings.warn(
            "some rows contradict zeros of the network, which are therefore learned too: "
            f"{'; '.join(texts)}{more}",
            stacklevel=5,
        )
    return start


def _described(training: Training, entry: int) -> tuple[object, str]:
    """The entry's variable, and the entry in words."""
    net = training.net
    ends = np.cumsum([table.size for _, table in net.parameters])
    scope, table = net.parameters[at := int(ends.searchsorted(entry, "right"))]
    states = np.unravel_index(entry - ends[at] + table.size, table.shape)
    own, *given = (f"{v}={net.states[v][state]}" for v, state in zip(scope, states, strict=True))
    node = net._nodes[scope[0]]
    phrase = node.setting_phrase if given else node.no_setting_phrase
    return scope[0], f"{own} {phrase.format(', '.join(given))}".strip()
