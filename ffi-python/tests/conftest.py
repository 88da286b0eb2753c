import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of third-party traces, which the repository may not hold."""
    if "SCHEDLET_DATA" not in os.environ:
        pytest.skip("SCHEDLET_DATA is unset")
    return Path(os.environ["SCHEDLET_DATA"])
