"""The limits of associations and QOS, and Slurm's multifactor priority."""

import pytest
from daemons import Site
from sites import PLUGIN_PARAMETERS

SITE = Site(
    nodes=["", "", "", "Gres=gpu:small:4"],
    partitions={"one": "Nodes=n1"},
    settings={
        "PriorityType": "priority/multifactor",
        "PriorityWeightFairshare": "10000",
        "PriorityWeightQOS": "100000",
        "PriorityDecayHalfLife": "60",
        "PriorityCalcPeriod": "1",
    },
    accounting=[
        "add qos high Priority=10",
        "add qos single MaxJobsPerUser=1",
        "add qos roomy GrpTRES=cpu=12",
        "add qos onegpu MaxTRESPerUser=gres/gpu=1",
        "modify account root set QOS+=high,single,roomy,onegpu",
        "add account faculty GrpTRES=cpu=4",
        "add account physics,biology Parent=faculty",
        "add account billed GrpTRES=billing=4",
        "add account timed GrpTRESRunMins=cpu=50",
        "add account lean GrpTRES=mem=1000",
        "add account free,changing,busy,rested",
        "add user root Account=physics,biology,billed,timed,lean,free,changing,busy,rested",
        "add user nobody Account=free",
    ],
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


@pytest.mark.parametrize(
    ("holder", "barred", "reason"),
    [
        ("-A physics", "-A biology", "AssocGrpCpuLimit"),
        ("-A billed", "-A billed", "AssocGrpBilling"),
        ("-A timed", "-A timed", "AssocGrpCPURunMinutesLimit"),
        ("-A free -q single", "-A free -q single", "QOSMaxJobsPerUserLimit"),
    ],
)
def test_a_job_that_a_limit_bars_holds_nobody_up(slurm, holder, barred, reason):
    first = slurm.submit(f"{holder} -w n1 -c4 --time=10")
    slurm.runs(first)
    wide = slurm.submit(f"{barred} -N4 --time=10")
    slurm.waits(wide, reason)
    # A booking for the wide job would keep this one out.
    other = slurm.submit("-A free -N3 -c4 --time=60 --nice=50000")
    slurm.runs(other)
    slurm.finish(other, first)
    slurm.runs(wide)


def test_a_limit_counts_each_user_apart(slurm):
    options = "-A free -q onegpu --gpus=1"
    slurm.runs(slurm.submit(options))
    slurm.waits(slurm.submit(options), "QOSMaxGRESPerUser")
    slurm.runs(slurm.submit(options, user="nobody"))


def test_a_limit_of_a_qos_replaces_that_of_an_account(slurm):
    jobs = [slurm.submit("-A physics -q roomy -c4") for _ in range(4)]
    slurm.runs(*jobs[:3])
    slurm.waits(jobs[3], "QOSGrpCpuLimit")


def test_a_job_that_names_two_qos_takes_the_one_that_is_open(slurm):
    if slurm.release() == "22.05":
        pytest.skip("this release takes one QOS")
    slurm.runs(slurm.submit("-A free -q single"))
    job = slurm.submit("-A free -q single,roomy")
    slurm.runs(job)
    assert slurm.field(job, "QOS") == "roomy"


def test_an_exclusive_job_is_charged_only_the_memory_that_it_asks_for(slurm):
    slurm.runs(*(slurm.submit("-A lean --exclusive --mem=500") for _ in range(2)))
    slurm.waits(slurm.submit("-A lean --mem=500"), "AssocGrpMemLimit")


def test_changes_to_a_limit_are_followed(slurm):
    slurm.manage("modify account changing set GrpJobs=1")
    slurm.until(lambda: "GrpJobs=1(" in slurm.control("show assoc_mgr accounts=changing"))
    first, second = slurm.submit("-A changing"), slurm.submit("-A changing")
    slurm.runs(first)
    slurm.waits(second, "AssocGrpJobsLimit")
    slurm.manage("modify account changing set GrpJobs=2")
    slurm.runs(second)


def order_of_starts(slurm, filler, jobs):
    """The jobs all want the filler's node."""
    slurm.waits(jobs[-1], "schedlet: ")
    (slurm.folder / "stop-turn").touch()
    slurm.finish(filler)
    slurm.reach("COMPLETED", *jobs)
    (slurm.folder / "stop-turn").unlink()
    return [job for job in slurm.starts() if job in jobs]


def test_jobs_go_by_the_weights_and_the_past_usage_that_sprio_shows(slurm):
    filler = slurm.submit("-A busy -p one -c4")
    slurm.runs(filler)
    terms = ["-A busy", "-A rested", "-A busy -q high"]
    busy, rested, high = jobs = [slurm.submit(f"{it} -p one -c4 -J turn") for it in terms]
    # The controller works out usage when it starts, as it does at each pass.
    slurm.reconfigure()
    slurm.until(lambda: int(slurm.field(rested, "Priority")) > int(slurm.field(busy, "Priority")))
    assert order_of_starts(slurm, filler, jobs) == [high, rested, busy]


def test_a_job_that_gains_priority_takes_over_a_booking(slurm):
    filler = slurm.submit("-A free -p one -c4 --time=5")
    slurm.runs(filler)
    first, second = jobs = [slurm.submit("-A free -p one -c4 --time=5 -J turn") for _ in range(2)]
    slurm.waits(first, "it has booked room")
    slurm.control(f"update jobid={second} priority=900000")
    assert order_of_starts(slurm, filler, jobs) == [second, first]


@pytest.mark.parametrize("stops", [True, False])
def test_small_jobs_pass_one_that_a_limit_holds_unless_the_site_says_no(slurm, stops):
    slurm.reconfigure(SchedulerParameters=PLUGIN_PARAMETERS + ",assoc_limit_stop" * stops)
    slurm.runs(slurm.submit("-A physics -c2"))
    slurm.waits(slurm.submit("-A physics -c4"), "AssocGrpCpuLimit")
    small = slurm.submit("-A physics --nice=50000")
    if stops:
        slurm.waits(small, "ahead of it")
    else:
        slurm.runs(small)
