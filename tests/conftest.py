import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The imported libraries live to the end, so the garbage collector need not walk through them again."""
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    if not os.environ.get("DIFFBAYES_DATA"):
        pytest.skip("DIFFBAYES_DATA does not name the folder of reference data")
    return Path(os.environ["DIFFBAYES_DATA"]).resolve()
