"""A site's reservations and the times at which its nodes were down, as a replay's windows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError
from schedlet.readers import Log
from schedlet.readers.hostlist import expand_hostlist
from schedlet.readers.slurm_conf import setting_pairs
from schedlet.readers.source import Text
from schedlet.replays.dates import DAY, Dates
from schedlet.replays.windows import Window
from schedlet.slurm.fields import Fields, listing
from schedlet.slurm.records import Reservation, Unmodelled
from schedlet.slurm.values import amounts_of

_REPEATS = {"DAILY": 1, "WEEKLY": 7}
_FLAGS_FOLLOWED = {*_REPEATS, "MAINT", "SPEC_NODES", "ALL_NODES", "PART_NODES", "IGNORE_JOBS"}
_FLAGS_FOLLOWED |= {"STATIC", "OVERLAP", "MAGNETIC", "NO_HOLD_JOBS_AFTER_END"}
_OUT_OF_SERVICE = re.compile(r"DOWN|DRAIN|DRNG|FAIL", re.I)


def read_reservations(text: Text, unread: list[Unmodelled]) -> list[Reservation]:
    """From `scontrol show reservation`."""
    found = []
    for block in re.split(r"(?m)^(?=ReservationName=)", text.data.decode())[1:]:
        fields = Fields(text.name, setting_pairs(block))
        with fields.reading():
            name, flags = fields.name("ReservationName"), fields.words("Flags")
            where = f"reservation {name}"
            unread += [Unmodelled("Flags", it, where) for it in flags if it not in _FLAGS_FOLLOWED]
            unread += [
                Unmodelled(it, own, where)
                for it in ("Groups", "Licenses")
                if (own := fields.take(it))
            ]
            users, accounts = fields.words("Users"), fields.words("Accounts")
            unread += [
                Unmodelled("Users or Accounts", it, where)
                for it in users + accounts
                if it[0] == "-"
            ]
            days = next((_REPEATS[it] for it in flags if it in _REPEATS), None)
            own_room = _room(fields, name, "StartTime", "EndTime")
            found.append(replace(own_room, users=users, accounts=accounts, repeat_days=days))
    return found


def read_past_reservations(text: Text, present: Sequence[Reservation]) -> list[Reservation]:
    """From `sacctmgr show reservation`. One that is still there gives its nodes and its users."""
    by_name, found = {it.name: it for it in present}, []
    for fields in listing(text, "Name", "TimeStart", "TimeEnd"):
        with fields.reading():
            past = _room(fields, fields.name("Name"), "TimeStart", "TimeEnd")
        if (own := by_name.get(past.name)) is None:
            found.append(past)
        elif past.start < own.start:
            end = min(past.end or own.start, own.start)
            nodes = past.nodes or own.nodes
            found.append(replace(own, start=past.start, end=end, nodes=nodes, repeat_days=None))
    return found


def read_events(text: Text) -> list[Reservation]:
    """From `sacctmgr show event`."""
    found = []
    for fields in listing(text, "NodeName", "TimeStart", "TimeEnd", "State"):
        with fields.reading():
            node, state = fields.take("NodeName"), fields.take("State") or ""
            if node and _OUT_OF_SERVICE.search(state):
                span = _span(fields, "TimeStart", "TimeEnd")
                found.append(Reservation(f"{node} {state}", *span, nodes=[node], planned=False))
    return found


def _span(fields: Fields, start: str, end: str) -> tuple[str, str | None]:
    first, last = fields.name(start), fields.take(end)
    last = None if last == "Unknown" else last
    for what, moment in [(start, first), (end, last or first)]:
        Dates().seconds(what, moment)
    return first, last


def _room(fields: Fields, name: str, start: str, end: str) -> Reservation:
    hosts, cpu = fields.take("Nodes"), amounts_of(fields.take("TRES") or "").get("cpu")
    nodes = expand_hostlist(hosts) if hosts else []
    return Reservation(name, *_span(fields, start, end), nodes=nodes, cpu=cpu)


def windows_of(reservations: Sequence[Reservation], log: Log, cluster: Cluster) -> list[Window]:
    """Those that the log's jobs can meet. One without an end lasts as long as the log."""
    dates, jobs, windows = Dates.of(log), log.jobs, list[Window]()
    first = int(jobs["submit"].iloc[0])
    horizon = int((jobs["submit"] + jobs["time_limit"] + jobs.get("logged_wait", 0)).max())
    cores = {it: cluster.node(it).capacity.get("cpu", 0) for it in cluster.nodes if reservations}
    for it in reservations:
        nodes = [node for node in it.nodes if node in cores]
        whole = sum(cores[node] for node in nodes or cores)
        amounts = {"cpu": it.cpu} if it.cpu and it.cpu < whole else {}
        if not nodes and (it.nodes or not it.cpu):
            continue
        terms: dict[str, Any] = {
            "nodes": nodes or [*cores],
            "amounts": amounts,
            "planned": it.planned,
        }
        terms["access"] = it.name if it.users or it.accounts else None
        for start, end in _occurrences(it, dates, horizon):
            if max(start, first) < end and start <= horizon:
                name = f"{it.name} from {dates.text(start)}"
                windows.append(Window(name, start=start, end=end, **terms))
    return [*{it.name: it for it in windows}.values()]


def _occurrences(it: Reservation, dates: Dates, horizon: int) -> Iterator[tuple[int, int]]:
    start = dates.seconds(f"the start of {it.name}", it.start)
    end = horizon if it.end is None else dates.seconds(f"the end of {it.name}", it.end)
    if it.repeat_days is None:
        yield start, end
    elif it.repeat_days < 1:
        raise InputError(f"{it.name} cannot repeat every {it.repeat_days} days")
    else:
        for shift in range(0, horizon - start + 1, it.repeat_days * DAY):
            yield start + shift, end + shift


def accesses(
    reservations: Sequence[Reservation], windows: Sequence[Window], jobs: pd.DataFrame
) -> NDArray[Any] | None:
    """For each job, the first reservation that names its user or its account."""
    open_to_some, access = {it.access for it in windows}, np.full(len(jobs), None)
    for it in reversed({it.name: it for it in reservations if it.name in open_to_some}.values()):
        access[jobs["user"].isin(it.users) | jobs["queue"].isin(it.accounts)] = it.name
    return access if open_to_some - {None} else None
