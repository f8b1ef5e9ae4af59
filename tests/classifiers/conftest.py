import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def mixed():
    """Dependent numbers, categories and flags with a tenth of the cells blank, and their classes."""
    rng, rows = np.random.default_rng(0), 400
    label = rng.integers(0, 3, rows)
    size = label + rng.normal(size=rows)
    weight = size * (label - 0.8) + rng.normal(size=rows) * 0.5
    frame = pd.DataFrame(
        {
            "size": size,
            "weight": weight,
            "colour": np.array(["red", "green", "blue", "grey"])[
                (label + (size > 1) + rng.integers(0, 2, rows)) % 4
            ],
            "ripe": pd.array(weight + rng.normal(size=rows) > 0.5, dtype="boolean"),
            "price": size - weight + label + rng.normal(size=rows) * 0.5,
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1), pd.Series(
        np.array(["pear", "apple", "fig"])[label], name="fruit"
    )
