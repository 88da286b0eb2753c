"""Times resize checks from Python, and counts how often the two efficiency policies move a job."""

import random
import timeit
from collections.abc import Callable
from itertools import pairwise

from schedlet import resize

STEPS = 1000

CURVES: dict[str, Callable[[int, int], float]] = {
    "cliff after 12 nodes": lambda step, nodes: 0.95 if nodes <= 12 else 0.55,
    "steep, on target at 4": lambda step, nodes: 1 / (1 + (nodes / 4) ** 4 / 4),
    "gentle, on target at 500": lambda step, nodes: 1 / (1 + nodes / 500 / 4),
    "on target at 200, then at 20": lambda step, nodes: (
        1 / (1 + nodes / (200 if step < 300 else 20) / 4)
    ),
}


class Stay(resize.Policy):
    def run(self, context: resize.Context) -> resize.Suggestion:
        return resize.Suggestion.stay()


def time_calls() -> None:
    efficiency = resize.Efficiency(max_nodes=64)
    efficiency.observe(8, 0.8)
    damped = resize.Damped(max_nodes=64)
    for name, policy, statement in [
        ("check, built-in policy", efficiency, "job.check()"),
        ("observe and check, damped", damped, "policy.observe(8, 0.8); job.check()"),
        ("check and complete, round", resize.Round(max_nodes=64), "job.check(); job.complete()"),
        ("reconfigure, round", resize.Round(max_nodes=64), "job.reconfigure()"),
        ("check, policy in Python", Stay(), "job.check()"),
    ]:
        names = {"job": resize.Resizer(8, policy), "policy": policy}
        best = min(timeit.repeat(statement, globals=names, number=5000, repeat=200))
        print(f"{name:30} {best / 5000 * 1e9:5.0f} ns")


def sizes(
    policy: resize.Efficiency | resize.Damped, curve: Callable[[int, int], float]
) -> list[int]:
    """The size at each step of a job that starts on 2 nodes, with up to 0.03 of noise."""
    job, noise, history = resize.Resizer(2, policy), random.Random(1), []
    for step in range(STEPS):
        history.append(job.nodes)
        policy.observe(job.nodes, min(1, curve(step, job.nodes) + noise.uniform(-0.03, 0.03)))
        job.reconfigure()
    return history


def count_changes() -> None:
    for name, curve in CURVES.items():
        for policy in (resize.Efficiency(max_nodes=1024), resize.Damped(max_nodes=1024)):
            history = sizes(policy, curve)
            moves = [step for step, (a, b) in enumerate(pairwise(history), 1) if a != b]
            late = history[STEPS // 2 :]
            print(
                f"{name:30} {type(policy).__name__:10} {len(moves):4} changes, the last at step "
                f"{moves[-1]:3}; {min(late)} to {max(late)} nodes in the second half"
            )


if __name__ == "__main__":
    time_calls()
    count_changes()
