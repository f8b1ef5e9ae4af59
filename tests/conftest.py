import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.sweeps import SWEEPS, sweeping

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sweep", choices=[*SWEEPS, "first"], help="who answers, in tests that do not say")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_sweeps"):
        metafunc.parametrize("sweep", SWEEPS, indirect=True)


@pytest.fixture(autouse=True)
def sweep(request):
    """No test depends on those before it. Commands and the manual start in NumPy, as their users do."""
    default = "first" if request.path.parent.name == "cli" or request.path.stem == "test_docs" else "kernels"
    way = getattr(request, "param", None) or request.config.getoption("--sweep", None) or default
    with sweeping(way):
        yield way


@pytest.fixture(autouse=True, scope="module")
def _short_collections():
    """Libraries and caches live to the end, so the garbage collector need not walk through them again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data."""
    if not os.environ.get("DIFFBAYES_DATA"):
        pytest.skip("DIFFBAYES_DATA does not name the folder of reference data")
    return Path(os.environ["DIFFBAYES_DATA"]).resolve()
