import io
import os
from pathlib import Path

import pytest

from schedlet import InputError
from schedlet.readers import WorkerDevice, read_worker, this_machine

SAMPLES = Path(__file__).parent / "samples"
G = 10**9


@pytest.mark.parametrize(
    ("name", "cpu", "memory", "device_memory"),
    [
        ("workstation", 28_000, 60 * G, [24 * G, 512_000_000]),
        ("inline", 7500, 32 * G, [1_500_000_000, 11 * G, None]),
        ("render-node", 64_000, 128 * G, [4_100_000_000, None]),
    ],
)
def test_sound_files(name, cpu, memory, device_memory):
    worker = read_worker(SAMPLES / f"{name}.toml")
    assert (worker.name, worker.resources) == (name, {"cpu": cpu, "memory": memory})
    assert [device.attributes.get("memory") for device in worker.devices] == device_memory
    assert worker.problems == ()


def test_a_device_has_attributes_and_tags():
    attributes = {"memory": 24 * G, "cuda_cc": 8900, "opencl_ver": 3000}
    assert read_worker(SAMPLES / "workstation.toml").devices[0] == WorkerDevice(
        "gpu", "RTX 4090 (top slot)", attributes, {"karma_dev": "0/2"}
    )


def test_evident_slips_are_read_and_the_rest_reported_with_their_lines():
    worker = read_worker(SAMPLES / "slips.toml", cpu=8)
    memory = [device.attributes.get("memory") for device in worker.devices]
    assert memory == [24 * G, 16 << 30, 8 * G, None, 12 * G, 12 * G]
    assert worker.resources == {"cpu": 8000}
    assert [problem.line for problem in worker.problems] == [9, 11, 13, None]
    assert '"8G"' in str(worker.problems[0])
    assert "gives no memory" in str(worker.problems[3])


def test_lines_are_right_after_values_of_several_lines():
    text = 'note = """\ncpu_count = -1\n"""\n\n[resources]\ncpu_count = -1\n[devises.gpu.a]\n'
    problems = read_worker(io.StringIO(text), cpu=1, memory="1G").problems
    assert [problem.line for problem in problems] == [6, 7]
    assert "Did you mean 'devices'?" in problems[1].message


def test_broken_toml_is_an_error_with_its_line():
    with pytest.raises(InputError, match=r"not valid TOML.*line 2"):
        read_worker(io.StringIO("[resources]\ncpu_mem = 64G\n"))


def test_this_machine_has_the_gpus_that_nvidia_smi_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    machine = this_machine()
    assert machine.resources["cpu"] == 1000 * os.cpu_count()
    assert machine.resources["memory"] > 1 << 28
    assert machine.devices == ()

    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho '0, 24564 MiB, 8.9, RTX 4090'\n")
    program.chmod(0o755)
    assert this_machine().devices[0].attributes == {"memory": 24564 << 20, "cuda_cc": 8900}
    program.write_text("#!/bin/sh\nexit 9\n")
    assert "did not list the GPUs" in str(this_machine().problems[0])
