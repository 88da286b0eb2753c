"""The caller's names for columns, and the advice on which to give."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.amounts import Headings, holds_amounts
from schedlet.readers.dates import holds_dates
from schedlet.readers.durations import SECONDS_PER
from schedlet.readers.headings import JOB_ROLES, NODE_ROLES, RESOURCES, Roles, role_of
from schedlet.readers.table import Table

Columns = Mapping[str, str | Sequence[str]] | None
Pairs = Sequence[tuple[str, str]]
"""Our name, and the table's."""

# What a header for each role tends to contain, best first.
_HINTS = {
    "submit": ["subm", "queued", "arriv", "creat", "enq", "receiv", "when", "date", "stamp"],
    "start": ["start", "beg[aiu]n", "launch", "dispatch"],
    "end": [r"(?<![a-z])end", "finish", "stop", "complet"],
    "run_time": ["run", "dur", "elaps", "took", "spent", "length", "wall", "hours", "min", "sec"],
    "cpu": ["cpu", "core", "proc", "thread", "slot"],
    "memory": ["mem", "ram"],
    "gpu": ["gpu", "accel", "card", "device"],
}


def as_pairs(columns: Columns) -> Pairs:
    return [
        (ours, str(header))
        for ours, theirs in (columns or {}).items()
        for header in (theirs if isinstance(theirs, list | tuple) else [theirs])
    ]


def with_mapping(table: Table, pairs: Pairs, roles: Roles) -> tuple[Table, Pairs]:
    """Applies the names that concern this table, and also returns the others."""
    mapped, others = {}, []
    for ours, theirs in pairs:
        is_foreign = role_of(ours, JOB_ROLES | NODE_ROLES) and not role_of(ours, roles)
        if is_foreign or (column := table.find(theirs)) is None:
            others.append((ours, theirs))
        else:
            mapped[column] = ours
    return replace(table, mapped=mapped), others


def refuse_unused(table: Table, pairs: Pairs) -> None:
    for ours, theirs in pairs:
        if table.find(theirs) is not None:
            raise InputError(f"{table.name} is not the kind of table that has {ours!r}")
        hint = did_you_mean(theirs, table.headers)
        if table.find(ours) is not None:
            hint += f" It has {ours!r}: our name comes first, and then the table's."
        raise InputError(f"{table.name} has no column {theirs!r}.{hint}")


def missing_columns(table: Table, headings: Headings, missing: list[str]) -> InputError:
    """The refusal, with the names that look as if they would mend it."""
    known = (*JOB_ROLES, *NODE_ROLES, *RESOURCES)
    spare = {table.headers[it.column]: it for name, it in headings.items() if name not in known}
    dated = [header for header, it in spare.items() if holds_dates(table.sampled(it.column))]
    counts = [it for it in spare if it not in dated and holds_amounts(table, spare[it])]
    dated = [it for it in dated if re.search(r"\d[/.: -]\d", table.sampled(spare[it].column)[0])]
    guesses: dict[str, str] = {}

    def guess(role: str, candidates: Iterable[str]) -> None:
        if header := _likely(role, [it for it in candidates if it not in guesses.values()]):
            guesses[role] = header

    for role in missing:
        guess(role, counts if role == "cpu" else spare)
    if "run_time" in missing and guesses.get("run_time", "") in ("", *dated):
        guesses.pop("run_time", None)
        for role in [role for role in ("start", "end") if role not in headings]:
            guess(role, spare)
    for role in [role for role in ("memory", "gpu") if role not in headings]:
        guess(role, counts)
    is_timed = {"start", "end"} <= {*guesses, *headings}
    for role in [it for it in missing if it not in guesses and not (it == "run_time" and is_timed)]:
        left = [it for it in counts if it not in guesses.values()]
        if role == "submit":
            starts = [table.headers[it.column] for it in headings.values() if it.name == "start"]
            left = [it for it in dated if it not in guesses.values()] or starts or left
        guesses[role] = left[0] if left else "HEADER"
    wanted = " or ".join(role if role != "cpu" else "a resource such as cpu" for role in missing)
    return InputError(
        f"{table.name} has no column for {wanted} among {', '.join(table.headers)}. "
        + advice({_with_unit(role, header): header for role, header in guesses.items()})
    )


def advice(guesses: Mapping[str, str]) -> str:
    option = shlex.quote(",".join(map("=".join, guesses.items())))
    return f"If this is what they mean, pass --columns {option}, or columns={dict(guesses)}"


def node_advice(resource: str, offered: Iterable[str]) -> str:
    """A sentence to append, if one of the nodes' own resources may be this one."""
    others = [name for name in offered if name not in RESOURCES]
    if resource not in RESOURCES or not others:
        return ""
    header = _likely(resource, others) or others[0]
    return f" {advice({_with_unit(resource, header): header})}"


def _likely(role: str, headers: Sequence[str]) -> str | None:
    return next(
        (it for hint in _HINTS[role] for it in headers if re.search(hint, it.lower())), None
    )


def _with_unit(role: str, header: str) -> str:
    """A header's unit is lost with its name, unless ours takes it over."""
    for word in re.findall(r"[a-z]+", header.lower()):
        if (
            word in SECONDS_PER
            if role == "run_time"
            else role == "memory" and re.fullmatch("[kmgt]i?b", word)
        ):
            return f"{role}_{word}"
    return role
