"""The controller's settings and partitions, from `scontrol` or from slurm.conf."""

import re
from collections.abc import Iterator
from typing import Any

from schedlet.errors import InputError
from schedlet.readers.licenses import parse_licenses
from schedlet.readers.slurm_conf import conf_lines, setting_pairs
from schedlet.readers.slurm_values import MIB, parse_memory
from schedlet.readers.source import Text
from schedlet.slurm.accounts import title
from schedlet.slurm.fields import Fields
from schedlet.slurm.records import Partition, PrioritySettings, Unmodelled
from schedlet.slurm.values import seconds_of, weights_of
from schedlet.slurm.weights import FLAGS

_WEIGHTS = {
    "age": "Age",
    "fair_share": "Fairshare",
    "job_size": "JobSize",
    "partition": "Partition",
    "qos": "QOS",
    "association": "Assoc",
}
_DURATIONS = {"max_age": "MaxAge", "half_life": "DecayHalfLife", "period": "CalcPeriod"}
# Of the controller's hundreds of settings, only these bear on what starts when.
_SCHEDULING = re.compile(
    r"Priority.*|Preempt.*|Topology.*|Select.*|JobSubmitPlugins|OverTimeLimit|SuspendTime|"
    r"EnforcePartLimits|MaxMemPer.*|JobDefaults|DependencyParameters|FederationParameters|MCSPlugin|"
    r"CompleteWait|BurstBufferType|ResvOverRun|NodeFeaturesPlugins|FairShareDampeningFactor|"
    r"Def(Cpu|Mem)PerGPU|MaxJobCount|SchedulerType|CliFilterPlugins",
    re.I,
)
# The values with which they say what a cluster does anyway.
_AS_MODELLED = re.compile(
    r"SelectType=select/cons_t?res|SelectTypeParameters=CR_(CPU|Core)_Memory|"
    r"FairShareDampeningFactor=1|TopologyPlugin=topology/(default|flat)|MinNodes=1|"
    r"SchedulerType=(sched/)?(backfill|builtin)|MaxJobCount=10000",
    re.I,
)
_OF_PARTITIONS = ["Nodes", "TotalCPUs", "TotalNodes", "TRES", "Hidden", "NodeSets", "AllocNodes"]
_MEMORY = {"default_mem_per_cpu": "DefMemPerCPU", "default_mem_per_node": "DefMemPerNode"}
_SITE = "the site"


def read_settings(text: Text, unread: list[Unmodelled]) -> dict[str, Any]:
    """The keywords of a `Site`."""
    fields = Fields(text.name, _setting_pairs(text))
    with fields.reading():
        enforced = {word.lower() for word in fields.words("AccountingStorageEnforce")}
        keywords: dict[str, Any] = {
            "priorities": _priorities(fields, unread),
            "licenses": parse_licenses(fields.take("Licenses") or ""),
            "backfill": not fields.raw("SchedulerType").strip().lower().endswith("builtin"),
            "enforce_limits": bool(enforced & {"limits", "safe", "all"}),
            **_default_memory(fields),
        }
    # Slurm then gives a job that names no memory all that its nodes have.
    if "memory" in fields.raw("SelectTypeParameters").lower() and not any(
        keywords[it] for it in _MEMORY
    ):
        unread.append(Unmodelled("DefMemPerNode", "UNLIMITED", _SITE))
    for word in fields.words("SchedulerParameters"):
        name, _, value = word.lower().partition("=")
        if name == "assoc_limit_stop":
            keywords["limits_stop"] = True
        elif name == "bf_max_job_test" and value.isdecimal() and len(value) < 10:
            keywords["depth"] = int(value)
            if not keywords["depth"]:
                raise InputError(f"{text.name}: bf_max_job_test must be at least 1, not 0")
        else:
            unread.append(Unmodelled("SchedulerParameters", word, _SITE))
    unread += _differing([it for it in fields.unread(_SITE) if _SCHEDULING.fullmatch(it.setting)])
    return keywords


def read_partitions(text: Text, unread: list[Unmodelled]) -> list[Partition]:
    partitions, defaults = [], list[tuple[str, str]]()
    for place, pairs in _partition_records(text):
        if pairs[0][1].upper() == "DEFAULT":
            defaults = _over(defaults, pairs)
            continue
        fields = Fields(place, _over(defaults, pairs))
        with fields.reading():
            # The old setting Priority gives both of the new ones.
            both = fields.whole("Priority")
            given = fields.whole("PriorityTier"), fields.whole("PriorityJobFactor")
            tier, factor = (next(n for n in (it, both, 1) if n is not None) for it in given)
            partition = Partition(
                fields.name("PartitionName"),
                is_default=fields.is_yes("Default"),
                tier=tier,
                job_factor=factor,
                qos=fields.take("QOS"),
                billing_weights=_weights(fields, "TRESBillingWeights"),
                max_time=_duration(fields, "MaxTime"),
                default_time=_duration(fields, "DefaultTime"),
                **_default_memory(fields),
            )
        unread += _differing(fields.unread(title(partition), _OF_PARTITIONS))
        partitions.append(partition)
    return partitions


def missing_includes(text: Text) -> list[Unmodelled]:
    missing: list[str] = []
    for _ in conf_lines(text, missing=missing):
        pass
    return [Unmodelled("Include", name, "a file that is missing") for name in missing]


def _over(defaults: list[tuple[str, str]], own: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Either default of memory replaces both."""
    memory = {name.lower() for name in _MEMORY.values()}
    replaced = memory if any(name.lower() in memory for name, _ in own) else set()
    return [*(it for it in defaults if it[0].lower() not in replaced), *own]


def _default_memory(fields: Fields) -> dict[str, Any]:
    return {ours: parse_memory(fields.take(it) or "0")[0] / MIB for ours, it in _MEMORY.items()}


def _differing(settings: list[Unmodelled]) -> list[Unmodelled]:
    return [it for it in settings if not _AS_MODELLED.fullmatch(f"{it.setting}={it.value}")]


def _setting_pairs(text: Text) -> Iterator[tuple[str, str]]:
    if text.data.startswith(b"Configuration data as of"):
        yield from re.findall(r"(?m)^(\w+) *= *(.*)$", text.data.decode())
        return
    for _, line in conf_lines(text):
        if not re.match(r"\s*(NodeName|NodeSet|DownNodes|PartitionName)", line, re.I):
            yield from setting_pairs(line)


def _partition_records(text: Text) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    if b"TotalNodes=" in text.data:
        blocks = re.split(r"(?m)^(?=PartitionName=)", text.data.decode())
        records = [(text.name, block) for block in blocks]
    else:
        records = [*conf_lines(text)]
    for place, record in records:
        if (pairs := setting_pairs(record)) and pairs[0][0].lower() == "partitionname":
            yield place, pairs


def _priorities(fields: Fields, unread: list[Unmodelled]) -> PrioritySettings | None:
    weights: dict[str, Any] = {
        ours: fields.whole(f"PriorityWeight{theirs}") or 0 for ours, theirs in _WEIGHTS.items()
    }
    weights["tres"] = _weights(fields, "PriorityWeightTRES")
    times: dict[str, Any] = {
        ours: text
        for ours, it in _DURATIONS.items()
        if (text := _duration(fields, f"Priority{it}"))
    }
    flags, favor_small = fields.words("PriorityFlags"), fields.is_yes("PriorityFavorSmall")
    # The default differs between releases, but nobody sets weights for priority/basic.
    kind = fields.take("PriorityType") or ("multifactor" if any(weights.values()) else "basic")
    if not kind.lower().endswith("multifactor"):
        return None
    unread += [Unmodelled("PriorityFlags", it, _SITE) for it in flags if it.upper() not in FLAGS]
    known = tuple(flag for flag in flags if flag.upper() in FLAGS)
    return PrioritySettings(**weights, **times, flags=known, favor_small=favor_small)


def _weights(fields: Fields, name: str) -> str:
    text = fields.take(name) or ""
    weights_of(text)
    return text


def _duration(fields: Fields, name: str) -> str | None:
    text = fields.take(name)
    seconds_of(name, text or 0)
    return text
