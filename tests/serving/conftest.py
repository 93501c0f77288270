import pytest

from tests.serving.rig import Gate, rigged_server


@pytest.fixture(scope="session")
def rigged():
    """Two servers, so that a limit which held only within one process would be noticed."""
    with rigged_server(
        servers=2,
        workers=2,
        max_queue=1,
        max_body_bytes="8MiB",
        max_bytes_in_flight="10MiB",
        worker_memory_bytes="300MiB",
        stall_seconds=60,
    ) as server:
        yield server


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path)
    yield gate
    gate.close_down()
