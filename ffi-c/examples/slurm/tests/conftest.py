import re

import pytest
from testbed import cluster


@pytest.fixture(scope="module")
def daemons(request):
    with cluster(request.module.SITE) as testbed:
        yield testbed


@pytest.fixture
def slurm(daemons):
    """An idle cluster, on which the plugin must log no error."""
    daemons.log_start = len(daemons.log())
    yield daemons
    daemons.clear()
    assert "error: schedlet" not in daemons.news()


@pytest.fixture
def no_failed_start(slurm):
    """Slurm would stop a misplaced job, so only this shows that the kernel chose well."""
    yield
    failed = re.findall(r"JobId=(\d+) could not start", slurm.news())
    assert not failed, slurm.control(f"show job {failed[0]}") + slurm.news()
