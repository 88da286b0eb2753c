"""A cluster that was saved goes on as if it had not been, in any language."""

import copy
import os
import pickle
import random
import re
import subprocess
import zlib
from fractions import Fraction
from pathlib import Path

import pytest

import schedlet as sl
from test_cluster_random import random_call

ROOT = Path(__file__).parents[2]
# Saved by the first release that had snapshots, from `site()`. It must never be replaced.
KEPT = Path(__file__).parent / "samples/version-1.snapshot"


def site():
    """Has something in every section, and a round to run."""
    settings = sl.RoundSettings(half_life=1000, depth=2)
    cluster = sl.Cluster(pools={"licence": 3}, round_settings=settings, rules=sl.Rules(run_min=5))
    for name in ["a", "b", "c"]:
        gpus = [sl.Device("gpu", it, memory="16G", shareable=True) for it in range(2)]
        cluster.add_node(name, cpu=8, memory="32G", devices=gpus, labels={"rack": name > "a"})
    cluster.add_node(7, cpu=4, groups="Render_A", taints={"spot": "yes"})
    cluster.add_queue("lab", weight=3, caps={"cpu": 20})
    cluster.add_window("upgrade", start=5000, end=6000, nodes=["a", "b"], access="admins")
    fast = sl.Alternatives((sl.Request(cpu=1, gpu=0.5), 3), sl.Request(cpu=2))
    for job in [
        sl.Job("gang", cpu=6, members=2, queue="lab", time_limit=900, pools={"licence": 1}),
        sl.Job("choice", fast, time_limit=300),
        sl.Job("render", cpu=sl.Range(1, 4), groups="render*", tolerations={"spot": "yes"}),
        sl.Job("filler", cpu=7, preemptible=True, time_limit=400),
        sl.Job("paused", cpu=1, memory="1G", selector={"rack": "True"}, time_limit=200),
    ]:
        cluster.submit(job, now=10)
    cluster.round(10)
    cluster.suspend("paused", now=50)
    cluster.submit(sl.Job("wide", cpu=8, members=3, time_limit=100), now=60)
    cluster.submit(sl.Job(99, cpu=1, queue="lab"), now=70, held=True)
    cluster.submit(sl.Job("urgent", cpu=7, priority=5, time_limit=50), now=100)
    cluster.round(100)
    cluster.confirm_exit("filler")
    return cluster


def facts(cluster):
    return (
        cluster.now,
        cluster.rules,
        cluster.round_settings,
        cluster.resources,
        [cluster.node(it) for it in cluster.nodes],
        [cluster.job(it) for it in cluster.jobs],
        [(cluster.standing(it), cluster.past_use(it)) for it in cluster.queues],
        cluster.bookings,
        cluster.windows,
    )


def reloaded(cluster):
    return sl.Cluster.load(cluster.save())


def pickled(cluster):
    return pickle.loads(pickle.dumps(cluster, 0))


def answer(cluster, draw, plans, now):
    try:
        return re.sub(r"considered=\d+", "", repr(random_call(cluster, draw, plans, now)))
    except (sl.InputError, sl.StateError) as error:
        return repr(error)


@pytest.mark.parametrize("restart", [reloaded, pickled])
@pytest.mark.parametrize("seed", range(4))
def test_no_answer_changes(seed, restart):
    steady = sl.Cluster(
        resources=["cpu"],
        device_types={"gpu": ["memory"]},
        pools={"karma": 4},
        machine_pools={"nuke": 2},
        round_settings=sl.RoundSettings(half_life=100),
    )
    steady.add_queue("other")
    restarted, draws, plans = restart(steady), [random.Random(seed) for _ in "ab"], [[], []]
    for now in range(500):
        expected = answer(steady, draws[0], plans[0], now)
        assert answer(restarted, draws[1], plans[1], now) == expected
        if now % 7 == seed % 7:
            restarted, plans = restart(restarted), [[], []]
            assert facts(restarted) == facts(steady)


def test_the_first_version_loads_whole():
    cluster = sl.Cluster.load(KEPT.read_bytes())
    assert cluster.now == 100
    assert (cluster.nodes, cluster.queues) == (("a", "b", "c", 7), ("default", "lab"))
    jobs = {name: cluster.job(name) for name in cluster.jobs}
    assert {name: (it.state, it.submitted, it.deadline) for name, it in jobs.items()} == {
        "gang": ("running", 10, 910),
        "choice": ("running", 10, 110),
        "render": ("running", 10, None),
        "filler": ("waiting", 10, None),
        "paused": ("suspended", 10, None),
        "wide": ("waiting", 60, None),
        99: ("waiting", 70, None),
        "urgent": ("claiming", 100, None),
    }
    assert all(it.job == site().job(name).job for name, it in jobs.items())
    assert (jobs[99].held, jobs["choice"].placements[0].speed) == (True, 3)
    assert (cluster.rules.run_min, cluster.round_settings.half_life) == (5, 1000)
    assert (cluster.standing("lab").weight, cluster.standing("lab").caps) == (3, {"cpu": 20})
    assert cluster.past_use("lab") == pytest.approx(2 / 3 * (1 - 2**-0.09))
    assert cluster.windows["upgrade"][:5] == ("upgrade", 5000, 6000, ("a", "b"), "admins")
    assert cluster.node(7).taints == (("spot", "yes"),)
    assert {name: it.start for name, it in cluster.bookings.items()} == {"wide": 910}
    assert [plan.job.name for plan in cluster.round().starts] == ["urgent"]


@pytest.fixture(params=["Rust", "C"])
def relay(request, tmp_path):
    """`make test-firmware` requires the Rust program's output from the 32-bit boards."""
    command = ["cargo", "run", "-q", "-p", "schedlet-firmware", "--bin=relay"]
    if request.param == "C":
        command, compiler = [tmp_path / "relay"], os.environ.get("CC", "cc")
        flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Iffi-c/include"]
        inputs = ["ffi-c/examples/firmware/c/relay.c", "target/c/libschedlet.a"]
        subprocess.check_call([compiler, *flags, *inputs, "-o", *command], cwd=ROOT)

    def run(snapshot):
        printed = subprocess.check_output(command, input=snapshot.hex(), cwd=ROOT, text=True)
        return [bytes.fromhex(line) for line in printed.split()]

    return run


def test_another_language_runs_the_next_round(relay):
    expected = sl.Cluster.load(KEPT.read_bytes())
    assert expected.round().starts
    named, unnamed = relay(KEPT.read_bytes())
    assert facts(sl.Cluster.load(named)) == facts(expected)

    foreign = sl.Cluster.load(unnamed, resources=expected.resources)
    assert all(isinstance(it, int) for it in [*foreign.jobs, *foreign.nodes])
    for cluster in [foreign, reloaded(foreign), sl.Cluster.load(relay(foreign.save())[0])]:
        assert future(cluster) == future(expected.copy())


def future(cluster):
    """What is free, and which jobs start where, while each job in turn ends."""
    jobs, nodes, seen = cluster.jobs, cluster.nodes, []
    for number, job in enumerate(jobs):
        cluster.release(job)
        cluster.submit(sl.Job(f"new {number}", cpu=3, gpu=1, time_limit=60))
        jobs += (f"new {number}",)
        for plan in cluster.round(200 + number).starts:
            seen.append((jobs.index(plan.job.name), [nodes.index(it) for it in plan.nodes]))
        seen.append([cluster.node(it).free for it in nodes])
    return seen


def resealed(snapshot):
    return snapshot[:-4] + zlib.crc32(snapshot[:-4]).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda it: b"", "not a snapshot|cut"),
        (lambda it: b"name,cpu\n" * 9, "not a snapshot"),
        (lambda it: it[:-1], "cut"),
        (lambda it: it[:900] + bytes([it[900] ^ 1]) + it[901:], "damaged"),
        (lambda it: it[:8] + b"\xff" + it[9:], "newer"),
        (lambda it: resealed(it.replace(b'python":3', b'python":9')), "newer"),
        (lambda it: resealed(it.replace(b'"job_keys"', b'"job_kays"')), "names"),
        (lambda it: resealed(it.replace(b'"paused"', b'"filler"')), "two jobs"),
        (lambda it: "state.bin", "bytes, not str"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_cause(spoil, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.Cluster.load(spoil(site().save()))


def test_no_change_to_the_names_gives_another_error():
    snapshot, draw, refused = site().save(), random.Random(1), 0
    digits = [at for at in range(snapshot.index(b"{"), snapshot.index(b"]}")) if snapshot[at] < 58]
    for at in draw.sample(digits, 600):
        forged = snapshot[:at] + str(draw.randrange(10)).encode() + snapshot[at + 1 :]
        try:
            cluster = sl.Cluster.load(resealed(forged))
        except sl.InputError:
            refused += 1
            continue
        assert facts(cluster)
        assert cluster.round().finished
    assert 0 < refused < 600


def test_equal_clusters_save_equal_bytes():
    assert site().save() == site().save()


class Site(sl.Cluster):
    pass


def test_a_pickle_and_a_deep_copy_keep_what_a_subclass_adds():
    cluster = Site()
    cluster.notes = ["first"]
    cluster.add_node("box", cpu=2)
    cluster.place(sl.Job("third", cpu=Fraction(1, 2)))
    for other in [pickled(cluster), copy.deepcopy(cluster)]:
        assert (type(other), other.notes, facts(other)) == (Site, ["first"], facts(cluster))
        assert other.notes is not cluster.notes


def test_past_use_can_be_carried_over_without_a_snapshot():
    cluster = sl.Cluster(round_settings=sl.RoundSettings(half_life=100))
    cluster.add_node("box", cpu=8)
    for queue in ["hog", "modest"]:
        cluster.add_queue(queue)
        cluster.submit(sl.Job(queue, cpu=8, queue=queue), now=200)
    cluster.set_past_use("hog", 0.8, as_of=100)
    assert cluster.past_use("hog") == pytest.approx(0.4)
    assert [plan.job.name for plan in cluster.round().starts] == ["modest"]
    with pytest.raises(sl.InputError, match="past_use"):
        cluster.set_past_use("hog", -1)


def test_a_loaded_cluster_says_which_member_must_stop():
    cluster = sl.Cluster()
    for name in "ab":
        cluster.add_node(name, cpu=8)
    cluster.place(sl.Job("gang", cpu=8, members=2, members_min=1))
    cluster.submit(sl.Job("urgent", cpu=8, priority=1))
    (victim,) = cluster.round(1).victims
    gang = reloaded(cluster).job("gang")
    assert (gang.state, gang.exiting) == ("running", (victim.member,))
