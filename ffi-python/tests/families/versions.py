"""The verdict on each version for one host, the winner, and the reply."""

from functools import cache

from schedlet import InputError, versions

GPU_TYPES = {"NVIDIA": "nvidia", "ATI": "amd", "intel_gpu": "intel", "apple_gpu": "apple"}
OUR_NAMES = {"ncpus": "cpus", "fpops": "cpu_flops", "ram": "memory"}

load_classes = cache(versions.load_classes)


def renamed(given):
    return {OUR_NAMES.get(name, name): value for name, value in given.items() if value is not None}


def build_gpu(given):
    fields = renamed(given)
    vendor = fields.pop("vendor")
    kind = fields.pop("type") if vendor == "other" else vendor
    if "opencl" in fields:
        fields["opencl"] = versions.OpenCL(**renamed(fields["opencl"]))
    for name, value in fields.pop("cal", {}).items():
        fields[name if name.endswith("_libs") else f"cal_{name}"] = value
    return versions.Gpu(kind, **fields)


def build_host(given):
    fields = renamed(given)
    fields["gpus"] = [build_gpu(gpu) for gpu in fields.get("gpus", ())]
    fields["wsl"] = [versions.Wsl(**renamed(entry)) for entry in fields.get("wsl", ())]
    fields["opencl_cpu"] = [versions.OpenCL(**renamed(it)) for it in fields.get("opencl_cpu", ())]
    return versions.Host(**fields)


def build_version(given):
    return versions.Version(
        given["plan_class"], platform=given["platform"], number=given["version"], id=given["id"]
    )


def describe(verdict):
    if not verdict:
        cause = verdict.rejection.cause
        status = cause if cause in ("superseded", "other_platform") else "rejected"
        return {"id": verdict.version.id, "status": status}
    usage = verdict.usage
    gpu = usage.devices[0] if usage.devices else versions.DeviceUsage(None, share=0)
    return {
        "id": verdict.version.id,
        "status": "accepted",
        "avg_ncpus": usage.cpus,
        "gpu_type": GPU_TYPES.get(gpu.kind, gpu.kind),
        "gpu_usage": gpu.share,
        "gpu_ram": gpu.memory,
        "mem_usage": usage.memory,
        "projected_flops": usage.flops,
        "peak_flops": usage.peak_flops,
        "cmdline": usage.text,
    }


def answer(case, folder):
    try:
        classes = load_classes(folder / case["spec"])
    except InputError as error:
        return {"error": str(error)}
    application = versions.Application(map(build_version, case["versions"]), classes)
    host = build_host(case["host"])
    choice = application.select(host)
    return {
        "versions": [describe(verdict) for verdict in application.explain(host)],
        "winner": choice and choice.version.id,
        "reply_xml": choice and f"<app_version>{application.reply(host, choice)}</app_version>",
    }
