import importlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.server import running_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's reference data, which is not part of this repository."""
    folder = os.environ.get("CURVESMITH_REFERENCE_DATA")
    if not folder:
        pytest.skip("CURVESMITH_REFERENCE_DATA does not name the reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def server():
    """A real `curvesmith serve` with default settings."""
    with running_server() as running:
        yield running


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """As in the service. Threads sum in another order, which changes last digits."""
    importlib.import_module("scipy.linalg")  # it brings a BLAS of its own
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    """Engines run as operations run them: overflow and 0/0 are values to inspect, not warnings."""
    with np.errstate(all="ignore"):
        yield
