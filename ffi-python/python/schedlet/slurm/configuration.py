"""The controller's settings and partitions, from `scontrol` or from slurm.conf."""

import re
from collections.abc import Iterator
from typing import Any

from schedlet.readers.licenses import parse_licenses
from schedlet.readers.slurm_conf import conf_lines, setting_pairs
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
    r"CompleteWait|BurstBufferType|ResvOverRun|NodeFeaturesPlugins|FairShareDampeningFactor",
    re.I,
)
# The values with which they say what a cluster does anyway.
_AS_MODELLED = re.compile(
    r"SelectType=select/cons_t?res|SelectTypeParameters=CR_(CPU|Core)_Memory|"
    r"FairShareDampeningFactor=1|TopologyPlugin=topology/(default|flat)|MinNodes=1",
    re.I,
)
_OF_PARTITIONS = ["Nodes", "TotalCPUs", "TotalNodes", "TRES", "Hidden", "NodeSets", "AllocNodes"]
_SITE = "the site"


def read_settings(text: Text, unread: list[Unmodelled]) -> dict[str, Any]:
    """The keywords of a `Site`."""
    fields = Fields(text.name, _setting_pairs(text))
    with fields.reading():
        enforced = {word.lower() for word in fields.words("AccountingStorageEnforce")}
        keywords: dict[str, Any] = {
            "priorities": _priorities(fields, unread),
            "licenses": parse_licenses(fields.take("Licenses") or ""),
            "backfill": (fields.take("SchedulerType") or "").lower() != "sched/builtin",
            "enforce_limits": bool(enforced & {"limits", "safe", "all"}),
        }
    for word in fields.words("SchedulerParameters"):
        name, _, value = word.lower().partition("=")
        if name == "assoc_limit_stop":
            keywords["limits_stop"] = True
        elif name == "bf_max_job_test" and value.isdecimal():
            keywords["depth"] = int(value)
        else:
            unread.append(Unmodelled("SchedulerParameters", word, _SITE))
    unread += _differing([it for it in fields.unread(_SITE) if _SCHEDULING.fullmatch(it.setting)])
    return keywords


def read_partitions(text: Text, unread: list[Unmodelled]) -> list[Partition]:
    partitions, defaults = [], list[tuple[str, str]]()
    for place, pairs in _partition_records(text):
        if pairs[0][1].upper() == "DEFAULT":
            defaults += pairs
            continue
        fields = Fields(place, [*defaults, *pairs])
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
            )
        unread += _differing(fields.unread(title(partition), _OF_PARTITIONS))
        partitions.append(partition)
    return partitions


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
