"""Reads the host of a BOINC scheduler request. Elements that no plan class needs are skipped."""

import math
import re
from collections.abc import Iterator, Sequence

from schedlet.versions.hosts import Gpu, Host, OpenCL, Wsl
from schedlet.versions.xml_tree import Element, Source, read_xml

_VENDORS = {
    "coproc_cuda": "nvidia",
    "coproc_ati": "amd",
    "coproc_intel_gpu": "intel",
    "coproc_apple_gpu": "apple",
}
_WSL_NAMES = {"nvidia": "nvidia", "amd": "ati", "intel": "intel_gpu"}
_CUDA_MEMORY_CAP = 2**32 - 1
# The client copies what a task wrote into these, whatever the bytes.
_TASK_OUTPUT = (b"stderr_out", b"msg_from_host")


def load_host(
    source: Source, *, platforms: Sequence[str] | None = None, client_version: int | None = None
) -> Host:
    """The host of a <scheduler_request> or a bare <host_info>, given as a path or as bytes.

    A bare <host_info> has no platforms or client version, so give them here. The host has all its
    CPUs and memory: apply a user's limits with `dataclasses.replace`.
    """
    root = read_xml(source, skipped=_TASK_OUTPUT)
    info = root if root.name == "host_info" else root.first("host_info")
    if info is None:
        raise root.error(f"<{root.name}> has no <host_info>")
    for name in ("p_ncpus", "p_fpops"):
        if _real(info, name) < 1:
            raise (info.first(name) or info).error(f"a host needs a <{name}> of at least 1")
    if platforms is None:
        others = (_text(other, "name") for other in root.each("alt_platform"))
        platforms = tuple(filter(None, (_text(root, "platform_name"), *others)))
    if client_version is None:
        client_version = (
            _whole(root, "core_client_major_version") * 10_000
            + _whole(root, "core_client_minor_version") * 100
            + _whole(root, "core_client_release")
        )
    distros = [distro for wsl in info.each("wsl") for distro in wsl.each("distro")]
    coprocs = info.first("coprocs") or root.first("coprocs")
    return Host(
        platforms=platforms,
        client_version=client_version,
        cpus=_whole(info, "p_ncpus"),
        cpu_flops=_real(info, "p_fpops"),
        memory=_whole(info, "m_nbytes"),
        cpu_vendor=_text(info, "p_vendor"),
        cpu_model=_text(info, "p_model"),
        cpu_features=_text(info, "p_features"),
        os_name=_text(info, "os_name"),
        os_version=_text(info, "os_version"),
        vbox_version=_text(info, "virtualbox_version"),
        docker_version=_text(info, "docker_version"),
        vm_disabled=_flag(info, "p_vm_extensions_disabled"),
        wsl_disabled=_flag(root, "dont_use_wsl"),
        docker_disabled=_flag(root, "dont_use_docker"),
        wsl=tuple(map(_wsl, distros)),
        gpus=tuple(_gpus(coprocs, distros)) if coprocs else (),
        opencl_cpu=tuple(
            _opencl(record)
            for runtime in info.each("opencl_cpu_prop")
            for record in runtime.each("opencl_cpu_info")
        ),
    )


def _gpus(coprocs: Element, distros: list[Element]) -> Iterator[Gpu]:
    offered = {
        _text(gpu, "name").lower()
        for distro in distros
        for gpu in distro.each("wsl_gpu")
        if not _flag(distro, "disallowed") and (_flag(gpu, "has_cuda") or _flag(gpu, "has_opencl"))
    }
    for it in coprocs.children:
        kind = _text(it, "type") if it.name == "coproc" else _VENDORS.get(it.name)
        if not kind or (count := _whole(it, "count")) == 0:
            continue
        record = it.first("coproc_opencl")
        opencl = _opencl(record) if record else None
        yield Gpu(
            kind,
            count=count,
            peak_flops=_real(it, "peak_flops"),
            memory=_gpu_memory(it, opencl),
            opencl=opencl,
            compcap=_whole(it, "major") * 100 + _whole(it, "minor"),
            cuda_version=_whole(it, "cudaVersion"),
            driver_version=_whole(it, "drvVersion"),
            cal_version=_text(it, "CALVersion"),
            cal_target=_whole(it, "target"),
            ati_libs=_flag(it, "atirt_detected"),
            amd_libs=_flag(it, "amdrt_detected"),
            metal=_whole(it, "metal_support"),
            in_wsl=not offered.isdisjoint({kind.lower(), _WSL_NAMES.get(kind)}),
        )


def _gpu_memory(gpu: Element, opencl: OpenCL | None) -> int:
    native = _whole(gpu, "totalGlobalMem") or _whole(gpu, "localRAM") << 20
    by_opencl = opencl.memory if opencl else 0
    # Some clients ask CUDA through a 32-bit call, which stops just short of 4 GiB.
    if native in (0, _CUDA_MEMORY_CAP):
        return max(native, by_opencl) or _whole(gpu, "available_ram")
    return native


def _opencl(record: Element) -> OpenCL:
    """Its version text is such as `OpenCL 1.2 AMD-APP (1348.5)`."""
    text = _text(record, "opencl_device_version")
    version = re.match(r"OpenCL (\d\d?)\.(\d\d?)", text)
    revision = re.search(r"\((\d{1,7}(?:\.\d+)?)\)", text)
    return OpenCL(
        version=int(version[1]) * 100 + int(version[2]) if version else 0,
        revision=round(float(revision[1]) * 100) if revision else 0,
        fp64=_whole(record, "double_fp_config") != 0 or "_fp64" in _text(record, "extensions"),
        memory=_whole(record, "global_mem_size"),
    )


def _wsl(distro: Element) -> Wsl:
    return Wsl(
        _text(distro, "distro_name"),
        version=_whole(distro, "distro_version"),
        libc=_text(distro, "libc_version"),
        docker_version=_text(distro, "docker_version"),
        disallowed=_flag(distro, "disallowed"),
    )


def _text(parent: Element, name: str) -> str:
    element = parent.first(name)
    return element.text if element else ""


def _real(parent: Element, name: str) -> float:
    if (element := parent.first(name)) is None:
        return 0
    try:
        number = float(element.text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise element.error(f"<{name}> must be a number, not {element.text!r}")
    return number


def _whole(parent: Element, name: str) -> int:
    """Clients write whole numbers as `123.000000` too."""
    if (number := _real(parent, name)) < 0:
        raise (parent.first(name) or parent).error(f"<{name}> must not be negative")
    return int(number)


def _flag(parent: Element, name: str) -> bool:
    element = parent.first(name)
    return element is not None and (not element.text or _real(parent, name) != 0)
