"""A Gymnasium environment around a stepped replay. Run it to compare three agents.

Whenever jobs compete, the agent picks the one that goes first among the oldest. The others follow
by submission, and are backfilled where they do not delay it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import schedlet as sl

Observation = NDArray[np.float32]

HOUR = 3600
# Waits and time limits are seen on a logarithmic scale up to this.
SECONDS_MAX = 7 * 24 * HOUR
IS_THERE, WAIT, TIME_LIMIT, SIZE, FITS = FEATURES = range(5)


class SchedulingEnv(gym.Env[Observation, np.int64]):
    """An episode is a random stretch of so many `jobs` of a log, by default of a generated one.

    - Observation: a row of `FEATURES` for each of the oldest `choices` waiting jobs, each from 0
      to 1. `FITS` is the part of the job that the cluster's free amounts would cover.
    - Action: a row. One that is empty means the oldest job; `info["action_mask"]` has the others.
    - Reward: minus the hours that jobs have waited since the last action.

    The last step's `info["summary"]` has the figures, and `replay` is then the whole result.
    """

    def __init__(self, log: sl.Log | None = None, jobs: int = 256, choices: int = 16) -> None:
        self.log = sl.generate_log(5000, nodes=8, load=1.2) if log is None else log
        self.jobs, self.choices = min(jobs, len(self.log.jobs)), choices
        self.observation_space = gym.spaces.Box(0, 1, (choices, len(FEATURES)), np.float32)
        self.action_space = gym.spaces.Discrete(choices)
        self.replay: sl.Replay | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        first = self.np_random.integers(len(self.log.jobs) - self.jobs + 1)
        stretch = replace(self.log, jobs=self.log.jobs.iloc[first : first + self.jobs])
        self.steps, self.replay = sl.SteppedReplay(stretch, "easy"), None
        self.waits_of_finished = self.waits_charged = 0.0
        self._go_to_a_choice()
        return self._observe()

    def step(self, action: np.int64) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self.steps.reorder(np.arange(len(self.steps.waiting)) != action)
        is_over = not self._go_to_a_choice()
        present = self.steps.waiting["wait"].sum() + self.steps.running["wait"].sum()
        waits = self.waits_of_finished + (0 if is_over else present)
        reward, self.waits_charged = (self.waits_charged - waits) / HOUR, waits
        observation, info = self._observe()
        if is_over:
            self.replay = self.steps.finish(progress=False)
            info["summary"] = self.replay.summary
        return observation, float(reward), is_over, False, info

    def _go_to_a_choice(self) -> bool:
        while self.steps.step():
            self.waits_of_finished += self.steps.finished["wait"].sum()
            if len(self.steps.waiting) > 1:
                return True
        return False

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        jobs, free = self.steps.waiting[: self.choices], self.steps.free
        observation = np.zeros((self.choices, len(FEATURES)), np.float32)
        rows = observation[: len(jobs)]
        rows[:, IS_THERE] = rows[:, FITS] = 1
        rows[:, WAIT] = np.log1p(jobs["wait"]) / np.log1p(SECONDS_MAX)
        rows[:, TIME_LIMIT] = np.log1p(jobs["time_limit"]) / np.log1p(SECONDS_MAX)
        for name, capacity in self.steps.capacity.items():
            if name in jobs and capacity:
                asked = jobs[name] * jobs["members"]
                covered = np.divide(free[name], asked, out=np.ones(len(jobs)), where=asked > 0)
                rows[:, SIZE] = np.maximum(rows[:, SIZE], asked / capacity)
                rows[:, FITS] = np.minimum(rows[:, FITS], covered)
        return observation.clip(0, 1), {"action_mask": observation[:, IS_THERE].astype(np.int8)}


gym.register("schedlet/Scheduling-v0", entry_point=f"{__name__}:SchedulingEnv")


def mean_wait(agent: Callable[[Observation], Any], episodes: int = 5) -> float:
    """In hours. Every agent gets the same stretches of the log."""
    env, waits = gym.make("schedlet/Scheduling-v0"), []
    for seed in range(episodes):
        (observation, info), is_over = env.reset(seed=seed), False
        while not is_over:
            observation, _, is_over, _, info = env.step(agent(observation))
        waits.append(info["summary"]["mean_wait"] / HOUR)
    return float(np.mean(waits))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    agents: dict[str, Callable[[Observation], Any]] = {
        "oldest": lambda rows: 0,
        "random": lambda rows: random.integers(max(rows[:, IS_THERE].sum(), 1)),
        "shortest": lambda rows: np.where(rows[:, IS_THERE], rows[:, TIME_LIMIT], 2).argmin(),
    }
    for name, agent in agents.items():
        print(f"{name}: a mean wait of {mean_wait(agent):.2f} h")
