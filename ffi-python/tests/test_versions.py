"""Selection, the mix and planners, and the scenarios that other schedulers got wrong."""

import math
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from conformance import VECTORS, answers
from schedlet import InputError
from schedlet.versions import (
    Application,
    BoincClass,
    Choice,
    DeviceRecipe,
    DeviceUsage,
    Gpu,
    Host,
    PlanClass,
    Usage,
    Version,
    remaining,
)

GIB = 1 << 30
STRONG = Gpu("nvidia", peak_flops=1e13, memory=12 * GIB, compcap=806)
WEAK = Gpu("nvidia", peak_flops=1e12, memory=2 * GIB, compcap=502, count=2)
NEW = PlanClass("new", cpus=1, devices=[DeviceRecipe("nvidia", at_least={"compcap": 700})])
OLD = PlanClass("old", cpus=1, devices=[DeviceRecipe("nvidia", efficiency=0.5)])


def application(*classes, **options):
    return Application([Version(one.name) for one in classes], classes, **options)


def host(cpus, *gpus, **fields):
    return Host(cpus=cpus, cpu_flops=1e9, gpus=gpus, **fields)


def batches(mix):
    return sorted((batch.version.plan_class, batch.jobs, batch.devices) for batch in mix.batches)


def assert_conforms(case, answer):
    def pieces(xml):
        parts = re.split(r"(?<=>)(\d+\.\d{6})(?=<)", xml or "")
        return parts[::2], [float(number) for number in parts[1::2]]

    def near(fields):
        return fields | {
            k: pytest.approx(v, rel=1e-9) for k, v in fields.items() if type(v) is float
        }

    expected = case["expected"]
    assert answer["winner"] == expected["winner"], case["id"]
    assert answer["versions"] == [near(it) for it in expected["versions"]], case["id"]
    text, numbers = pieces(expected["reply_xml"])
    assert pieces(answer["reply_xml"]) == (text, pytest.approx(numbers, rel=1e-9, abs=1e-6))


def test_every_vector_passes():
    cases = list(answers("versions", VECTORS / "versions.jsonl.gz"))
    assert len(cases) == 600
    for case, answer in cases:
        assert_conforms(case, answer)


def test_real_projects_files_pass_unless_malformed(data):
    refused = set()
    for case, answer in answers("versions", data / "boinc/real_specs.jsonl"):
        if "error" in answer:
            refused.add(case["input"]["spec"])
        else:
            assert_conforms(case, answer)
    assert all("boinc_sample" in spec for spec in refused)


def test_each_of_unequal_gpus_gets_the_best_version_it_can_run():
    mix = application(NEW, OLD).mix(host(4, STRONG, WEAK))
    assert batches(mix) == [("new", 1, (0,)), ("old", 1, (1,)), ("old", 1, (2,))]
    assert (mix.flops, mix.single_flops, mix.proved) == (pytest.approx(11e12), 1e13, True)


def test_two_threads_and_one_thread_use_all_of_three_cpus():
    two = PlanClass("two", threads_max=2, flops_scale=1.1)
    assert batches(application(two, PlanClass("one")).mix(host(3))) == [
        ("one", 1, ()),
        ("two", 1, ()),
    ]


@pytest.mark.parametrize("gpus", [1, 2, 3])
def test_half_a_cpu_for_each_gpu_never_overcommits_six(gpus):
    half = replace(OLD, cpus=0.5)
    mix = application(half, PlanClass("one")).mix(host(6, replace(WEAK, count=gpus)))
    assert sum(batch.jobs * batch.usage.cpus for batch in mix.batches) == 6 - gpus % 2 / 2
    assert sum(len(batch.devices) for batch in mix.batches) == gpus


def test_gpus_are_fed_although_all_threads_together_outrun_them():
    slow = replace(WEAK, peak_flops=8e9)
    versions = application(PlanClass("mt", threads_max=24), PlanClass("one"), OLD)
    assert versions.select(host(24, slow)).version.plan_class == "mt"
    mix = versions.mix(host(24, slow))
    assert batches(mix) == [("old", 1, (0,)), ("old", 1, (1,)), ("one", 22, ())]


def test_a_device_that_no_version_can_use_has_the_condition_that_each_failed():
    roomy = BoincClass("roomy", gpu_type="nvidia", min_gpu_ram_mb=4096)
    vector = BoincClass("vector", gpu_type="nvidia", cpu_feature="avx2")
    unusable = application(NEW, roomy, vector, PlanClass("one")).unusable(host(4, STRONG, WEAK))
    assert list(unusable) == [1, 2]
    assert [str(verdict) for verdict in unusable[2]] == [
        "new: device 2: compcap: needs at least 700, has 502",
        "roomy: device 2: ram: needs at least 4294967296, has 2147483648",
        "vector: cpu_feature avx2: needs 1, has 0",
        "one: has no use for device 2",
    ]
    assert unusable[1][0].rejection[:-1] == ("device_fact", "compcap", "at_least", 700, 502, 1)


def test_a_job_on_several_devices_keeps_the_pace_of_the_slowest():
    pair = application(PlanClass("pair", devices=[DeviceRecipe("nvidia", 2)]))
    usage = pair.select(host(1, STRONG, WEAK)).usage
    assert (usage.flops, usage.devices[0].among) == (pytest.approx(2e12), (0, 1, 2))
    (verdict,) = pair.explain(host(1, STRONG))
    assert str(verdict.rejection) == "suitable NVIDIA devices: needs at least 2, has 1"


def test_a_class_can_use_two_kinds_and_facts_of_its_own():
    fpga = DeviceRecipe("fpga", 0.5, at_least={"cells": 100})
    both = PlanClass("both", equal={"site": 3}, devices=[DeviceRecipe("nvidia"), fpga], text="-x")
    board = Gpu("fpga", peak_flops=2e12, facts={"cells": 128})
    mix = application(both).mix(host(1, WEAK, board, facts={"site": 3}))
    assert batches(mix) == [("both", 1, (0, 2)), ("both", 1, (1, 2))]
    assert [device.kind for device in mix.batches[0].usage.devices] == ["NVIDIA", "fpga"]
    (verdict,) = application(both).explain(host(1, WEAK, board))
    assert str(verdict.rejection) == "site: needs 3, but it is unknown"


def test_device_memory_limits_sharing():
    quarter = PlanClass("quarter", devices=[DeviceRecipe("nvidia", 0.25, memory=5 * GIB)])
    assert batches(application(quarter).mix(host(1, STRONG))) == [("quarter", 2, (0,))]


def test_sixty_four_devices_are_the_limit():
    eight = application(PlanClass("eight", devices=[DeviceRecipe("nvidia", 8)]))
    mix = eight.mix(host(1, replace(WEAK, count=64)))
    assert (len(mix.batches), mix.proved) == (8, True)
    with pytest.raises(InputError, match="more than 64 devices"):
        eight.select(host(1, replace(WEAK, count=65)))


def test_equals_go_to_the_earlier_platform_then_the_earlier_version():
    listed = [Version(platform=name, id=index) for index, name in enumerate("abb")]
    assert Application(listed).select(host(1, platforms=["b", "a"])).version.id == 1
    assert Application(listed).select(host(1, platforms=["c"])) is None


def planner(name, machine):
    if name == "shy":
        return "not on weekdays"
    return Usage(machine.cpus * 1e13, cpus=0.5, devices=[DeviceUsage("nvidia", among=[1])])


def test_a_planner_judges_the_classes_that_are_not_declared():
    versions = Application(map(Version, ["new", "own", "shy"]), [NEW], planner=planner)
    machine = host(2, STRONG, WEAK)
    assert versions.select(machine) == Choice(
        Version("own"), Usage(2e13, 0.5, 1, 0, 2e13, "", (DeviceUsage("NVIDIA", 1, 0, (1,)),))
    )
    assert batches(versions.mix(machine)) == [("new", 1, (0,)), ("own", 1, (1,))]
    assert str(versions.explain(machine)[2]) == "shy: not on weekdays"
    assert versions.explain(host(2))[1].rejection.cause == "device_count"


def test_a_planners_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Application([Version("own")], planner=lambda name, host: 1 / 0).mix(host(1))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Usage(math.nan), "positive, finite FLOPS"),
        (Usage(1e9, cpus=0), "CPUs or a device"),
        (Usage(1e9, text="x" * 257), "256 bytes"),
        (Usage(1e9, devices=[DeviceUsage("nvidia", 1.5)]), "fraction of one device"),
        (Usage(1e9, devices=[DeviceUsage("nvidia")] * 2), "all different"),
        (True, "bool.flops"),
    ],
)
def test_a_planners_bad_answer_is_an_error(answer, cause):
    with pytest.raises(InputError, match=cause):
        Application([Version("own")], planner=lambda *_: answer).select(host(1, WEAK))


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: host(2.5), "Host.cpus: 2.5 is not a whole number"),
        (lambda: host(1, platforms="x86_64"), "Host.platforms: expected a list"),
        (lambda: host(1, replace(WEAK, memory=-1)), "Gpu.memory"),
        (lambda: application(NEW).select(host(0)), "1 to 2\\^20 CPUs"),
        (lambda: application(NEW).select("host"), "not a versions.Host"),
        (lambda: application(NEW).explain(host(1), device=0), "no version, device"),
        (lambda: application(NEW, NEW), "'new': another plan class has this name"),
        (lambda: application(PlanClass("slow", flops_scale=0)), "flops_scale must be above 0"),
        (lambda: application(PlanClass("long", text="x" * 250, tell_threads=True)), "256 bytes"),
        (lambda: Application([Version()] * 4097), "more than 4096"),
    ],
)
def test_misuse_names_its_cause(misuse, cause):
    with pytest.raises(InputError, match=cause):
        misuse()


def test_text_stays_text_in_the_reply():
    versions = application(PlanClass("a<b", text="</cmdline>&"))
    assert versions.reply(host(1), versions.select(host(1)), flops=2.5) == (
        "<plan_class>a&lt;b</plan_class><avg_ncpus>1.000000</avg_ncpus><flops>2.500000</flops>"
        "<cmdline>&lt;/cmdline&gt;&amp;</cmdline>"
    )
    with pytest.raises(InputError, match="XML cannot carry"):
        versions.reply(host(1), Choice(Version(), Usage(1e9, text="\0")))


def test_applications_cross_threads_and_processes():
    versions = application(NEW, BoincClass("mt", max_threads=8), planner=planner)
    machines = [host(cpus, WEAK) for cpus in range(1, 50)]
    expected = [versions.mix(machine) for machine in machines]
    versions, machines, expected = pickle.loads(pickle.dumps((versions, machines, expected)))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(versions.mix, machines)) == expected


@pytest.mark.parametrize(
    ("progress", "seconds"),
    [
        ({}, 1000),
        ({"correction": 2}, 2000),
        ({"elapsed": 1000}, 1000 / (1 - math.exp(-1)) - 1000),
        ({"elapsed": 100, "done": 0.25}, 0.25 * 400 + 0.75 * 1000 - 100),
        ({"elapsed": 100, "done": 0.25, "exact": True}, 300),
        ({"elapsed": 1200, "done": 0.5, "elapsed_at_report": 1100}, 1000),
        ({"elapsed": 900, "done": 0.5, "elapsed_at_report": 100, "exact": True}, 0),
        ({"elapsed": 100, "done": 1}, 0),
    ],
)
def test_time_remaining_moves_from_flops_to_progress(progress, seconds):
    assert remaining(1e12, 1e9, **progress) == pytest.approx(seconds)
