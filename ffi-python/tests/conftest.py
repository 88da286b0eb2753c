import os
import signal
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of third-party traces, which the repository may not hold."""
    if "SCHEDLET_DATA" not in os.environ:
        pytest.skip("SCHEDLET_DATA is unset")
    return Path(os.environ["SCHEDLET_DATA"])


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A shell's background job, such as a CI run, starts with the signal ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
