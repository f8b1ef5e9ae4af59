"""The UAI competition's formats: networks, evidence, and the MAR and PR answers.

There are no names: variables and states are the integers 0, 1, ...
"""

import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import FormatError, NetworkError, brief
from diffbayes.formats.limits import MAX_AXES, MAX_STATES, EntryBudget
from diffbayes.formats.rows import without_tiny_negatives
from diffbayes.formats.text import child_last, decode, is_number, number_rows, parse_numbers
from diffbayes.network import BayesNet, Label, MarkovNet, Network

_WORD = re.compile(r"\S+")
_ROUNDING = 1e-5
"""A BAYES file is a Bayesian network only if normalising its rows cannot move log Z by more than this."""


class _Numbers:
    """The numbers of a file from `offset` on, taken in order."""

    def __init__(self, text: str, offset: int = 0) -> None:
        self._text, self._offset, self._taken = text, offset, 0
        try:
            self._values = parse_numbers(text[offset:])
        except FormatError as error:
            word = next(word for word in _WORD.finditer(text, offset) if not is_number(word[0]))
            error.line = text.count("\n", 0, word.start()) + 1
            raise

    def __len__(self) -> int:
        return len(self._values) - self._taken

    def error(self, reason: str, variable: int | None = None, back: int = 1) -> FormatError:
        """An error on the line of the number taken `back` numbers ago."""
        word = next(islice(_WORD.finditer(self._text, self._offset), max(self._taken - back, 0), None), None)
        line = self._text.count("\n", 0, word.start() if word else self._offset) + 1
        return FormatError(reason, line=line, variable=variable)

    def integer(self, what: str, variable: int | None = None, least: int = 0, most: int = 2**53) -> int:
        if not len(self):
            raise self.error(f"the file ends before {what}: is it cut short?", variable)
        value = self._values[self._taken]
        self._taken += 1
        if not (value.is_integer() and least <= value <= most):
            span = f"from {least:,} to {most:,}" if most < 2**53 else f"of at least {least}"
            raise self.error(f"{what} must be a whole number {span}, not {value:.15g}", variable)
        return int(value)

    def entries(self, count: int, what: str, variable: int | None) -> np.ndarray:
        values = np.frombuffer(self._values)[self._taken : self._taken + count]
        self._taken += len(values)
        if len(values) < count:
            raise self.error(f"the file ends inside {what}: is it cut short?", variable)
        if values.min() < 0:
            values = without_tiny_negatives(values, axis=None)
        if not (values.min() >= 0 and values.max() < np.inf):
            at = int(np.argmin(np.isfinite(values) & (values >= 0)))
            raise self.error(
                f"{what} has the entry {values[at]}, negative or not finite", variable, count - at
            )
        return values


def _without_comments(content: bytes, encoding: str | None) -> str:
    return re.sub(r"#[^\n]*", "", decode(content, encoding))


def read(content: bytes, encoding: str | None) -> Network:
    text = _without_comments(content, encoding)
    kind = _WORD.search(text)
    if not kind or kind[0].upper() not in ("BAYES", "MARKOV"):
        line = text.count("\n", 0, kind.start() if kind else 0) + 1
        raise FormatError(
            f"expected BAYES or MARKOV, found {brief(kind[0]) if kind else 'nothing'}", line=line
        )
    directed = kind[0].upper() == "BAYES"
    numbers = _Numbers(text, kind.end())

    count = numbers.integer("the number of variables", least=1)
    sizes = [numbers.integer("the number of states", v, least=1) for v in range(count)]
    if sum(sizes) > MAX_STATES:
        raise numbers.error(f"{sum(sizes):,} states in all are past the limit of {MAX_STATES:,}")
    budget = EntryBudget()
    scopes = [
        _read_scope(numbers, at, sizes, budget) for at in range(numbers.integer("the number of factors"))
    ]
    factors = []
    for at, scope in enumerate(scopes):
        shape, child = [sizes[v] for v in scope], scope[-1] if directed and scope else None
        size = numbers.integer(f"the size of table {at}", child)
        if size != math.prod(shape):
            raise numbers.error(f"table {at} has {size:,} entries, but needs {math.prod(shape):,}", child)
        factors.append((scope, numbers.entries(size, f"table {at}", child).reshape(shape)))
    if len(numbers):
        raise numbers.error(f"{len(numbers):,} numbers are left over after the last table", back=0)

    states = {v: range(size) for v, size in enumerate(sizes)}
    if directed and _drift(table for _, table in factors) <= _ROUNDING:
        try:
            return as_bayes_net(states, factors)
        except NetworkError:
            pass
    return MarkovNet(states, factors)


def _read_scope(numbers: _Numbers, at: int, sizes: list[int], budget: EntryBudget) -> list[int]:
    count = numbers.integer(f"the number of variables in factor {at}", most=MAX_AXES)
    scope = [numbers.integer(f"a variable of factor {at}", most=len(sizes) - 1) for _ in range(count)]
    if len(set(scope)) < count:
        raise numbers.error(f"factor {at} lists it twice", max(scope, key=scope.count))
    try:
        budget.spend([sizes[v] for v in scope])
    except FormatError as error:
        raise numbers.error(error.reason, scope[-1] if scope else None) from None
    return scope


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
    if sum(sizes) > MAX_STATES:
        raise FormatError(f"{sum(sizes):,} states in all are past the limit of {MAX_STATES:,}")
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


def read_evidence(content: bytes, encoding: str | None) -> dict[int, int]:
    """Reads `n v1 x1 ... vn xn`, and the older layout that puts a count of samples in front."""
    text = _without_comments(content, encoding)
    numbers = _Numbers(text)
    count = numbers.integer("the number of findings")
    if count > 1 and _has_a_sample_a_line(text, count):
        raise numbers.error(f"the file holds several samples; split it into {count:,} files of one each")
    if count == 0 and len(numbers):
        warnings.warn(
            "the evidence file declares 0 findings; the numbers after that are ignored", stacklevel=2
        )
        return {}
    if count == 1 and len(numbers) % 2:
        count = numbers.integer("the number of findings")
    if len(numbers) != 2 * count:
        raise numbers.error(
            f"{count:,} findings need {2 * count:,} numbers, but {len(numbers):,} follow. "
            "A file of several samples must be split into one file for each"
        )
    evidence: dict[int, int] = {}
    for _ in range(count):
        variable = numbers.integer("a variable")
        state = numbers.integer("its state", variable)
        if evidence.setdefault(variable, state) != state:
            raise numbers.error(f"it is observed as both {evidence[variable]} and {state}", variable)
    return evidence


def _has_a_sample_a_line(text: str, count: int) -> bool:
    """Only the lines tell: the numbers of several samples can happen to make one sample too."""
    _, *rest = text.split(maxsplit=1)
    lines = [words for line in "".join(rest).splitlines() if (words := line.split())]
    return len(lines) == count and all(len(words) == 1 + 2 * float(words[0]) for words in lines)


def mar_text(marginals: Iterable[ArrayLike]) -> str:
    """The MAR answer, from the marginals of all variables in order, observed ones included.

    >>> print(mar_text([[0.25, 0.75], [0, 1, 0]]), end="")
    MAR
    2 2 0.25 0.75 3 0.0 1.0 0.0
    """
    rows = [np.asarray(marginal, dtype=np.float64).tolist() for marginal in marginals]
    return f"MAR\n{len(rows)} " + " ".join(" ".join(map(repr, [len(row), *row])) for row in rows) + "\n"


def pr_text(log_evidence: float) -> str:
    """The PR answer, from the natural logarithm of Z. The competition prints it to base 10.

    >>> print(pr_text(math.log(100)), end="")
    PR
    2.0
    """
    return f"PR\n{float(log_evidence) / math.log(10)!r}\n"
