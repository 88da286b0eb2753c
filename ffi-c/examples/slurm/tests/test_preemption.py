"""The site's own PreemptType, PreemptMode, grace times and exemptions."""

import pytest
from daemons import Site

SITE = Site(
    nodes=["", "", "", ""],
    partitions={
        "urgent": "Nodes=ALL PriorityTier=2",
        "urgent1": "Nodes=n1 PriorityTier=2",
        "urgent2": "Nodes=n2 PriorityTier=2",
        "guarded": "Nodes=n1 PriorityTier=2",
        "safe": "Nodes=ALL PreemptMode=OFF",
        "graceful": "Nodes=ALL GraceTime=8 PreemptMode=CANCEL",
    },
    settings={"PreemptType": "preempt/partition_prio", "PreemptMode": "REQUEUE"},
    accounting=[
        "add qos scavenger,plain",
        "add qos exempt PreemptExemptTime=1:00:00",
        "add qos mighty Priority=10 Preempt=scavenger",
        "modify account root set QOS+=scavenger,plain,exempt,mighty",
        "add account capped GrpTRES=cpu=4",
        "add account billed GrpTRES=billing=4",
        "add user root Account=capped,billed",
    ],
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_higher_tier_evicts_only_what_it_needs(slurm):
    protected = [slurm.submit("-p safe -c4"), slurm.submit("-q exempt -c4")]
    others = [slurm.submit("-c4") for _ in range(2)]
    slurm.runs(*protected, *others)
    slurm.runs(slurm.submit("-p urgent -c4"))
    assert len(slurm.evicted()) == 1
    slurm.runs(slurm.submit("-p urgent -c4"))
    slurm.waits(slurm.submit("-p urgent -c4"), "schedlet: ")
    assert sorted(slurm.evicted()) == sorted(others) == sorted(slurm.having("PENDING", others))


@pytest.mark.parametrize(
    ("account", "options", "reason"),
    [
        ("capped", "-c4", "AssocGrpCpuLimit"),
        ("capped", "--exclusive", "AssocGrpCpuLimit"),
        ("billed", "-c4", "AssocGrpBilling"),
    ],
)
def test_a_job_that_a_limit_bars_evicts_nobody(slurm, account, options, reason):
    own, innocent = slurm.submit(f"-A {account} -w n2 -c2"), slurm.submit("-w n1 -c4")
    slurm.runs(own, innocent)
    barred = slurm.submit(f"-A {account} -p urgent1 {options}")
    slurm.waits(barred, reason)
    assert slurm.evicted() == []

    slurm.finish(own)
    slurm.runs(barred)
    assert slurm.evicted() == [innocent]


@pytest.mark.parametrize(
    ("rule", "lifted"),
    [
        ("AllowAccounts=billed", "AllowAccounts=ALL"),
        ("DenyAccounts=capped", "DenyAccounts=billed"),
        ("AllowQos=mighty", "AllowQos=ALL"),
        ("DenyQos=plain", "DenyQos=mighty"),
    ],
)
def test_a_job_evicts_nobody_in_a_partition_that_is_closed_to_it(slurm, rule, lifted):
    innocent = slurm.submit("-w n1 -c4")
    slurm.runs(innocent)
    barred = slurm.submit("-A capped -q plain -p guarded -c4 --hold")
    slurm.control(f"update PartitionName=guarded {rule}")
    slurm.control(f"release {barred}")
    # This job's reason shows that rounds have run since.
    slurm.waits(slurm.submit("-w n1 -c4"), "schedlet: ")
    assert slurm.evicted() == []

    slurm.control(f"update PartitionName=guarded {lifted}")
    slurm.runs(barred)
    assert slurm.evicted() == [innocent]
    slurm.reconfigure()


def test_a_victim_has_its_grace_time_and_nobody_else_is_evicted_meanwhile(slurm):
    jobs = [slurm.submit("-p graceful -c4") for _ in range(4)]
    slurm.runs(*jobs)
    urgent = slurm.submit("-p urgent -c4")
    (victim,) = slurm.until(slurm.evicted)
    slurm.runs(urgent)
    assert int(slurm.field(urgent, "StartTime")) >= int(slurm.field(urgent, "SubmitTime")) + 8
    assert slurm.jobs()[victim].state == "PREEMPTED"
    assert slurm.evicted() == [victim]


def test_a_restart_while_a_victim_exits_evicts_nobody_else(slurm):
    slurm.runs(*(slurm.submit("-c4") for _ in range(4)))
    (slurm.folder / "linger").touch()
    urgent = slurm.submit("-p urgent -c4")
    slurm.until(slurm.evicted)
    slurm.control(f"update jobid={urgent} priority=5000")
    slurm.waits(urgent, "have not yet exited")
    slurm.reconfigure()
    # This job's reason shows that rounds have run since.
    slurm.waits(slurm.submit("-N4 -c4"), "schedlet: ")
    (slurm.folder / "linger").unlink()
    slurm.runs(urgent)
    assert len(slurm.evicted()) == 1


def test_a_job_that_names_two_partitions_evicts_in_one(slurm):
    slurm.runs(slurm.submit("-w n1 -c4"), slurm.submit("-w n2 -c4"))
    slurm.runs(slurm.submit("-p urgent1,urgent2 -c4"))
    assert len(slurm.evicted()) == 1


def test_a_lower_tier_is_suspended_and_resumed_where_the_site_says_so(slurm):
    slurm.reconfigure(PreemptMode="SUSPEND,GANG")
    low = slurm.submit("-w n1 -c4")
    slurm.runs(low)
    urgent = slurm.submit("-p urgent1 -c4")
    slurm.runs(urgent)
    slurm.reach("SUSPENDED", low)
    slurm.finish(urgent)
    slurm.reach("RUNNING", low)
    assert slurm.starts().count(low) == 1


def test_a_qos_evicts_only_those_that_it_lists(slurm):
    slurm.reconfigure(PreemptType="preempt/qos")
    scavenger = slurm.submit("-q scavenger -c4")
    slurm.runs(scavenger, *(slurm.submit("-q plain -c4") for _ in range(3)))
    slurm.waits(slurm.submit("-q plain -p urgent -c4"), "schedlet: ")
    assert slurm.evicted() == []
    slurm.runs(slurm.submit("-q mighty -c4"))
    slurm.waits(slurm.submit("-q mighty -c4"), "schedlet: ")
    assert slurm.evicted() == [scavenger]
