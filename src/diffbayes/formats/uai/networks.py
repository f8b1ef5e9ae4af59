"""Networks in the UAI format: BAYES and MARKOV."""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from diffbayes.errors import FormatError, NetworkError, brief
from diffbayes.formats.common.limits import MAX_AXES, refuse_many_states
from diffbayes.formats.common.text import child_last, decode, number_rows
from diffbayes.formats.uai.numbers import WORD, Numbers, without_comments
from diffbayes.network import BayesNet, Label, MarkovNet, Network

_AGRUM_BAYES = re.compile(r"BAYES\n\d++\n(?:\d++ )++\n\d++\n(?:(?:\d++ )++  # [^\n]*+\n)++\n\n\d++\n  \S")
_AGRUM_MARKOV = re.compile(r"MARKOV\n\d++ # nbr Nodes\n[\d ]++\n\d++ # nbr Factors")
_AGRUM_SCOPE = re.compile(r"^\d++ # \{(\d{1,9}(?:, \d{1,9})*+)\}", re.MULTILINE)
_ROUNDING = 1e-5
"""A BAYES file is a Bayesian network only if normalising its rows cannot move log Z by more than this."""


def read(content: bytes, encoding: str | None) -> BayesNet | MarkovNet:
    original = decode(content, encoding)
    text = without_comments(original)
    kind = WORD.search(text)
    if not kind or kind[0].upper() not in ("BAYES", "MARKOV"):
        line = text.count("\n", 0, kind.start() if kind else 0) + 1
        raise FormatError(
            f"expected BAYES or MARKOV, found {brief(kind[0]) if kind else 'nothing'}", line=line
        )
    directed = kind[0].upper() == "BAYES"
    with Numbers(text, kind.end()) as numbers:
        count = numbers.integer("the number of variables", least=1)
        sizes = [numbers.integer("the number of states", v, least=1) for v in range(count)]
        numbers.at(count)
        refuse_many_states(sum(sizes))
        scopes = [_read_scope(numbers, at, sizes) for at in range(numbers.integer("the number of factors"))]
        scopes = _in_table_order(scopes, original)
        factors = []
        for at, scope in enumerate(scopes):
            shape = [sizes[v] for v in scope]
            child = scope[-1] if directed and scope else None
            size = numbers.integer(f"the size of table {at}", child)
            if size != math.prod(shape):
                raise FormatError(f"table {at} has {size:,} entries, but needs {math.prod(shape):,}")
            factors.append((scope, numbers.entries(size, f"table {at}", child).reshape(shape)))
        if len(numbers):
            numbers.at(numbers.taken)
            raise FormatError(f"{len(numbers):,} numbers are left over after the last table")
    states = {v: range(size) for v, size in enumerate(sizes)}
    if directed:
        try:
            if (drift := _drift(table for _, table in factors)) > _ROUNDING:
                raise NetworkError(
                    f"its rows do not sum to 1: the tables' worst misses add up to {drift:.2g}"
                )
            return as_bayes_net(states, factors)
        except NetworkError as error:
            warnings.warn(
                f"this BAYES file is no Bayesian network ({error}), so it is read as a Markov network with "
                "its tables as they are",
                stacklevel=2,
            )
    return MarkovNet(states, factors)


def _read_scope(numbers: Numbers, at: int, sizes: list[int]) -> list[int]:
    count = numbers.integer(f"the number of variables in factor {at}", most=MAX_AXES)
    scope = [numbers.integer(f"a variable of factor {at}", most=len(sizes) - 1) for _ in range(count)]
    if len(set(scope)) < count:
        raise FormatError(f"factor {at} lists it twice", variable=max(scope, key=scope.count))
    numbers.budget.spend([sizes[v] for v in scope])
    return scope


def _in_table_order(scopes: list[list[int]], text: str) -> list[list[int]]:
    """pyAgrum has the first variable, or parent, fastest. It signs no UAI file, but its layout tells."""
    if _AGRUM_BAYES.match(text):
        ordered = [scope[-2::-1] + scope[-1:] for scope in scopes]
    elif _AGRUM_MARKOV.match(text):
        # Its scopes are in no order. A comment on each table has the true one.
        ordered = [list(map(int, each.split(", ")))[::-1] for each in _AGRUM_SCOPE.findall(text)]
        if list(map(sorted, ordered)) != list(map(sorted, scopes)):
            raise FormatError("pyAgrum wrote this file, but its comments do not give the order of each table")
    else:
        return scopes
    if ordered != scopes:
        warnings.warn(
            "the file has pyAgrum's layout, so its tables are read in pyAgrum's order", stacklevel=2
        )
    return ordered


def _drift(tables: Iterable[np.ndarray]) -> float:
    """A bound on the change in log Z from making every row sum to 1."""
    with np.errstate(over="ignore"):
        return sum(float(np.abs(np.atleast_1d(table).sum(axis=-1) - 1).max()) for table in tables)


def as_bayes_net(
    states: Mapping[Label, Sequence[Label]], factors: Sequence[tuple[Sequence[Label], np.ndarray]]
) -> BayesNet:
    """Each factor as the table of the last variable in its scope."""
    families = {scope[-1]: (scope[:-1], np.moveaxis(table, -1, 0)) for scope, table in factors if scope}
    if not len(families) == len(factors) == len(states):
        raise NetworkError("not every variable has exactly one table")
    return BayesNet({v: families[v][0] for v in states}, {v: families[v][1] for v in states}, states)


def write(net: Network) -> Iterator[str]:
    position = net._variable_labels.positions
    sizes = [len(net.states[v]) for v in net.variables]
    refuse_many_states(sum(sizes))
    if not all(map(_are_positions, (net.variables, *net.states.values()))):
        warnings.warn(
            "UAI holds no names: variables and states are written as their positions 0, 1, ...", stacklevel=2
        )
    directed = isinstance(net, BayesNet)
    factors = [((*s[1:], s[0]), child_last(table)) if directed else (s, table) for s, table in net.factors]
    yield f"{'BAYES' if directed else 'MARKOV'}\n{len(sizes)}\n{' '.join(map(str, sizes))}\n{len(factors)}\n"
    for scope, _ in factors:
        yield " ".join(map(str, (len(scope), *(position[v] for v in scope)))) + "\n"
    for _, table in factors:
        yield f"\n{table.size}\n"
        yield from (f"{row}\n" for row in number_rows(table))


def _are_positions(labels: Iterable[object]) -> bool:
    return all(str(label) == str(at) for at, label in enumerate(labels))
