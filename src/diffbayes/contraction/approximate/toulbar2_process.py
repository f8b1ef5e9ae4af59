"""The program that runs toulbar2: a pickled problem on standard input, and a pickled answer on its output.

toulbar2 has global state, holds the GIL and takes over signals, so it gets a process of its own. This file
runs as a script, and imports nothing from the package.
"""

import os
import pickle
import sys


def main() -> None:
    import pytoulbar2

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the solver prints
    sizes, costs, digits, seed, seconds = pickle.load(sys.stdin.buffer)
    model = pytoulbar2.CFN(resolution=digits, seed=seed)
    model.Option.elimDegree_preprocessing = 3  # variables with so few neighbours go before the search
    for v, size in enumerate(sizes):
        model.AddVariable(f"x{v}", range(size))
    try:
        for scope, table in costs:
            model.AddFunction(scope, memoryview(table).cast("d").tolist())
    except model.Contradiction:
        found = None
    else:
        # The timer counts processor time. It ends an orphan, and makes SIGINT end the search in good order.
        found = model.Solve(timeLimit=seconds)
    is_complete = not model.Option.limited
    pickle.dump((found and list(found[0]), found and model.GetDDualBound(), is_complete), answers)
    answers.close()


if __name__ == "__main__":
    main()
