"""What a column of a plain table means, going by its header."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from schedlet.errors import InputError
from schedlet.quantities import parse_quantity, unit_amount
from schedlet.readers.durations import SECONDS_PER
from schedlet.readers.table import Table, key

Roles = dict[str, list[str]]


def _roles(**spellings: str) -> Roles:
    return {role: [key(role), *others.split()] for role, others in spellings.items()}


# Each role, and the other headers that it goes by, best first.
RESOURCES = _roles(
    cpu="cpus core cores ncpu ncpus numcpu numcpus cpucount cpucores vcpu vcpus procs processors",
    memory="mem ram cpumem",
    gpu="gpus ngpu ngpus numgpu numgpus gpucount",
)
TIMES = _roles(
    submit="submittime submitted submittedat submission submissiontime arrival arrivaltime "
    "creationtime created createdat submittedtime",
    start="starttime started startedat scheduledtime",
    end="endtime ended endedat finish finishtime finished finishedat deletiontime",
    run_time="duration elapsed wallclockused walltimeused",
    time_limit="requestedtime walltime limit estimate wallclockreq wallclocklimit walltimereq "
    "timereq reqtime",
    logged_wait="wait waittime queuewait",
)
JOB_ROLES = TIMES | _roles(
    job="jobid id name jobname pod podname task taskid",
    members="",
    nodes="nnodes numnodes nodecount",
    workers="workernum",
    one_per_node="",
    gang_parts="",
    user="username userid owner",
    queue="account project team organization organisation vc",
    priority="prio",
    logged_priority="",
    preemptible="",
    state="status jobstate jobstatus podphase",
    partition="",
    qos="",
    gpu_models="gpuspec gpumodel gputype model models",
    constraints="constraint",
    licenses="licences",
)
NODE_ROLES = _roles(
    node="nodename name sn hostname host machine nodeid id",
    count="",
    partitions="partition",
    model="gpumodel gputype",
    features="feature",
)
# Words that may stand beside what is counted, as in `cpu_request` or `node_num`, best first.
_QUALIFIER_WORDS = "capacity num number count alloc allocated req request requests requested"
_QUALIFIERS = _QUALIFIER_WORDS.split()
QUALIFIED = 100
"""The least rank of a header with such a word."""
_SIZE_UNIT = re.compile(r"[kmgtp](?:i|b|ib)?|bytes")


@dataclass(frozen=True)
class Heading:
    """One column's meaning."""

    column: int
    name: str
    """A role, or else the name of what may be a resource."""
    unit: str = ""
    """What a bare number counts, as in `memory_mib`, `cpu_milli` or `Run time (min)`."""
    scope: str = ""
    """"total" or "node", if the header says whether an amount is a gang's or a member's."""
    rank: int = 0

    @property
    def suffix(self) -> str:
        """The unit as a quantity writes it."""
        return {"milli": "m", "bytes": ""}.get(self.unit, self.unit)


def is_leftover(header: str) -> bool:
    """pandas leaves such columns behind."""
    return header.startswith("Unnamed: ") or header in ("index", "level_0")


def _is_known(header: str) -> bool:
    return any(
        _heading(0, header, roles).name in (*roles, *RESOURCES) for roles in (JOB_ROLES, NODE_ROLES)
    )


def role_of(header: str, roles: Roles) -> str | None:
    return name if (name := _heading(0, header, roles).name) in roles else None


def _resource_named(header: str) -> tuple[str, float]:
    """The resource that a header stands for, and how much of it a bare 1 is."""
    heading = _heading(0, header, {})
    name = heading.name
    return name, parse_quantity(name, f"1{heading.suffix}") / unit_amount(name)


is_known = lru_cache(1024)(_is_known)
resource_named = lru_cache(1024)(_resource_named)


def read_headings(table: Table, roles: Roles, skipped: Collection[int] = ()) -> dict[str, Heading]:
    """The table's columns by role or resource, in the table's order."""
    headings: dict[str, Heading] = {}
    for column, title in enumerate(table.titles):
        if not key(title) or is_leftover(title) or column in skipped:
            continue
        new = _heading(column, title, roles)
        # The Alibaba lists give a count of GPUs, and beside it the share of each.
        name = "gpu_milli" if (new.name, new.unit) == ("gpu", "milli") else new.name
        old = headings.setdefault(name, new)
        if old is new or (old.column in table.mapped and column not in table.mapped):
            continue
        is_ranked = name in roles or max(old.rank, new.rank) >= QUALIFIED
        if column not in table.mapped and (not is_ranked or old.rank == new.rank):
            raise InputError(
                f"{table.name} has two columns for {name}, {table.headers[old.column]!r} and "
                f"{title!r}; choose one with columns={{{name!r}: ...}} or --columns"
            )
        if column in table.mapped or new.rank < old.rank:
            headings[name] = new
    return headings


def _heading(column: int, title: str, roles: Roles) -> Heading:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title).lower())
    unit = scope = ""
    if words[:1] == ["total"] and len(words) > 1:
        scope, words = "total", words[1:]
    elif words[-2:] == ["per", "node"] and len(words) > 2:
        scope, words = "node", words[:-2]
    if len(words) > 1:
        stem = _canonical(words[:-1], roles)[0]
        if (
            words[-1] in SECONDS_PER
            if stem in TIMES
            else _SIZE_UNIT.fullmatch(words[-1])
            if unit_amount(stem) == 1
            else words[-1] == "milli"
        ):
            unit = words.pop()
    name, rank = _canonical(words, roles)
    return Heading(column, name, unit, scope, rank)


def _canonical(words: list[str], roles: Roles) -> tuple[str, int]:
    joined = "".join(words)
    for name, spellings in (*roles.items(), *RESOURCES.items()):
        if joined in spellings:
            return name, spellings.index(joined)
    stem = "".join(word for word in words if word not in _QUALIFIERS)
    counted = {"nodes": ["node", "nodes"]} if "nodes" in roles else {}
    for name, spellings in (RESOURCES | counted).items():
        if stem in spellings and stem != joined:
            worst = max(_QUALIFIERS.index(word) for word in words if word in _QUALIFIERS)
            return name, QUALIFIED + worst
    return "_".join(words), 0
