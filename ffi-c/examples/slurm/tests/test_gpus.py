"""The kernel's idea of a GPU job is what Slurm then gives it."""

import pytest
from daemons import Site

SITE = Site(
    nodes=["CPUs=8 RealMemory=8000 Gres=gpu:small:4"] * 2,
    partitions={"defaults": "Nodes=ALL DefCpuPerGPU=3 DefMemPerGPU=1500"},
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


@pytest.mark.parametrize(
    ("options", "at_once", "lack"),
    [
        ("--gres=gpu:3", 2, "gres/gpu"),
        ("--gpus=6", 1, "gres/gpu"),
        ("-N2 --gpus-per-node=small:2", 2, "gres/gpu"),
        ("-n4 --gpus-per-task=2", 1, "gres/gpu"),
        ("--gpus=1 --cpus-per-gpu=5", 2, "5 free cpu"),
        ("-N1 --gpus=2 --mem-per-gpu=2500", 2, "5000M free memory"),
        ("--gpus=1 --ntasks-per-gpu=5 -N1", 2, "5 free cpu"),
        ("-p defaults --gres=gpu:2", 2, "6 free cpu"),
        ("-p defaults --gres=gpu:3 -c1", 2, "4500M free memory"),
        ("-p defaults --gres=gpu:1 -c1 --mem=5000", 2, "5000M free memory"),
    ],
)
def test_as_many_run_as_fit_and_the_next_is_booked(slurm, options, at_once, lack):
    *running, waiting = (slurm.submit(f"{options} --time=10") for _ in range(at_once + 1))
    slurm.runs(*running)
    slurm.waits(waiting, "it has booked room")
    assert lack in slurm.jobs()[waiting].reason
    slurm.finish(running[0])
    slurm.runs(waiting)


def test_a_wide_gpu_job_is_not_starved_by_small_ones(slurm):
    first = [slurm.submit("-p defaults --gpus=2 --time=5") for _ in range(2)]
    slurm.runs(*first)
    wide = slurm.submit("-p defaults -N2 --gpus-per-node=2 --time=5")
    later = [slurm.submit("-p defaults --gpus=1 --time=10") for _ in range(4)]
    slurm.finish(first[0])
    slurm.finish(first[1])
    slurm.runs(wide)
    assert slurm.having("PENDING", later) == later
