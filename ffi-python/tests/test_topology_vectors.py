"""Gangs and aligned jobs get the answers of integer programs and of exhaustive search."""

import random
from collections import Counter
from itertools import groupby, pairwise

import pytest

from conformance import VECTORS, answers
from families import topology_churn
from families._topology import cluster_of, domain_of, job_of

LINES = {"topology_gangs": 154, "topology_evictions": 30, "topology_reservations": 15, "zones": 152}


@pytest.mark.parametrize("family", LINES)
def test_every_vector_passes(family):
    answered = list(answers(family, VECTORS / f"{family}.jsonl.gz"))
    assert len(answered) == LINES[family]
    assert [case["id"] for case, it in answered if it != case["expected"]] == []


@pytest.mark.parametrize("family", ["topology_gangs", "topology_evictions"])
def test_every_plan_keeps_the_hard_rules_and_is_in_rank_order(family):
    answered = answers(family, VECTORS / f"{family}.jsonl.gz")
    cases = [line["input"] for line, _ in answered if line["expected"]["feasible"]]
    assert len(cases) > 20
    for case in cases:
        nodes, gang = cluster_of(case).plan(job_of(case, priority=1)).nodes, case["gang"]
        held = {}
        for level in [*case["levels"], "node"]:
            domains = [domain_of(case, node, level) for node in nodes]
            held[level] = Counter(domains).values()
            assert len([*groupby(domains)]) == len(held[level])
        assert len(nodes) == gang["members"]
        assert "required" not in gang or len(held[gang["required"]]) == 1
        if segment := gang.get("segment"):
            assert all(count % segment["size"] == 0 for count in held[segment["level"]])
        if spread := gang.get("spread"):
            assert max(held[spread["level"]]) <= spread["max"]


def test_under_churn_gangs_wait_for_what_they_require_and_share_no_node():
    draw, jobs = random.Random(1), []
    for index in range(300):
        members, run = draw.choice([1, 3, 8, 16, 48, 64, 192]), draw.randrange(400, 8000)
        jobs.append([index * 100, members, run, run * 2, draw.randrange(3)])
    rows, stays = topology_churn.answer({"jobs": jobs}, None), []
    for (submit, members, run, _, kind), (start, nodes) in zip(jobs, rows, strict=True):
        assert start >= submit and len(nodes) == members
        width = min(it for it in topology_churn.LEVELS.values() if it >= members)
        assert kind != topology_churn.REQUIRING or len({node // width for node in nodes}) == 1
        stays += [(node, start, start + run) for node in nodes]
    assert any(start > job[0] for job, (start, _) in zip(jobs, rows, strict=True))
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(sorted(stays)))
