"""Jobs that carry versions into a cluster: alone, in gangs, in rounds and when they must evict."""

import pickle
from dataclasses import replace

import pytest

from schedlet import Cluster, Device, InputError, Job, Need, Range, Request, StateError
from schedlet.versions import (
    Application,
    BoincClass,
    Context,
    DeviceRecipe,
    Gpu,
    Host,
    OpenCL,
    PlanClass,
    Usage,
    Version,
    Versions,
    add_host,
    job_remaining,
)

GIB = 1 << 30
STRONG = Gpu("nvidia", peak_flops=100e9, memory=12 * GIB)
WEAK = Gpu("nvidia", peak_flops=20e9, memory=2 * GIB)
ONE = PlanClass("one")
CUDA = PlanClass("cuda", cpus=1, devices=[DeviceRecipe("nvidia")], text="--cuda")


def host(cpus, *gpus, **fields):
    return Host(**{"cpus": cpus, "cpu_flops": 1e9, "memory": 64 * GIB, "gpus": gpus} | fields)


def application(*classes):
    return Application([Version(one.name) for one in classes], classes)


def cluster_of(*hosts, **options):
    cluster = Cluster(**options)
    for name, machine in enumerate(hosts):
        add_host(cluster, name, machine)
    return cluster


def got(request, plan):
    """Each member's node, class and devices."""
    return [
        (it.node, request.choice(it).version.plan_class, *(d.position for d in it.devices))
        for it in plan.placements
    ]


def fill(cluster, request, **terms):
    placed = []
    while plan := cluster.place(Job(len(cluster.jobs), request, **terms)):
        placed += got(request, plan)
    return placed


def test_each_job_takes_the_fastest_node_and_version_that_are_left():
    hosts = [host(3, WEAK, STRONG), host(4, cpu_flops=10e9)]
    request = Versions(application(ONE, PlanClass("mt", cpus=3, cpus_min=4), CUDA), hosts)
    assert fill(cluster_of(*hosts), request) == [
        (0, "cuda", 1),
        (1, "mt"),
        (0, "cuda", 0),
        (1, "one"),
        (0, "one"),
    ]


def test_a_core_and_a_gpu_or_sixteen_cores_run_two_of_each_on_thirty_four():
    machine = host(34, replace(STRONG, count=2))
    request = Versions(application(CUDA, PlanClass("mt", threads_max=16)), machine)
    expected = [(0, "cuda", 0), (0, "cuda", 1), (0, "mt"), (0, "mt")]
    assert fill(cluster_of(machine), request) == expected


def test_equal_hosts_share_their_alternatives():
    hosts = [host(1, STRONG) for _ in range(3)]
    request = Versions(application(ONE, CUDA), hosts)
    assert [choice.usage.text for choice in request.choices] == ["--cuda", ""]
    assert fill(cluster_of(*hosts), request) == [(node, "cuda", 0) for node in range(3)]


@pytest.mark.parametrize(
    ("share", "memory", "jobs"), [(1 / 3, 0, 3), (0.1, 4 * GIB, 3), (0.1, 20 * GIB, 1)]
)
def test_a_device_holds_what_its_capacity_and_its_memory_allow(share, memory, jobs):
    part = PlanClass("part", cpus=0.1, devices=[DeviceRecipe("nvidia", share, memory=memory)])
    machine = host(1, STRONG)
    assert len(fill(cluster_of(machine), Versions(application(part), machine))) == jobs


def test_vendors_are_device_types_that_plain_jobs_share():
    machine = host(4, replace(WEAK, kind="amd"), STRONG, WEAK, opencl_cpu=[OpenCL(version=102)])
    classes = CUDA, BoincClass("ati", gpu_type="ati"), BoincClass("cl", opencl=True)
    cluster, request = cluster_of(machine), Versions(application(*classes), machine)
    assert cluster.place(Job("plain", devices=Need("NVIDIA", memory="8G")))
    assert fill(cluster, request) == [(0, "cuda", 2), (0, "ati", 0), (0, "cl"), (0, "cl")]


def test_a_gang_gets_all_of_its_members_or_none():
    hosts = [host(1, WEAK), host(2, STRONG)]
    cluster, request = cluster_of(*hosts), Versions(application(ONE, CUDA), hosts)
    assert not cluster.place(Job("four", request, members=4))
    plan = cluster.place(Job("three", request, members=3))
    assert got(request, plan) == [(1, "cuda", 0), (0, "cuda", 0), (1, "one")]


def test_an_urgent_gang_evicts_those_who_share_its_devices():
    hosts = [host(4, STRONG), host(4, WEAK), host(4)]
    half = replace(CUDA, devices=[DeviceRecipe("nvidia", 0.5)])
    cluster, request = cluster_of(*hosts), Versions(application(CUDA), hosts)
    assert len(fill(cluster, Versions(application(half), hosts), preemptible=True)) == 4
    plan = cluster.place(Job("urgent", request, members=2, priority=1))
    assert sorted(got(request, plan)) == [(0, "cuda", 0), (1, "cuda", 0)]
    assert sorted(victim.job.name for victim in plan.victims) == [0, 1, 2, 3]


def test_what_is_common_joins_every_version():
    machine, cluster = host(8), Cluster(pools={"licence": 1})
    add_host(cluster, "north", machine, labels={"zone": "n"})
    dongle = Device("dongle", "usb")
    add_host(cluster, "south", machine, labels={"zone": "s"}, devices=dongle, disk="1T")
    common = Request(
        cpu=Range(0.5, 2),
        memory=5,
        disk="1G",
        dongle=1,
        pools={"licence": 1},
        selector={"zone": "s"},
    )
    request = Versions(
        application(PlanClass("mt", threads_max=2, memory=GIB)), machine, common=common
    )
    (placement,) = cluster.place(Job("first", request)).placements
    assert (placement.node, placement.devices[0].device) == ("south", dongle)
    assert placement.amounts == {"cpu": 4, "memory": GIB + 5, "disk": 10**9, "licence": 1}
    assert not cluster.place(Job("second", request))


def test_a_job_that_a_round_starts_ends_by_its_flops_and_then_by_its_reports():
    machine = host(1, WEAK)
    cluster, request = cluster_of(machine), Versions(application(ONE, CUDA), machine)
    cluster.submit(Job("it", request, time_limit=20e12 / 1e9), now=50)
    with pytest.raises(StateError, match="job 'it'"):
        job_remaining(cluster, "it")
    cluster.round()
    assert job_remaining(cluster, "it") == pytest.approx(1000)
    assert job_remaining(cluster, "it", now=150, done=0.25) == pytest.approx(750)
    late = job_remaining(cluster, "it", now=200, done=0.25, reported_at=150, exact=True)
    assert late == pytest.approx(250)


def planner(name, machine):
    return Usage(machine.cpus * 2e9, cpus=machine.cpus, text=name)


def test_a_planner_and_a_context_count_and_survive_pickling():
    classes = [BoincClass("mine", user_id=7, projected_flops_scale=9)]
    both = Application([Version("mine"), Version("own")], classes, planner=planner)
    assert [it.usage.text for it in Versions(both, host(2)).choices] == ["own"]
    request = Versions(both, host(2), context=Context(user_id=7), reference_flops=2e9)
    assert request.speeds == (4.5, 2)
    assert pickle.loads(pickle.dumps(request)) == request


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: Versions(application(CUDA), host(1)), "first:\n  cuda: suitable NVIDIA devices"),
        (lambda: Versions(application(ONE), []), "no host can run any version$"),
        (lambda: Versions(application(ONE), ["box"]), "'box' is not a versions.Host"),
        (lambda: Versions([ONE], host(1)), "not a versions.Application"),
        (lambda: Versions(application(ONE), host(1), common={"cpu": 1}), "must be a Request"),
        (lambda: Versions(application(ONE), host(1), reference_flops=0), "must be positive"),
        (lambda: add_host(Cluster(), "box", host(1), cpu=2), "'cpu' is given twice"),
    ],
)
def test_misuse_names_its_cause(misuse, cause):
    with pytest.raises(InputError, match=cause):
        misuse()
