"""The switches and blocks of topology.conf."""

from dataclasses import replace

import pytest
from daemons import Site

# The leaves' nodes are interleaved, so that taking nodes in their order would be wrong.
SITE = Site(
    nodes=[""] * 8,
    settings={"TopologyPlugin": "topology/tree"},
    switches="""\
SwitchName=odd Nodes=n[1,3,5]
SwitchName=even Nodes=n[2,4,6]
SwitchName=spine Switches=odd,even
SwitchName=island Nodes=n[7-8]
""",
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_job_is_packed_under_the_fewest_switches(slurm):
    slurm.runs(slurm.submit("-w n1 -c4"))
    assert slurm.runs(slurm.submit("-N3 -c4")) == "n[2,4,6]"


def test_no_job_spans_switches_that_nothing_joins(slurm):
    filler = slurm.submit("-w n[1-4] -c4")
    slurm.runs(filler)
    job = slurm.submit("-N4 -c4")
    slurm.waits(job, "it has booked room")
    slurm.finish(filler)
    assert "7" not in slurm.runs(job)


def test_a_job_waits_for_one_switch_for_as_long_as_it_says(slurm):
    odd, even = slurm.submit("-w n1 -c4"), slurm.submit("-w n2 -c4")
    slurm.runs(odd, even)
    hasty = slurm.submit("-N3 -c4 --switches=1@0:05")
    slurm.runs(hasty)
    assert int(slurm.field(hasty, "StartTime")) >= int(slurm.field(hasty, "SubmitTime")) + 5
    slurm.finish(hasty)

    patient = slurm.submit("-N3 -c4 --switches=1@5:00")
    slurm.waits(patient, "it has booked room")
    slurm.finish(even)
    assert slurm.runs(patient) == "n[2,4,6]"


def test_a_job_keeps_to_one_block_or_to_whole_segments(slurm):
    if slurm.release() == "22.05":
        pytest.skip("this release has no blocks")
    blocks = "BlockName=odd Nodes=n[1,3,5,7]\nBlockName=even Nodes=n[2,4,6,8]\nBlockSizes=4,8\n"
    slurm.site = replace(SITE, settings={"TopologyPlugin": "topology/block"}, switches=blocks)
    slurm.reconfigure()
    slurm.runs(slurm.submit("-w n[1,3] -c4"), filler := slurm.submit("-w n[2,4] -c4"))
    three = slurm.submit("-N3 -c4")
    slurm.waits(three, "it has booked room")
    slurm.control(f"hold {three}")
    pairs = slurm.submit("-N4 -c4 --segment=2")
    assert slurm.runs(pairs) == "n[5-8]"

    slurm.finish(pairs, filler)
    slurm.control(f"release {three}")
    assert not set(slurm.runs(three)) & set("1357-")
