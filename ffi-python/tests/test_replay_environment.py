"""The example of a Gymnasium environment."""

import subprocess
import sys

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import schedlet as sl
import scheduling_env


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    check_env(gym.make("schedlet/Scheduling-v0").unwrapped)


def play(env, agent):
    env.reset(seed=0)
    rewards, is_over = 0, False
    while not is_over:
        observation, reward, is_over, _, _ = env.step(agent())
        assert observation in env.observation_space
        rewards += reward
    return rewards


def test_rewards_add_up_to_the_waits_and_actions_count():
    log = sl.generate_log(200, nodes=4, load=1.5)
    # An evicted job is old, and would be picked over a job that keeps its booking under "easy".
    log.jobs["preemptible"] = False
    env, plain = scheduling_env.SchedulingEnv(log), sl.replay(log)
    assert play(env, lambda: 0) == pytest.approx(-plain.summary["total_wait"] / 3600)
    assert env.replay.jobs.equals(plain.jobs)
    assert play(env, lambda: 3) == pytest.approx(-env.replay.summary["total_wait"] / 3600)
    assert not env.replay.jobs.equals(plain.jobs)


def test_it_runs_as_a_script():
    printed = subprocess.check_output([sys.executable, scheduling_env.__file__], text=True)
    assert printed.count("a mean wait of") == 3
