"""Builds the cluster and the gang that a case of topology describes. A slot is one cpu."""

from collections import Counter

import schedlet as sl


def cluster_of(case):
    levels, running = case["levels"], case.get("running", [])
    held = Counter(node for job in running for node in job["nodes"])
    cluster = sl.Cluster(resources=["cpu"], levels=levels)
    for index, (*values, free) in enumerate(case["nodes"]):
        labels = {level: it for level, it in zip(levels, values, strict=True) if it is not None}
        cluster.add_node(index, cpu=free + held[index], labels=labels)
    for index, job in enumerate(running):
        terms = {"preemptible": job.get("preemptible", False), "time_limit": job.get("end")}
        members = len(job["nodes"]) if len(job["nodes"]) > 1 else None
        cluster.adopt(sl.Job(index, cpu=1, members=members, **terms), job["nodes"], started=0)
    return cluster


def job_of(case, **terms):
    gang = dict(case["gang"])
    for field, number in [("segment", "size"), ("spread", "max")]:
        if field in gang:
            gang[field] = gang[field]["level"], gang[field][number]
    members = sl.Request(cpu=1), gang.pop("members")
    return sl.Job("gang", sl.Gang(members, **gang), **terms)


def domain_of(case, node, level):
    if level == "node":
        return (*case["nodes"][node][:-1], node)
    return tuple(case["nodes"][node][: case["levels"].index(level) + 1])
