import tempfile
from pathlib import Path

import pytest
from testbed import Testbed


@pytest.fixture(scope="session")
def daemons():
    # munged wants a socket that anyone can reach, which pytest's private folders would prevent.
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        Path(folder).chmod(0o755)
        testbed = Testbed(Path(folder))
        try:
            testbed.start()
            yield testbed
        finally:
            testbed.stop(*(name for name in testbed.daemons if name != "munged"))
            testbed.stop(*testbed.daemons)


@pytest.fixture
def slurm(daemons):
    """An idle cluster, on which the plugin must log no error."""
    start = len(daemons.log())
    yield daemons
    daemons.clear()
    assert "error: schedlet" not in daemons.log()[start:]


@pytest.fixture
def no_failed_start(slurm):
    """Slurm would stop a misplaced job, so only this shows that the kernel chose well."""
    start = len(slurm.log())
    yield
    assert "could not start" not in slurm.log()[start:]
