"""BOINC's files and tags, where the vectors do not reach or BOINC itself goes wrong."""

import re
from dataclasses import replace

import pytest

from schedlet import InputError
from schedlet.versions import (
    Application,
    BoincClass,
    Classes,
    Context,
    Gpu,
    Host,
    OpenCL,
    Version,
    Wsl,
    load_classes,
    load_host,
)

GIB = 1 << 30
NVIDIA = Gpu("nvidia", peak_flops=1e12, memory=8 * GIB, compcap=601)
WINDOWS = {"os_name": "Microsoft Windows 11", "wsl": [Wsl("U", libc="2.35", docker_version="4")]}


def verdict(tags, *, context=None, lenient=False, **fields):
    classes = Classes([BoincClass("it", **tags)], unknown_versions_pass=lenient)
    host = Host(**{"cpus": 32, "cpu_flops": 1e9, "gpus": [NVIDIA]} | fields)
    return Application([Version("it")], classes).explain(host, context=context)[0]


def spec(body):
    return f"<plan_classes>\n<plan_class>\n<name>it</name>\n{body}\n</plan_class>\n</plan_classes>"


@pytest.mark.parametrize(
    ("tags", "host", "reason"),
    [
        ({"gpu_type": "nvidia", "min_nvidia_compcap": "0700"}, {}, "at least 700, has 601"),
        ({"gpu_type": "nvidia", "ngpus": 2}, {}, "NVIDIA devices: needs at least 2, has 1"),
        ({"gpu_type": "nvidia", "min_cuda_version": 3000}, {}, "cuda_version: needs at least"),
        ({"gpu_type": "nvidia", "min_opencl_version": 102}, {}, "opencl_version: needs at least"),
        ({"gpu_type": "nvidia", "max_driver_version": 5}, {}, "5, but it is unknown"),
        ({"gpu_type": "Mali"}, {}, "suitable Mali devices: needs at least 1, has 0"),
        ({"opencl": True}, {}, "suitable opencl_cpu devices"),
        ({"is64bit": True}, {}, "is64bit: needs 1, has 0"),
        ({"cpu_feature": "avx"}, {}, "cpu_feature avx: needs 1, has 0"),
        (
            {"max_os_version": 601760100},
            {"os_name": "Microsoft Windows 7", "os_version": "(06.01.7601.07)"},
            "os_version: needs at most 601760100, has 601760107",
        ),
        ({"cpu_feature": "avx"}, {"cpu_features": "avx2", "cpu_model": "X [avx]"}, "avx: needs 1"),
        ({"cpu_feature": "avx512_vnni"}, {"cpu_features": "avx512_v avx512_vbmi"}, "needs 1"),
        ({"vm_accel_required": True}, {"cpu_features": "svm_lock"}, "vm_acceleration"),
        ({"os_regex": "^Debian"}, {}, "os_version matching /^Debian/: needs 1, has 0"),
        (
            {"min_os_version": 50500},
            {"os_name": "Linux", "os_version": "[5.4.150]"},
            "os_version: needs at least 50500, has 50499",
        ),
        (
            {"gpu_type": "apple_gpu", "min_metal_support": 3},
            {"gpus": [Gpu("apple", peak_flops=1e12, metal=2)]},
            "metal: needs at least 3, has 2",
        ),
        ({"wsl": True}, WINDOWS | {"wsl_disabled": True}, "wsl: needs 1"),
        ({"wsl": True, "min_libc_version": 236}, WINDOWS, "wsl_libc_version: needs at least 236"),
        ({"docker": True}, WINDOWS | {"docker_disabled": True}, "docker: needs 1"),
        ({"docker": True, "gpu_type": "nvidia"}, WINDOWS, "in_docker: needs 1"),
        ({"mem_usage_per_cpu_mb": 1, "min_ncpus": 2}, {"memory": 5}, "at least 2097152, has 5"),
    ],
)
def test_rejects(tags, host, reason):
    assert reason in str(verdict(tags, **host).rejection)


@pytest.mark.parametrize(
    ("tags", "host"),
    [
        ({"cpu_feature": ["AVX512_vnni", "fpu"]}, {"cpu_features": " avx512_VNNI \t\nFPU"}),
        ({"wsl": True, "min_libc_version": 235}, WINDOWS),
        ({"docker": 1, "gpu_type": "nvidia"}, WINDOWS | {"gpus": [replace(NVIDIA, in_wsl=True)]}),
        ({"gpu_type": "nvidia", "max_driver_version": 5}, {"lenient": True}),
        ({"gpu_type": "ati", "min_gpu_ram_mb": 1}, {"gpus": [replace(NVIDIA, kind="amd")]}),
        ({"gpu_type": "intel_arc"}, {"gpus": [replace(NVIDIA, kind="Intel")]}),
        ({"cuda": False, "min_gpu_ram_mb": 0, "max_os_version": 0}, {}),
    ],
)
def test_accepts(tags, host):
    assert verdict(tags, **host)


def test_threads_default_to_the_fewest_cpus():
    assert verdict({"min_ncpus": 16}).usage.threads == 16


def test_a_negative_share_fills_the_device():
    tags = {"gpu_type": "nvidia", "ngpus": -1, "gpu_ram_used_mb": 2500}
    assert verdict(tags).usage.devices[0].share == 1 / 3


@pytest.mark.parametrize("tags", [{"gpu_type": "Mali-G72"}, {"gpu_type_regex": "^Mali"}])
def test_another_type_of_gpu_is_reported(tags):
    mali = Gpu("Mali-G72", peak_flops=1e10, opencl=OpenCL(version=200))
    (used,) = verdict(tags | {"opencl": True}, gpus=[NVIDIA, mali]).usage.devices
    assert (used.kind, used.among) == ("Mali-G72", (1,))


PREFERS = {"project_prefs_tag": "beta", "project_prefs_regex": "^(1|yes)$"}


@pytest.mark.parametrize(
    ("tags", "passes", "fails"),
    [
        ({"user_id": 7}, Context(user_id=7), Context(user_id=8)),
        ({"min_wu_id": 5, "max_wu_id": 9}, Context(job_id=9), Context(job_id=10)),
        ({"max_batch": 3}, Context(batch=0), None),
        ({"infeasible_random": 0.25}, Context(chance=0.25), Context(chance=0.2499)),
        (PREFERS, Context(preferences={"beta": " yes "}), None),
        (PREFERS | {"project_prefs_default_true": 1}, None, Context(preferences={"beta": "no"})),
    ],
)
def test_users_jobs_and_chance_come_from_the_caller(tags, passes, fails):
    assert verdict(tags, context=passes)
    assert not verdict(tags, context=fails)


def test_a_preference_scales_the_share():
    tags = {"gpu_type": "nvidia", "gpu_utilization_tag": "share"}
    half = verdict(tags, context=Context(preferences={"share": ".5"}))
    assert (verdict(tags).usage.devices[0].share, half.usage.devices[0].share) == (1, 0.5)
    with pytest.raises(InputError, match="utilisation is above 0"):
        verdict(tags, context=Context(preferences={"share": "half"}))


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("^[[:digit:]]+-Core", "16-Core", "d]-Core"),
        (r"^[\d]$", "\\", "1"),
        ("^[]a[]+$", "[a]", "b"),
        ("^[^]&&~]$", "a", "&"),
        (r"\[x\]", "[x]", "x"),
        (r"^\(?\w\+?$", "(d+", "(+"),
    ],
)
def test_patterns_are_posix(pattern, matched, unmatched):
    assert verdict({"cpu_model_regex": pattern}, cpu_model=matched)
    assert not verdict({"cpu_model_regex": pattern}, cpu_model=unmatched)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<disabled/>", "line 4: <disabled></disabled>: this is not a tag"),
        ("<min_ncpus>1,5</min_ncpus>", "line 4: <min_ncpus>1,5</min_ncpus>: .* not a decimal"),
        ("<min_ncpus/>", "line 4: .* is empty"),
        ("<max_threads>-2</max_threads>", "line 4: .* range"),
        ("<max_threads>2.5</max_threads>", "line 4: .* whole number"),
        ("<wsl>yes</wsl>", "line 4: .* a flag is"),
        ("<wsl/>\n<wsl>0</wsl>", "line 5: .* already has this tag"),
        ("<cpu_feature>avx fma</cpu_feature>", "line 4: .* one word"),
        ("<min_gpu_ram_mb>9</min_gpu_ram_mb>", "line 4: .* no gpu_type"),
        ("<gpu_type>amd</gpu_type>\n<ngpus>1.5</ngpus>", "line 5: .* fraction of one device"),
        ("<gpu_type>amd</gpu_type>\n<ngpus>-1</ngpus>", "line 5: .* device memory"),
        ("<gpu_type>amd</gpu_type>\n<gpu_type_regex>x</gpu_type_regex>", "line 5: .* no effect"),
        ("<project_prefs_tag>x</project_prefs_tag>", "line 4: .* need each other"),
        ("<os_regex>(</os_regex>", "line 4: .* unclosed group"),
        ("<os_regex>[[:digt:]]</os_regex>", "line 4: .* unknown character class"),
        (r"<os_regex>\d+</os_regex>", r"line 4: .* POSIX has no \\d"),
        ("<os_regex>(?i)linux</os_regex>", r"line 4: .* POSIX has no \(\?"),
        ("<os_regex>^a+?$</os_regex>", r"line 4: .* POSIX has no \+\?"),
        ("</plan_class><plan_class>\n<name>it</name>", "line 5: .* has this name"),
        ("</plan_class><plan_class>", "line 4: a plan class needs a name"),
        ("<wsl on='0'/>", "line 4: <wsl> takes no attributes"),
        ("wsl/>", "line 2: .* text outside its tags: 'wsl/>'"),
        ("<wsl>", "line 5: mismatched tag, inside the <wsl> of line 4"),
        ("<min_ncpus>2<min_ncpus>", "line 4: <min_ncpus> is not closed .* line 5: mismatched"),
    ],
)
def test_a_fault_in_the_file_names_its_line(body, message):
    with pytest.raises(InputError, match=message):
        load_classes(spec(body).encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_means_the_same_however_it_was_saved(encoding, tmp_path):
    body = "<!-- c --><max_threads>\t08 </max_threads><nthreads_cmdline> 1 </nthreads_cmdline>"
    (tmp_path / "spec.xml").write_text(spec(body), encoding=encoding, newline="\r\n")
    application = Application([Version("it")], load_classes(tmp_path / "spec.xml"))
    assert application.select(Host(cpus=16, cpu_flops=1e9)).usage.text == " --nthreads 8"


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("boinc_sample_2012", 65),
        ("boinc_sample_2026", 80),
        ("minecrafthome_2020_06_broken", 12),
        ("sourcefinder_2014_broken", 5),
    ],
)
def test_real_malformed_files_name_the_line_at_fault(data, name, line):
    with pytest.raises(InputError, match=rf"{name}\.xml, .*line {line}\b"):
        load_classes(data / f"boinc/specs/{name}.xml")


def test_real_hosts_load(data):
    laptop = load_host(data / "boinc/hosts/sched_request_linux_cpu.xml")
    assert (laptop.cpus, laptop.client_version, len(laptop.platforms)) == (4, 71609, 2)
    desktop = load_host(data / "boinc/hosts/host_info_linux_nvidia.xml", platforms=["x"])
    (gpu,) = desktop.gpus
    assert (gpu.compcap, gpu.opencl.version, gpu.memory // GIB) == (601, 102, 5)
    cuda = BoincClass("cuda", gpu_type="nvidia", min_libc_version=231, min_os_version=50509)
    assert Application([Version("cuda", platform="x")], [cuda]).select(desktop)
    with pytest.raises(InputError, match="line 1: <coprocs> has no <host_info>"):
        load_host(data / "boinc/hosts/coproc_info_no_gpu.xml")


REQUEST = """<scheduler_request><platform_name>w</platform_name><dont_use_docker/>
<host_info><p_ncpus>{}</p_ncpus><p_fpops>1e9</p_fpops>
<wsl><distro><distro_name>U</distro_name><libc_version>2.35</libc_version></distro></wsl></host_info>
<coprocs><coproc_ati><count>2</count><peak_flops>1e12</peak_flops><localRAM>1024</localRAM>
<CALVersion>1.4.9</CALVersion><atirt_detected/><coproc_opencl>
<opencl_device_version>OpenCL 1.2 AMD-APP (1348.5)</opencl_device_version></coproc_opencl>
</coproc_ati></coprocs></scheduler_request>"""


def test_a_request_gives_its_gpus_and_distributions():
    host = load_host(REQUEST.format("8.000000").encode())
    assert (host.cpus, host.docker_disabled, host.wsl) == (8, True, (Wsl("U", libc="2.35"),))
    radeon = Gpu("amd", count=2, peak_flops=1e12, memory=GIB, cal_version="1.4.9", ati_libs=True)
    assert host.gpus == (replace(radeon, opencl=OpenCL(version=102, revision=134850)),)
    with pytest.raises(InputError, match="line 2: <p_ncpus> must be a number, not 'many'"):
        load_host(REQUEST.format("many").encode())


@pytest.mark.parametrize("used", [0, 300])
def test_the_memory_used_stands_before_the_least_asked_for(used):
    tags = {"gpu_type": "nvidia", "min_gpu_ram_mb": 500, "gpu_ram_used_mb": used}
    assert verdict(tags).usage.devices[0].memory == (used or 500) << 20


def test_a_rejection_names_the_device_that_came_nearest():
    tags = {"gpu_type": "nvidia", "min_nvidia_compcap": 700, "min_cuda_version": 9000}
    gpus = [NVIDIA, replace(NVIDIA, cuda_version=9000), replace(NVIDIA, compcap=700), NVIDIA]
    assert re.match("device [12]: ", str(verdict(tags, gpus=gpus).rejection))


def test_the_version_of_boincs_own_distribution_is_read():
    request = REQUEST.format(2).replace("<libc_v", "<distro_version>7</distro_version><libc_v")
    assert load_host(request.encode()).wsl == (Wsl("U", version=7, libc="2.35"),)


@pytest.mark.parametrize("tag", [b"stderr_out", b"msg_from_host"])
@pytest.mark.parametrize(
    "output",
    [
        b"x[y[1]]> 0 && z",
        b"\x00\x07\xfe\xff",
        b"<host_info><p_ncpus>1",
        b"<stderr_out></stderr_out>",
    ],
)
def test_a_tasks_output_may_hold_any_bytes(tag, output):
    result = b"<result><%b><![CDATA[\n%b\n]]></%b></result>" % (tag, output, tag)

    def request(cpus):
        return REQUEST.format(cpus).encode().replace(b"<host_info>", result * 2 + b"<host_info>")

    assert load_host(request(6)) == load_host(REQUEST.format(6).encode())
    with pytest.raises(InputError, match="line 6: <p_ncpus> must be a number"):
        load_host(request("six"))
