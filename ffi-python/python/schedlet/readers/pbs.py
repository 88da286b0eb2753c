"""The accounting of PBS and Torque, as the columns of Slurm's."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from schedlet.readers.source import Frame, Text

_RECORD = r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;([A-Za-z]);([^;\n]*);"
_PAIR = re.compile(r"""([^\s=]+)=("[^"]*"|'[^']*'|\S*)""")
_SLOTS = re.compile(r"(\d{1,9})(?:-(\d{1,9})|\*(\d{1,9}))?")
_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?)([kmgtp]?)([bw]?)", re.I)
_HEADER_BYTES_MAX = 1 << 14
_ASKED = "Resource_List."
_USED = "resources_used.walltime"
# Queued, started, rerun, ended, deleted and aborted. The rest are not about a job's runs.
_KINDS = "QSREDA"
# Staging and epilogues hold a job's nodes outside its walltime too, but for less than this.
_PAUSE_SECONDS_MIN = 1800
_WALLTIME = re.compile(r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,9})")


class _Record(NamedTuple):
    line: int
    kind: str
    job: str
    fields: dict[str, str]


def is_pbs(text: Text) -> bool:
    with_fields = rf"(?m)^[ \t]*{_RECORD}\w+=".encode()
    return re.search(with_fields, text.data[:_HEADER_BYTES_MAX]) is not None


def pbs_frame(text: Text) -> Frame:
    """A row for each run, and for each job that has none."""
    runs = _runs(_records(text))
    # Sites hand out memory by one of these, and a job may add the other as a mere limit.
    counts = Counter(
        name for run in runs for name in ("mem", "vmem") if _ASKED + name in run.fields
    )
    memories = ["vmem", "mem"] if counts["vmem"] > counts["mem"] else ["mem", "vmem"]
    rows = [_row(run, memories) for run in runs or [_Record(1, "Q", "", {})]]
    return Frame(text.name, pd.DataFrame(rows, [run.line for run in runs] or [1]), "line")


def _records(text: Text) -> Iterator[_Record]:
    for number, line in enumerate(text.data.decode().split("\n"), start=1):
        match = re.match(_RECORD, line := line.strip())
        if match is None and "=" in line:
            # A damaged record becomes a row whose time is unreadable, and so is reported.
            yield _Record(number, "E", f"line {number}", {"qtime": line[:40]})
        if match is None or match[1].upper() not in _KINDS:
            continue
        # An array as a whole, 12[], repeats its tasks.
        if not (job := match[2].partition(".")[0]).endswith("[]"):
            pairs = _PAIR.findall(line, match.end())
            fields = {name: value.strip("\"'") for name, value in pairs}
            yield _Record(number, match[1].upper(), re.sub(r"\[(\d+)\]", r"_\1", job), fields)


def _runs(records: Iterator[_Record]) -> list[_Record]:
    """The last word on each run."""
    runs: list[_Record] = []
    pending: dict[str, _Record] = {}
    ended: dict[str, dict[str, str]] = {}
    for record in records:
        old = pending.get(record.job)
        if record.kind in "RE":
            fields = (old.fields if old else {}) | record.fields
            runs.append(record._replace(fields=_after(ended.get(record.job, {}), fields)))
            ended[record.job] = runs[-1].fields
            pending.pop(record.job, None)
        elif record.kind == "S":
            if old and old.kind != "Q" and old.fields.get("start") != record.fields.get("start"):
                runs.append(old._replace(kind="A"))
            fields = _after(ended.get(record.job, {}), record.fields)
            pending[record.job] = record._replace(fields=fields)
        elif record.kind == "Q":
            pending.setdefault(record.job, record)
        elif old and old.kind == "S":
            pending[record.job] = old._replace(kind=record.kind)
    return sorted([*runs, *pending.values()], key=lambda run: run.line)


def _after(earlier: dict[str, str], run: dict[str, str]) -> dict[str, str]:
    """A job that is run again keeps its first eligible time, though it waits only from then."""
    if "end" not in earlier or earlier.get("start") == run.get("start"):
        return run
    return run | {"etime": max(run.get("etime", ""), earlier["end"])}


def _row(run: _Record, memories: list[str]) -> dict[str, Any]:
    fields = run.fields
    hosts, slots = _hosts(fields.get("exec_host", ""))
    counts = [fields.get(name, "") for name in ("total_execution_slots", _ASKED + "ncpus")]
    cpus = max([slots, *(int(count) for count in counts if count.isdecimal())])
    sizes = [(name, 1) for name in memories] + [("pmem", cpus), ("pvmem", cpus)]
    memory = [_mib(fields[_ASKED + it], times) for it, times in sizes if _ASKED + it in fields]
    limit, project = fields.get(_ASKED + "walltime", ""), fields.get("project", "")
    has_end = "end" in fields or run.kind == "S"
    return {
        "JobID": run.job,
        "User": fields.get("user"),
        "Account": fields.get("account") or project.removeprefix("_pbs_project_default"),
        "Partition": fields.get("queue", ""),
        "Submit": _seconds(fields.get("qtime") or fields.get("ctime")),
        "Eligible": _seconds(fields.get("etime")),
        "Start": _seconds(fields.get("start")),
        "End": _seconds(fields.get("end")),
        "Elapsed": _time_unsuspended(fields) if has_end else fields.get(_USED),
        "Timelimit": f"{limit}s" if limit.isdecimal() else limit,
        "State": "RUNNING" if run.kind == "S" else "COMPLETED",
        "NodeList": ",".join(hosts),
        "AllocTRES": f"cpu={cpus},mem={[*memory, 0][0]},gres/gpu={_gpus(fields)}",
    }


def _time_unsuspended(fields: dict[str, str]) -> str | None:
    """The walltime of a job that was suspended. Any other ran from its start to its end."""
    start, end = (_seconds(fields.get(name)) for name in ("start", "end"))
    match = _WALLTIME.fullmatch(fields.get(_USED, ""))
    if match is None or not isinstance(start, int) or not isinstance(end, int):
        return None
    hours, minutes, seconds = map(int, match.groups("0"))
    used = hours * 3600 + minutes * 60 + seconds
    # A walltime of 0 was never reported.
    return f"{used}s" if 0 < used <= end - start - _PAUSE_SECONDS_MIN else None


def _hosts(exec_host: str) -> tuple[list[str], int]:
    """The nodes and the count of slots in `a/0-3,7+b/0` or `a/0*16`."""
    chunks = [chunk.partition("/") for chunk in exec_host.split("+") if chunk]
    slots = sum(
        int(times) if times else int(last or first) - int(first) + 1
        for _, _, text in chunks
        for first, last, times in _SLOTS.findall(text)
    )
    return sorted({host for host, _, _ in chunks}), slots


def _gpus(fields: dict[str, str]) -> int | str:
    if total := fields.get(_ASKED + "ngpus"):
        return total
    if devices := fields.get("exec_gpus"):
        return _hosts(devices)[1]
    chunks = fields.get(_ASKED + "nodes", "").split("+")
    asked = (re.match(r"(?:(\d{1,9})|[^:]+)(?::.*)?:gpus=(\d{1,9})", chunk) for chunk in chunks)
    return sum(int(it[1] or 1) * int(it[2]) for it in asked if it)


def _mib(size: str, times: int) -> int | str:
    """A size that cannot be read is passed on, to be reported with its line."""
    match = _SIZE.fullmatch(size)
    if match is None:
        return size
    unit: int = 1024 ** " kmgtp".index(match[2].lower() or " ") * (
        8 if match[3] in ("w", "W") else 1
    )
    return int(float(match[1]) * unit * times) >> 20


def _seconds(text: str | None) -> int | str | None:
    return int(text) or None if text and text.isdecimal() and len(text) < 12 else text
