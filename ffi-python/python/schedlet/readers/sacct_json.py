"""The output of `sacct --json`, as the columns of its text."""

import json
import re
from typing import Any

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.source import Frame, Text

# Slurm's marks for no value and for no limit begin here.
_UNSET = 0xFFFFFFFE


def is_json(text: Text) -> bool:
    return re.match(rb'\s*(?:\{\s*["}]|\[\s*\{)', text.data) is not None


def sacct_frame(text: Text) -> Frame:
    try:
        document = json.loads(text.data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{text.name} is not valid JSON: {error}") from None
    jobs = document.get("jobs") if isinstance(document, dict) else document
    if not isinstance(jobs, list) or not all(isinstance(_at(job, "time"), dict) for job in jobs):
        raise InputError(f'{text.name} is JSON, but lacks the "jobs" and "time" of sacct --json')
    if not jobs:
        raise InputError(f"{text.name} holds no jobs")
    frame = pd.DataFrame(map(_row, jobs), index=range(1, len(jobs) + 1))
    return Frame(text.name, frame, "job")


def _row(job: dict[str, Any]) -> dict[str, Any]:
    dates = {"Submit": "submission", "Eligible": "eligible", "Start": "start", "End": "end"}
    state = _at(job, "state", "current")
    texts = {name: _at(job, name.lower()) for name in ["User", "Account", "Partition", "QOS"]}
    return {
        "JobID": _job_id(job),
        **texts,
        "User": texts["User"] or _at(job, "association", "user"),
        **{column: _number(job, "time", name) or None for column, name in dates.items()},
        "ElapsedRaw": _number(job, "time", "elapsed"),
        "TimelimitRaw": _number(job, "time", "limit"),
        "State": state[0] if isinstance(state, list) and state else state,
        "Priority": _number(job, "priority"),
        "NNodes": _number(job, "allocation_nodes"),
        "ReqCPUS": _number(job, "required", "CPUs"),
        "ReqTRES": _tres(_at(job, "tres", "requested")),
        "AllocTRES": _tres(_at(job, "tres", "allocated")),
        "NodeList": _at(job, "nodes"),
        "Constraints": _at(job, "constraints"),
        "Cluster": _at(job, "cluster"),
    }


def _job_id(job: dict[str, Any]) -> str:
    for group, part, mark in [("array", "task_id", "_"), ("het", "job_offset", "+")]:
        whole, number = _number(job, group, "job_id"), _number(job, group, part)
        if whole and number is not None:
            return f"{whole}{mark}{number}"
    return str(_at(job, "job_id"))


def _tres(items: Any) -> str:
    return ",".join(
        f"{'/'.join(str(it) for it in (_at(item, 'type'), _at(item, 'name')) if it)}={count}"
        for item in (items if isinstance(items, list) else [])
        if isinstance(count := _at(item, "count"), int) and count >= 0
    )


def _number(value: Any, *path: str) -> float | None:
    """From version 23.02, a number may come as {"set": true, "infinite": false, "number": 5}."""
    value = _at(value, *path)
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    return value if isinstance(value, int | float) and 0 <= value < _UNSET else None


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
