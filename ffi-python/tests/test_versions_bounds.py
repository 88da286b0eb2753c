"""Plan classes and hosts at their limits, and where a number is rounded."""

import pytest

from schedlet import InputError
from schedlet.versions import Application, DeviceRecipe, Gpu, Host, PlanClass, Usage, Version

MIB = 1 << 20
MEMORY, THREADS = f" --memory_size_mb {1 << 44}", f" --nthreads {1 << 20}"
GPU = Gpu("nvidia", peak_flops=1e12, memory=8 << 30)


def host(**fields):
    return Host(**{"cpus": 4, "cpu_flops": 1e9, "memory": 64 << 30} | fields)


def application(**recipe):
    return Application([Version("it")], [PlanClass("it", **recipe)])


@pytest.mark.parametrize(
    ("memory", "told"), [(4.5, 4), (5.5, 6), (4.5 + 1 / MIB, 5), (5.5 - 1 / MIB, 5), (4.25, 4)]
)
def test_memory_is_told_in_the_nearest_megabytes_with_halves_to_even(memory, told):
    usage = application(memory=int(memory * MIB), tell_memory=True).select(host()).usage
    assert usage.text.split()[-1] == str(told)


@pytest.mark.parametrize("tell_memory", [False, True])
@pytest.mark.parametrize("tell_threads", [False, True])
def test_the_text_leaves_room_for_the_longest_options(tell_memory, tell_threads):
    options = {"tell_memory": tell_memory, "tell_threads": tell_threads}
    longest = MEMORY * tell_memory + THREADS * tell_threads
    assert application(text="x" * (256 - len(longest)), **options).select(host())
    with pytest.raises(InputError, match="text"):
        application(text="x" * (257 - len(longest)), **options)


def test_a_host_may_have_64_devices():
    on_gpu = application(devices=[DeviceRecipe("nvidia")])
    assert len(on_gpu.select(host(gpus=[GPU] * 64)).usage.devices[0].among) == 64
    with pytest.raises(InputError, match="devices"):
        on_gpu.select(host(gpus=[GPU] * 65))


def test_a_planned_version_has_no_use_for_a_device_that_it_does_not_name():
    planned = Application([Version("own")], planner=lambda *_: Usage(1e9))
    assert planned.explain(host(gpus=[GPU]))[0]
    assert "has no use for device 0" in str(planned.explain(host(gpus=[GPU]), device=0)[0])


def test_a_version_whose_class_is_unknown_says_so():
    assert "its plan class is not declared" in str(Application([Version("own")]).explain(host())[0])


def test_versions_for_unlike_kinds_of_device_are_each_found_among_many():
    kinds = ["nvidia", "amd", "intel"]
    classes = [PlanClass(kind, devices=[DeviceRecipe(kind)]) for kind in kinds]
    built = Application([Version(kind) for kind in kinds], classes)
    for kind in kinds:
        assert built.select(host(gpus=[Gpu(kind, peak_flops=1e12)])).version.plan_class == kind
