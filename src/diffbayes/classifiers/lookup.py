"""P(class, a row's known features) from a member's tables, without building its network.

Features are visited children first. A family without gaps costs one look-up, with the groups as vector lanes.
A family with gaps leaves a message over its missing parents, which waits at the last of them until that one is
summed out. This needs the other missing parents to be that one's parents too: always so in a tree or k-tree,
often in other structures. Rows where it is not are handed back.

Products are kept as plain numbers beside a lower bound, and are moved into logarithms before they could
underflow.
"""

import math

import numpy as np

from diffbayes.classifiers.family import LEAST_PROBABILITY
from diffbayes.classifiers.member import Member
from diffbayes.runtime.jit import kernel, subroutine

_SMALL = 1e-150  # the product of two such numbers is still a normal float


def look_up(member: Member, states: np.ndarray) -> np.ndarray:
    """log P(class, known features), (rows, classes), for `states` (rows, features) with -1 for a gap.

    NaN in the rows that need the engine.
    """
    sizes, parent_sizes, contexts, _, table_starts = member.layout
    groups = len(member.group_classes)
    is_parent = np.zeros(len(sizes) + 1, bool)
    is_parent[member.parents] = True
    inbox_lines = contexts * parent_sizes * is_parent[:-1]
    inbox_starts = (np.cumsum(inbox_lines) - inbox_lines) * groups
    most_cells = max(contexts.max(), inbox_lines.max())
    features = np.column_stack(
        [
            sizes,
            parent_sizes,
            member.isolated,
            table_starts,
            member.bins.starts[:-1],
            inbox_starts,
            np.argsort(member.order),
        ]
    )
    logs = np.zeros((len(states), member.classes))
    _score_rows(
        states,
        features,
        member.order,
        member.parents,
        member.coarse,
        member.tables,
        member.unit,
        member.isolated_tables,
        member.floors,
        member.prior,
        member.group_classes,
        np.empty(inbox_lines.sum() * groups),
        np.empty(contexts.max() * groups),
        np.empty((2, most_cells), np.int64),
        logs,
    )
    return logs


# The columns of `features`.
_SIZE, _PARENT_SIZE, _ISOLATED, _TABLE, _COARSE, _INBOX, _RANK = range(7)


@kernel
def _score_rows(
    states: np.ndarray,
    features: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    coarse: np.ndarray,
    tables: np.ndarray,
    unit: float,
    isolated_tables: np.ndarray,
    floors: np.ndarray,
    prior: np.ndarray,
    group_classes: np.ndarray,
    inboxes: np.ndarray,
    message: np.ndarray,
    cells: np.ndarray,
    logs: np.ndarray,
) -> None:
    groups = len(prior)
    product, scales = np.empty(groups), np.empty(groups)
    seen = np.empty(len(order), np.int64)  # each feature's state as a parent
    bounds = np.empty(len(order))  # below all that is in a feature's inbox; 0 while that is empty
    for row in range(len(states)):
        for group in range(groups):
            product[group], scales[group] = prior[group], 0.0
        for feature in range(len(order)):
            state = states[row, feature]
            seen[feature] = coarse[features[feature, _COARSE] + state] if state >= 0 else -1
            bounds[feature] = 0.0
        bound, handled = LEAST_PROBABILITY, True
        for rank in range(len(order) - 1, -1, -1):
            feature = order[rank]
            state = states[row, feature]
            if state < 0 and bounds[feature] == 0:
                continue  # nothing known depends on it, so it sums to 1
            if features[feature, _ISOLATED]:
                start = features[feature, _TABLE] + state * logs.shape[1]
                for label in range(logs.shape[1]):
                    logs[row, label] += math.log(isolated_tables[start + label])
                continue
            context, stride, receiver = 0, 1, -1
            for at in range(parents.shape[1]):
                parent = parents[feature, at]
                if parent < 0:
                    break
                if seen[parent] >= 0:
                    context += seen[parent] * stride
                elif receiver < 0 or features[parent, _RANK] > features[receiver, _RANK]:
                    receiver = parent
                stride *= features[parent, _PARENT_SIZE]

            least = floors[feature] if state >= 0 else bounds[feature]
            if state >= 0 and receiver < 0:
                start = features[feature, _TABLE] + (context * features[feature, _SIZE] + state) * groups
                for lane in range(groups):
                    product[lane] *= tables[np.uint64(start + lane)] * unit
            else:
                _write_message(
                    feature,
                    state,
                    seen,
                    features,
                    parents,
                    coarse,
                    tables,
                    unit,
                    groups,
                    inboxes,
                    cells,
                    message,
                )
                if receiver >= 0:
                    handled = _deliver(
                        feature,
                        receiver,
                        context,
                        least,
                        seen,
                        features,
                        parents,
                        message,
                        inboxes,
                        bounds,
                        cells,
                        scales,
                    )
                    if not handled:
                        break
                    continue
                _multiply(product, 0, message, context * groups, groups)
            bound *= least
            if bound < _SMALL:
                bound = _rescale_product(product, scales)
        _sum_groups(product, scales, group_classes, logs[row])
        if not handled:
            logs[row, 0] = np.nan


@subroutine
def _multiply(target: np.ndarray, at: int, source: np.ndarray, start: int, count: int) -> None:
    # Unsigned indices spare the test for negative ones, which would keep the loop from being vectorised.
    for lane in range(count):
        target[np.uint64(at + lane)] *= source[np.uint64(start + lane)]


@subroutine
def _widen(cells: np.ndarray, count: int, size: int, stride: int, other_stride: int) -> int:
    """Repeat the first `count` pairs of offsets for each state of one more variable."""
    for state in range(1, size):
        for cell in range(count):
            cells[0, state * count + cell] = cells[0, cell] + state * stride
            cells[1, state * count + cell] = cells[1, cell] + state * other_stride
    return count * size


@subroutine
def _write_message(
    feature: int,
    state: int,
    seen: np.ndarray,
    features: np.ndarray,
    parents: np.ndarray,
    coarse: np.ndarray,
    tables: np.ndarray,
    unit: float,
    groups: int,
    inboxes: np.ndarray,
    cells: np.ndarray,
    message: np.ndarray,
) -> None:
    """For each context that the row allows: P(state), or for a gap the inbox averaged over the states."""
    size = features[feature, _SIZE]
    cells[0, 0] = cells[1, 0] = 0
    count, known, stride = 1, 0, 1
    for at in range(parents.shape[1]):
        parent = parents[feature, at]
        if parent < 0:
            break
        if seen[parent] < 0:
            count = _widen(cells, count, features[parent, _PARENT_SIZE], stride, 0)
        else:
            known += seen[parent] * stride
        stride *= features[parent, _PARENT_SIZE]
    for cell in range(count):
        context = known + cells[0, cell]
        start, target = features[feature, _TABLE] + context * size * groups, context * groups
        if state >= 0:
            for lane in range(groups):
                message[np.uint64(target + lane)] = tables[np.uint64(start + state * groups + lane)] * unit
            continue
        for lane in range(groups):
            message[np.uint64(target + lane)] = 0.0
        for fine in range(size):
            line = context * features[feature, _PARENT_SIZE] + coarse[features[feature, _COARSE] + fine]
            source, waiting = start + fine * groups, features[feature, _INBOX] + line * groups
            for lane in range(groups):
                term = tables[np.uint64(source + lane)] * unit * inboxes[np.uint64(waiting + lane)]
                message[np.uint64(target + lane)] += term


@subroutine
def _deliver(
    sender: int,
    receiver: int,
    known: int,
    least: float,
    seen: np.ndarray,
    features: np.ndarray,
    parents: np.ndarray,
    message: np.ndarray,
    inboxes: np.ndarray,
    bounds: np.ndarray,
    cells: np.ndarray,
    scales: np.ndarray,
) -> bool:
    """Multiply the message into the receiver's inbox, (contexts, states, groups). False if it cannot be."""
    groups, unmatched = len(scales), 0
    for at in range(parents.shape[1]):
        unmatched += parents[sender, at] >= 0 and seen[parents[sender, at]] < 0
    cells[0, 0], cells[1, 0] = 0, known
    count, line, stride = 1, 0, 1
    for at in range(-1, parents.shape[1]):
        variable = receiver if at < 0 else parents[receiver, at]
        if variable < 0:
            break
        if seen[variable] >= 0:
            line += seen[variable] * stride
        else:
            sender_stride, step = 0, 1
            for other in range(parents.shape[1]):
                if parents[sender, other] == variable:
                    sender_stride = step
                    unmatched -= 1
                    break
                step *= features[parents[sender, other], _PARENT_SIZE]
            count = _widen(cells, count, features[variable, _PARENT_SIZE], stride, sender_stride)
        stride *= features[variable, _PARENT_SIZE]
    if unmatched:
        return False

    inbox = features[receiver, _INBOX] + line * groups
    for cell in range(count):
        target, source = inbox + cells[0, cell] * groups, cells[1, cell] * groups
        if bounds[receiver] == 0:
            for lane in range(groups):
                inboxes[np.uint64(target + lane)] = message[np.uint64(source + lane)]
        else:
            _multiply(inboxes, target, message, source, groups)
    bounds[receiver] = least * (bounds[receiver] or 1.0)
    if bounds[receiver] < _SMALL:
        bounds[receiver] = 1.0
        for group in range(groups):
            top = 0.0
            for cell in range(count):
                top = max(top, inboxes[inbox + cells[0, cell] * groups + group])
            scales[group] += math.log(top)
            for cell in range(count):
                at = inbox + cells[0, cell] * groups + group
                inboxes[at] /= top
                bounds[receiver] = min(bounds[receiver], inboxes[at])
    return bounds[receiver] >= _SMALL


@subroutine
def _rescale_product(product: np.ndarray, scales: np.ndarray) -> float:
    """Move the small entries into `scales`, and give the least that is left."""
    least = 1.0
    for group in range(len(product)):
        if product[group] < _SMALL**0.7:
            scales[group] += math.log(product[group])
            product[group] = 1.0
        least = min(least, product[group])
    return least


@subroutine
def _sum_groups(product: np.ndarray, scales: np.ndarray, group_classes: np.ndarray, logs: np.ndarray) -> None:
    stop = 0
    for label in range(len(logs)):
        start, top, total = stop, -np.inf, 0.0
        while stop < len(product) and group_classes[stop] == label:
            top = max(top, scales[stop])
            stop += 1
        for group in range(start, stop):
            total += (
                product[group] if scales[group] == top else product[group] * math.exp(scales[group] - top)
            )
        logs[label] += top + math.log(total)
