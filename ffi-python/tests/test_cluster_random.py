"""Under random calls, the names that Python keeps stay in step with the kernel."""

import random
from collections import Counter

import pytest

import schedlet as sl


def random_node(draw):
    names = draw.sample(range(4), draw.randrange(4))
    return {
        "cpu": draw.randint(2, 8),
        "devices": [sl.Device("gpu", it, memory="8G", shareable=it < 2) for it in names],
        "labels": {"rack": draw.randrange(2)},
        "groups": draw.sample(["Render_A", "render_b", "sim"], draw.randrange(3)),
    }


def random_job(draw):
    members = draw.choice([None, None, 2])
    return sl.Job(
        draw.randrange(30),
        cpu=draw.choice([1, 2, sl.Range(1, preferred=3)]),
        gpu=draw.choice([0, 0, 0.5, 1]),
        pools={draw.choice(["karma", "nuke"]): draw.randrange(2)},
        groups=draw.choice([[], [], "render*"]),
        members=members,
        members_min=members and draw.choice([None, 1]),
        queue=draw.choice([None, "other"]),
        priority=draw.randrange(3),
        preemptible=draw.random() < 0.7,
        time_limit=draw.choice([None, 20]),
    )


def random_call(cluster, draw, plans, now):
    job, node = draw.choice([0, *cluster.jobs]), draw.randrange(5)
    calls = [
        lambda: cluster.add_node(node, **random_node(draw)),
        lambda: cluster.add_node(node, **random_node(draw)),
        lambda: cluster.update_node(node, **random_node(draw)),
        lambda: cluster.remove_node(node),
        lambda: cluster.drain(node, draw.random() < 0.3),
        lambda: cluster.place(random_job(draw), now=now),
        lambda: plans.append(cluster.plan(random_job(draw), now=now)),
        lambda: plans.append(cluster.plan_resize(job, draw.randint(1, 4))),
        lambda: cluster.commit(draw.choice([None, *plans[-3:]])),
        lambda: cluster.adopt(random_job(draw), node),
        lambda: cluster.submit(random_job(draw), now=now),
        lambda: cluster.round(now),
        lambda: cluster.confirm_exit(job),
        lambda: cluster.fail_start(job, node),
        lambda: cluster.why_waiting(job),
        lambda: cluster.release(job),
    ]
    return draw.choice(calls)()


@pytest.mark.parametrize("seed", range(4))
def test_what_jobs_hold_is_what_nodes_have_given(seed):
    draw, plans, done = random.Random(seed), [], 0
    cluster = sl.Cluster(
        resources=["cpu"],
        device_types={"gpu": ["memory"]},
        pools={"karma": 4},
        machine_pools={"nuke": 2},
    )
    cluster.add_queue("other")
    for now in range(600):
        try:
            assert repr(random_call(cluster, draw, plans, now))
            done += 1
        except (sl.InputError, sl.StateError):
            pass
        if now % 100 == 99:
            cluster = cluster.copy()
        seats = [(job, it) for job in cluster.jobs for it in cluster.job(job).placements]
        for node in map(cluster.node, cluster.nodes):
            here = [(job, it) for job, it in seats if it.node == node.name]
            assert Counter(node.jobs) == Counter(job for job, _ in here)
            assert node.capacity["cpu"] - node.free["cpu"] == sum(
                it.amounts["cpu"] for _, it in here
            )
        assert set(cluster.bookings) <= set(cluster.jobs)
        assert repr(cluster).startswith(f"<Cluster of {len(cluster.nodes)} node")
        assert f" and {len(cluster.jobs)} job" in repr(cluster)
    assert done > 200
    assert all(map(str, plans))
