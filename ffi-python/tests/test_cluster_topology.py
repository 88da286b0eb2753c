"""Levels, zones and alignment, as Python names them."""

import copy
import pickle

import pytest

import schedlet as sl
from test_snapshots import resealed

ZONES = [sl.Zone(cores=range(4), memory=32), sl.Zone(cores="60-67", memory=64)]
GPUS = [sl.Device("gpu", index, zone=index // 2, link="ab"[index % 2]) for index in range(4)]


def racks():
    """Two blocks of two racks of two nodes, whose cores cross a word of 64."""
    cluster = sl.Cluster(levels=["block", "rack"])
    for node in range(8):
        labels = {"block": node // 4, "rack": node // 2}
        cluster.add_node(node, labels=labels, zones=ZONES, devices=GPUS)
    return cluster


def whole(name, members, **keywords):
    return sl.Job(name, cpu=12, members=members, **keywords)


def only(plan):
    (placement,) = plan.placements
    return placement


def test_levels_are_named_from_the_widest_and_end_in_the_node():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=2)
    assert cluster.levels == ()
    assert cluster.plan(sl.Job("pair", cpu=1, members=2, required="node")).nodes == ("n", "n")
    cluster.set_levels([*"abcdefgh", "node"])
    assert cluster.levels == tuple("abcdefgh")
    assert "levels: a, b" in repr(cluster)


def test_a_level_keeps_its_name_while_no_node_has_it():
    cluster = sl.Cluster(levels="rack")
    for index in range(50):
        cluster.add_node("n", labels={f"label {index}": 1})
        cluster.remove_node("n")
    assert sl.Cluster.load(cluster.save()).levels == cluster.levels == ("rack",)


def test_a_level_can_go_once_no_job_names_it():
    cluster, job = racks(), whole("gang", 2, required="rack")
    cluster.place(job)
    with pytest.raises(sl.StateError, match="job 'gang' still names the level 'rack'"):
        cluster.set_levels(["block"])
    assert cluster.levels == ("block", "rack")
    cluster.release(job)
    plan = cluster.plan(job)
    cluster.set_levels(["block"])
    with pytest.raises(sl.StalePlanError):
        cluster.commit(plan)
    with pytest.raises(sl.InputError, match="no level 'rack', only block, node"):
        cluster.plan(job)
    cluster.set_levels(["rack"])
    assert cluster.plan(job).nodes == (0, 1)


def test_refusals_and_waits_say_what_the_best_domain_could_hold():
    cluster = racks()
    never = cluster.plan(whole("large", 3, required="rack"))
    assert (never.reason, never.domain) == ("never", sl.DomainRoom("rack", 2, 3))
    assert "the best rack has room for 2 of 3 members" in str(never)
    assert pickle.loads(pickle.dumps(never)).domain == never.domain
    assert cluster.plan(whole("thin", 5, spread=("rack", 1))).domain == (None, 4, 5)
    assert cluster.plan(sl.Job("lone", cpu=13)).domain is None

    cluster.adopt(whole("running", 2, time_limit=50), [0, 4])
    cluster.submit(whole("gang", 4, required="block"))
    assert not cluster.round(0).starts
    wait = cluster.why_waiting("gang")
    assert (wait.domain, wait.expected_start) == (("block", 3, 4), 50)


def test_a_gang_resizes_by_whole_segments_within_its_domain():
    cluster = racks()
    cluster.place(whole("gang", 2, required="block", segment=("rack", 2)))
    with pytest.raises(sl.InputError, match="resized to whole ones"):
        cluster.resize("gang", 3)
    assert cluster.resize("gang", 4).nodes == (2, 3)
    assert cluster.resize("gang", 6).domain.level == "block"


def test_an_aligned_job_gets_cores_by_number_and_its_amounts_as_asked():
    cluster = racks()
    plan = cluster.place(sl.Job("job", cpu=5.5, memory=8, gpu=1, align="single"))
    placement = only(plan)
    assert placement.amounts == {"cpu": 5.5, "memory": 8}
    assert placement.cores == tuple(range(60, 66))
    assert placement.zones == {1: {"cpu": 6, "memory": 8}}
    assert str(plan) == "job on 0 with cpu 5.5, memory 8, gpu 2, cores 60-65"
    assert cluster.job("job").placements == pickle.loads(pickle.dumps(plan)).placements
    assert cluster.node(0).free == {"cpu": 6.5, "memory": 88, "gpu": 3}
    assert cluster.node(0).zones == tuple(ZONES)


def test_a_zone_that_only_gives_a_device_is_listed_for_aligned_members_alone():
    floating, aligned = sl.Request(gpu=1), sl.Request(memory=1, gpu=2, align="prefer")
    second = sl.Alternatives((sl.Request(gpu=5), 2), sl.Request(gpu=1, align="single"))
    gang = sl.Gang((floating, 2), aligned, second, one_per_node=True)
    zones = [it.zones for it in racks().plan(sl.Job("gang", gang)).placements]
    assert zones == [{}, {}, {0: {"memory": 1}, 1: {}}, {0: {}}]


def test_an_exclusive_aligned_job_gets_every_zone():
    placement = only(racks().plan(sl.Job("job", cpu=1, exclusive=True, align="prefer")))
    assert placement.amounts == {"cpu": 12, "memory": 96}
    assert placement.zones == {0: {"cpu": 4, "memory": 32}, 1: {"cpu": 8, "memory": 64}}


def test_two_types_may_give_their_link_groups_one_name():
    cluster = sl.Cluster()
    devices = [sl.Device("gpu", index, link=index // 2) for index in range(4)]
    cluster.add_node("n", devices=[*devices, sl.Device("nic", "a", link=0)])
    cluster.adopt(sl.Job("first", gpu=1), sl.Seat("n", ["1"]))
    plan = cluster.plan(sl.Job("pair", gpu=2, nic=1, align="strict"))
    assert [it.name for it in only(plan).devices] == ["2", "3", "a"]


def test_a_node_has_the_sums_of_its_zones_unless_it_is_given_amounts():
    cluster = sl.Cluster()
    cluster.add_node("n", zones=ZONES, memory=90)
    assert cluster.node("n").capacity == {"cpu": 12, "memory": 90}
    cluster.update_node("n", zones=[sl.Zone(cores=[it, 1023 - it]) for it in range(8)])
    assert cluster.node("n").capacity == {"cpu": 16, "memory": 90}
    cluster.update_node("n", labels={"rack": 1})
    assert only(cluster.plan(sl.Job("job", cpu=2, align="single"))).cores == (0, 1023)


def test_an_adopted_job_keeps_the_cores_that_it_is_pinned_to():
    cluster, job = racks(), sl.Job("job", cpu=2, memory=4, align="prefer")
    cluster.adopt(job, sl.Seat(0, cores=[60, 64]))
    assert only(cluster.job("job")).zones == {1: {"cpu": 2, "memory": 4}}
    rest = cluster.plan(sl.Job("rest", cpu=6, align="single"), only=0)
    assert only(rest).cores == (61, 62, 63, 65, 66, 67)
    with pytest.raises(sl.StateError, match="cannot move to another zone"):
        cluster.update_node(0, zones=ZONES[::-1])


def test_cores_stay_held_while_the_cluster_grows():
    cluster = sl.Cluster()
    cluster.add_node("plain", cpu=1)
    cluster.add_node("small", zones=sl.Zone(cores=range(2)))
    job = sl.Job("first", cpu=1, align="single")
    assert only(cluster.place(job, only="small")).cores == (0,)
    cluster.set_levels(["hall", "block", "rack"])
    for node in range(40):
        cluster.add_node(node, zones=[sl.Zone(cores=[node * 20 + it]) for it in range(8)])
    assert only(cluster.plan(job.named("second"), only="small")).cores == (1,)
    assert only(cluster.plan(job.named("second"), only="plain"))[-2:] == ((), {})


def busy():
    cluster = racks()
    cluster.place(sl.Job("pinned", cpu=3, memory=5, gpu=2, align="strict", time_limit=60))
    topology = {"required": "block", "preferred": "rack", "segment": ("rack", 2)}
    cluster.submit(whole("runs", 4, spread=("node", 1), time_limit=90, **topology))
    cluster.submit(whole("waits", 4, align="prefer", **topology))
    assert len(cluster.round(0).starts) == 1
    return cluster


def future(cluster):
    """Whatever the nodes and jobs are called."""
    nodes, first = cluster.nodes, cluster.jobs[0]
    plans = [cluster.job(first), cluster.plan(sl.Job("more", cpu=2, gpu=2, align="strict"))]
    cluster.release(first)
    plans += cluster.round(60).starts
    return [
        [(nodes.index(it.node), it.cores, it.zones, [d.position for d in it.devices]) for it in own]
        for own in (plan.placements for plan in plans)
    ]


@pytest.mark.parametrize(
    "restored",
    [copy.copy, lambda it: pickle.loads(pickle.dumps(it)), lambda it: sl.Cluster.load(it.save())],
)
def test_a_restored_cluster_keeps_its_levels_and_zones(restored):
    cluster = busy()
    other = restored(cluster)
    assert other.levels == ("block", "rack")
    assert [*map(other.node, other.nodes)] == [*map(cluster.node, cluster.nodes)]
    assert other.job("waits") == cluster.job("waits")
    assert other.why_waiting("waits").domain == ("block", 2, 4)
    assert len(expected := future(cluster)) == 3
    assert future(other) == expected


def test_another_hosts_snapshot_has_numbers_for_levels_and_keeps_its_zones():
    cluster = busy()
    unnamed = resealed(cluster.save().replace(b"schedlet-python", b"another-program"))
    other = sl.Cluster.load(unnamed, resources=cluster.resources)
    block, rack = other.levels
    gang = other.job(other.jobs[1]).job.request
    assert (gang.required, gang.segment, gang.spread) == (block, (rack, 2), ("node", 1))
    assert other.job(other.jobs[0]).job.request.align == "strict"
    assert other.node(other.nodes[0]).zones == tuple(ZONES)
    for node in other.nodes:
        other.update_node(node)
    assert future(sl.Cluster.load(other.save())) == future(cluster)


def test_an_earlier_snapshot_keeps_amounts_that_are_called_as_the_new_keywords():
    cluster = sl.Cluster()
    cluster.add_node("n", alixn=2, devices=sl.Device("gpu", 0, lixk=3))
    cluster.place(sl.Job("job", alixn=1))
    earlier = cluster.save().replace(b'python":3', b'python":2')
    loaded = sl.Cluster.load(
        resealed(earlier.replace(b"alixn", b"align").replace(b"lixk", b"link"))
    )
    assert loaded.job("job").job.request == sl.Request(amounts={"align": 1})
    assert loaded.node("n").devices[0].device == sl.Device("gpu", 0, attributes={"link": 3})


@pytest.mark.parametrize(
    ("value", "other"),
    [
        (sl.Zone(cores=[0, 1, 2, 9], memory="8G"), sl.Zone(cores=[0, 1, 2], memory="8G")),
        (sl.Device("gpu", 0, zone=0, link="a"), sl.Device("gpu", 0, link="a")),
        (sl.Device("gpu", 0, link=0), sl.Device("gpu", 0, link=1)),
        (sl.Request(cpu=1, align="strict"), sl.Request(cpu=1)),
        (whole("job", 4, required="a", segment=["b", 2]), whole("job", 4, required="a")),
        (whole("job", 4, preferred="a", spread=("b", 2)), whole("job", 4, spread=("b", 2))),
    ],
)
def test_descriptions_print_and_pickle_as_themselves(value, other):
    assert eval(repr(value), vars(sl)) == pickle.loads(pickle.dumps(value)) == value != other


ONE = sl.Request(cpu=1)
MISTAKES = {
    "'node' is the last level": lambda it: it.set_levels(["node", "rack"]),
    "the level 'rack' is given twice": lambda it: it.set_levels(["rack", "rack"]),
    "may have 8 levels, not 9": lambda it: it.set_levels([*"abcdefghi"]),
    "no level 'rakc'.*Did you mean 'rack'": lambda it: it.plan(whole("j", 2, required="rakc")),
    "5 members do not make segments of 2": lambda it: whole("j", 5, segment=("rack", 2)),
    "spread must be a level and a number": lambda it: whole("j", 2, spread="rack"),
    "members of a spread must be a whole": lambda it: whole("j", 2, spread=("rack", 0)),
    "give required to the Gang": lambda it: sl.Job("j", sl.Gang(ONE), required="rack"),
    "unlike members may have": lambda it: it.plan(
        sl.Job("j", sl.Gang(ONE, sl.Request(cpu=2), preferred="rack"))
    ),
    "no least size": lambda it: it.plan(whole("j", 4, segment=("rack", 2), members_min=2)),
    "align must be 'prefer'": lambda it: sl.Request(align=True),
    "cores must list their numbers": lambda it: sl.Zone(cores=8),
    "from 0 to 1023, not 1024": lambda it: sl.Zone(cores=range(10**12)),
    "'3-1' is not a list of cores": lambda it: sl.Zone(cores="3-1"),
    "must be a Zone": lambda it: it.add_node("n", zones=[range(4)]),
    "has 9 zones": lambda it: it.add_node("n", zones=[sl.Zone(cores=[n]) for n in range(9)]),
    "more than one zone: 0-3": lambda it: it.add_node("n", zones=[ZONES[0]] * 2),
    "cores already count as": lambda it: it.add_node("n", zones=sl.Zone(cores=[0], cpu=1)),
    "divides a, b, c, d": lambda it: it.add_node("n", zones=sl.Zone(a=1, b=1, c=1, d=1)),
    "'gpu' is a device type": lambda it: it.add_node("n", zones=sl.Zone(new=1, gpu=1)),
    "no zone 1 for its gpu '2'": lambda it: it.update_node(0, zones=ZONES[0]),
    "node 0 has no core 4": lambda it: it.adopt(
        sl.Job("j", cpu=1, align="prefer"), sl.Seat(0, cores=[4])
    ),
    "only with align": lambda it: it.adopt(sl.Job("j", cpu=1), sl.Seat(0, cores=[0])),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(message):
    def facts(it):
        return it.levels, it.jobs, it.resources, [*map(it.node, it.nodes)]

    cluster = racks()
    with pytest.raises(sl.InputError, match=message):
        MISTAKES[message](cluster)
    assert facts(cluster) == facts(racks())
