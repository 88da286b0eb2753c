"""A made-up GPU cluster and its log, to try things on."""

import numpy as np
import pandas as pd

from schedlet.cluster import arguments
from schedlet.readers import Log, read_log

_GPUS_PER_NODE = 8
# Each team's part of the jobs, its typical run in seconds, and the GPUs that it tends to ask for.
_TEAMS = {
    "vision": (0.30, 5400, [1, 1, 2, 4, 8, 8, 16]),
    "language": (0.10, 9000, [4, 8, 8, 16, 16, 32, 64]),
    "speech": (0.20, 3600, [0.5, 1, 1, 2, 4]),
    "notebooks": (0.35, 1200, [0.25, 0.25, 0.5, 1]),
    "serving": (0.05, 1800, [1, 2, 4]),
}
_URGENT_TEAM = "serving"
_USERS_PER_TEAM = 6
_DAY = 86400


def generate_log(jobs: int = 20_000, nodes: int = 64, *, load: float = 0.9, seed: int = 0) -> Log:
    """Five teams' jobs on nodes with 8 GPUs each, which they would keep `load` busy.

    Jobs above 8 GPUs are gangs. Those of "serving" are urgent, and half of the others are
    preemptible. More arrive by day than by night.
    """
    count = arguments.count("jobs", jobs, least=1)
    gpus_in_all = arguments.count("nodes", nodes, least=1) * _GPUS_PER_NODE
    busy = arguments.thousandths("load", load, least=1) / 1000
    random = np.random.default_rng(arguments.count("seed", seed))

    parts, typical, sizes = zip(*_TEAMS.values(), strict=True)
    team = random.choice(len(_TEAMS), count, p=parts)
    gpus = np.choose(team, [random.choice(choices, count) for choices in sizes])
    gpus = np.minimum(gpus, max(gpus_in_all // 32, 1) * _GPUS_PER_NODE)
    members = np.ceil(gpus / _GPUS_PER_NODE).astype(np.int64)
    user = random.integers(_USERS_PER_TEAM, size=count)
    habit = 2.0 ** (user - _USERS_PER_TEAM / 2)
    run_time = np.take(typical, team) * habit * random.lognormal(0, 0.7, count)
    run_time = np.clip(run_time, 30, 2 * _DAY).round()
    even = np.sort(random.uniform(0, (gpus * run_time).sum() / (gpus_in_all * busy), count))
    queue = np.take(list(_TEAMS), team)
    table = {
        "submit": (even + 0.5 * np.sin(2 * np.pi * even / _DAY) * _DAY / (2 * np.pi)).round(),
        "run_time": run_time,
        "time_limit": np.ceil(run_time * random.uniform(1, 4, count) / 900) * 900,
        "queue": queue,
        "user": np.char.add(queue, (user + 1).astype(str)),
        "priority": (queue == _URGENT_TEAM).astype(np.int64),
        "members": members,
        "cpu": gpus / members * random.choice([4, 8, 12], count),
        "memory_gib": gpus / members * random.choice([32, 64, 96], count),
        "gpu": gpus / members,
    }
    machines = {"node": "gpu", "count": nodes, "cpu": 96, "memory_gib": 768, "gpu": _GPUS_PER_NODE}
    log = read_log(pd.DataFrame(table), nodes=pd.DataFrame([machines]))
    log.jobs["preemptible"] = (log.jobs["priority"] == 0) & (random.random(count) < 0.5)
    return log
