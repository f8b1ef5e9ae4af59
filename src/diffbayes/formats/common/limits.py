"""How large a network file may be. Readers check a declared size before they allocate anything for it."""

import math
from collections.abc import Sequence

from diffbayes.errors import FormatError

MAX_BYTES = 512 * 2**20
"""Of a file, once unpacked."""

MAX_ENTRIES = 50_000_000
"""Of all tables together, counting the entries that a default row or a noisy-MAX node implies."""

MAX_STATES = 2_000_000
"""Of all variables together in a UAI file, where one number declares any count of them."""

MAX_AXES = 64
"""Of one table: NumPy's own limit."""

MAX_NESTING = 100
"""Of XML elements, parentheses in a NET file, and tuples in a label."""


def refuse_many_states(count: int) -> None:
    if count > MAX_STATES:
        raise FormatError(f"{count:,} states in all are past the limit of {MAX_STATES:,}")


class EntryBudget:
    """Counts the entries of one network's tables."""

    def __init__(self) -> None:
        self._spent = 0

    def spend(self, shape: Sequence[int]) -> None:
        """Raises if the network has no room for a table of this shape."""
        if len(shape) > MAX_AXES:
            raise FormatError(f"a table over {len(shape):,} variables is past the limit of {MAX_AXES}")
        size = math.prod(shape)
        self._spent += size
        if self._spent > MAX_ENTRIES:
            count = f"{size:,}" if size < 10**15 else f"about 1e{math.log10(size):.0f}"
            raise FormatError(
                f"a table of {count} entries takes the network past the limit of {MAX_ENTRIES:,} in all"
            )
