"""Reservations, maintenance and --time-min, and which nodes are preferred."""

import time

import pytest
from daemons import Site

SITE = Site(
    nodes=["Weight=30", "Weight=10", "Weight=20", "Weight=40"],
    partitions={"brief": "Nodes=ALL MaxTime=20"},
    settings={
        "SuspendProgram": "/bin/true",
        "ResumeProgram": "/bin/true",
        "SuspendTime": "36000",
        "SuspendTimeout": "1",
        "ResumeTimeout": "600",
    },
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


def reserve(slurm, name, terms, start="now"):
    slurm.control(f"create reservationname={name} starttime={start} duration=60 {terms}")


def test_only_a_reservations_jobs_use_its_nodes(slurm):
    reserve(slurm, "course", "nodes=n[1-3] users=root")
    assert slurm.runs(slurm.submit("-c4")) == "n4"
    outsider = slurm.submit()
    slurm.waits(outsider, "schedlet: ")
    assert slurm.runs(slurm.submit("--reservation=course -N3")) == "n[1-3]"
    slurm.waits(slurm.submit("--reservation=course -N3 -c4"), "schedlet: ")
    assert slurm.jobs()[outsider].state == "PENDING"


def test_a_job_waits_for_its_reservation_to_begin(slurm):
    reserve(slurm, "soon", "nodes=n4 users=root", start="now+6")
    assert slurm.runs(slurm.submit("--reservation=soon")) == "n4"


def test_a_magnetic_reservation_draws_the_jobs_of_its_users(slurm):
    reserve(slurm, "magnet", "nodes=n[3-4] users=root flags=magnetic")
    drawn = slurm.submit("-N2 -c4")
    assert slurm.runs(drawn) == "n[3-4]"
    assert slurm.field(drawn, "Reservation") == "magnet"
    assert slurm.runs(slurm.submit("-N2 -c4")) == "n[1-2]"

    slurm.finish(drawn)
    slurm.waits(slurm.submit(user="nobody"), "schedlet: ")
    assert slurm.runs(slurm.submit("-N2 -c4")) == "n[3-4]"


def test_only_what_can_end_before_maintenance_starts(slurm):
    reserve(slurm, "upgrade", "nodes=ALL users=root flags=maint", start="now+30minutes")
    long = slurm.submit("--time=60")
    slurm.runs(slurm.submit("--time=20"))
    shortened = slurm.submit("--time=60 --time-min=10")
    slurm.runs(shortened)
    assert "00:25:00" <= slurm.field(shortened, "TimeLimit") <= "00:30:00"
    slurm.waits(slurm.submit("--time=60 --time-min=40"), "schedlet: ")

    slurm.waits(long, "schedlet: ")
    over = slurm.control("show reservation upgrade").split("EndTime=")[1].split()[0]
    assert slurm.field(long, "StartTime") == over


def test_a_floating_reservation_keeps_long_jobs_off_its_nodes(slurm):
    reserve(slurm, "float", "nodes=n[1-3] users=nobody flags=time_float", start="now+30minutes")
    assert slurm.runs(slurm.submit("-c4 --time=60")) == "n4"
    slurm.waits(slurm.submit("-c4 --time=60"), "schedlet: ")
    assert slurm.runs(slurm.submit("-c4 --time=20")) == "n2"


def test_time_min_shortens_a_job_to_fit_a_gap_or_a_partition(slurm):
    slurm.runs(slurm.submit("-N3 -c4 --time=15"))
    slurm.waits(slurm.submit("-N4 -c4 --time=15"), "it has booked room")
    gap = slurm.submit("--time=60 --time-min=5")
    slurm.runs(gap)
    assert "00:10:00" <= slurm.field(gap, "TimeLimit") <= "00:15:00"

    slurm.clear()
    capped = slurm.submit("-p brief --time=60 --time-min=5")
    slurm.runs(capped)
    assert slurm.field(capped, "TimeLimit") == "00:20:00"


def test_maintenance_overrides_a_reservation_that_it_overlaps(slurm):
    reserve(slurm, "course", "nodes=n[1-2] users=root")
    reserve(slurm, "repair", "nodes=n[2-3] users=root flags=maint")
    assert slurm.runs(slurm.submit("--reservation=course --time=5")) == "n1"
    assert slurm.runs(slurm.submit("--reservation=repair -N2 --time=5")) == "n[2-3]"


def test_reserved_cores_and_licences_are_kept(slurm):
    reserve(slurm, "cores", "nodes=n1 corecnt=3 users=root")
    reserve(slurm, "licence", "licenses=solver:1 users=root flags=any_nodes")
    slurm.runs(slurm.submit("-w n1 -L solver"))
    slurm.waits(slurm.submit("-w n1"), "schedlet: ")
    slurm.waits(slurm.submit("-L solver"), "schedlet: ")
    assert slurm.runs(slurm.submit("--reservation=cores -c3")) == "n1"
    slurm.runs(slurm.submit("--reservation=licence -L solver"))


def test_the_lightest_nodes_are_used_first(slurm):
    assert slurm.runs(slurm.submit("-N2 -c4")) == "n[2-3]"
    assert slurm.runs(slurm.submit("-c4")) == "n1"


def state_of(slurm, node):
    return slurm.run("sinfo", "-h", "-n", node, "-p", "all", "--format=%t").strip()


def test_a_node_that_is_powered_down_is_used_last(slurm):
    slurm.stop("n2")
    slurm.control("update nodename=n2 state=power_down_force")
    slurm.until(lambda: state_of(slurm, "n2") == "idle~")
    assert slurm.runs(slurm.submit("-c4")) == "n3"
    assert slurm.runs(slurm.submit("-N2 -c4")) == "n[1,4]"

    last = slurm.submit("-c4")
    slurm.until(lambda: state_of(slurm, "n2").endswith("#"))
    # Slurm believes in the boot only if it comes more than a second after it was asked for.
    time.sleep(2)
    slurm.spawn("n2", "slurmd", "-D", "-b", "-N", "n2")
    assert slurm.runs(last) == "n2"
