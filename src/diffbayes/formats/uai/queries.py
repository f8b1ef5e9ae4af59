"""UAI's evidence files, and its MAR and PR answers."""

import math
import warnings
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import FormatError
from diffbayes.formats.common.text import decode
from diffbayes.formats.uai.numbers import Numbers, without_comments


def read_evidence(content: bytes, encoding: str | None) -> dict[int, int]:
    """Reads `n v1 x1 ... vn xn`, and the older layout that puts a count of samples in front."""
    text = without_comments(decode(content, encoding))
    with Numbers(text) as numbers:
        return _findings(numbers, text)


def _findings(numbers: Numbers, text: str) -> dict[int, int]:
    count = numbers.integer("the number of findings")
    if count > 1 and _has_a_sample_a_line(text, count):
        raise FormatError(f"the file holds several samples; split it into {count:,} files of one each")
    if count == 0 and len(numbers):
        warnings.warn(
            "the evidence file declares 0 findings; the numbers after that are ignored", stacklevel=2
        )
        return {}
    if count == 1 and len(numbers) % 2:
        count = numbers.integer("the number of findings")
    if len(numbers) != 2 * count:
        raise FormatError(
            f"{count:,} findings need {2 * count:,} numbers, but {len(numbers):,} follow. "
            "A file of several samples must be split into one file for each"
        )
    evidence: dict[int, int] = {}
    for _ in range(count):
        variable = numbers.integer("a variable")
        state = numbers.integer("its state", variable)
        if evidence.setdefault(variable, state) != state:
            raise FormatError(f"it is observed as both {evidence[variable]} and {state}")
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
