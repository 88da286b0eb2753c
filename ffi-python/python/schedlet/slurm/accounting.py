"""Accounts, users, QOS and usage, from `sacctmgr` and `sshare`."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from schedlet.errors import InputError
from schedlet.readers.source import Text
from schedlet.slurm.accounts import title
from schedlet.slurm.fields import Fields, listing
from schedlet.slurm.limits import KINDS
from schedlet.slurm.records import ROOT, Account, Qos, Shares, Unmodelled, User
from schedlet.slurm.values import amounts_of, seconds_of

_SPELLINGS = {
    "MaxTRES": ["MaxTRESPerJob"],
    "MaxWall": ["MaxWallDurationPerJob"],
    "MaxTRESPerUser": ["MaxTRESPU"],
    "MaxJobsPerUser": ["MaxJobsPU"],
    "MaxTRESPerAccount": ["MaxTRESPA"],
    "MaxJobsPerAccount": ["MaxJobsPA"],
}
_PARENT_SHARES = ("parent", "2147483647")
_DUMP_LINE = re.compile(r"\s*(Cluster|Parent|Account|User)\s*-\s*('[^']*'|[^:]+)(:.*)?", re.I)
# The colon in "gres/gpu:a100=2" begins no new setting.
_DUMP_PAIR = re.compile(
    r":\s*(\w+)[+-]?=('[^']*'|\"[^\"]*\"|(?:gres/[\w.-]+:|.)*?(?=:\s*\w+[+-]?=|$))", re.I
)
# These say who somebody is, or which QOS they may ask for.
_HARMLESS = [
    *["Cluster", "Description", "Organization", "AdminLevel", "Coordinator", "Comment", "QOS"],
    *["ID", "ParentID", "LFT", "RGT", "Lineage", "WCKeys", "DefaultWCKey", "Classification"],
]


def read_associations(text: Text, unread: list[Unmodelled]) -> tuple[list[Account], list[User]]:
    """From a dump, or from a listing that has the parents or is indented."""
    is_listing = b"|" in text.data.partition(b"\n")[0] and not text.data.startswith(b"#")
    accounts, users = list[Account](), list[User]()
    for fields, parent in _listed(text) if is_listing else _dumped(text):
        with fields.reading():
            account = fields.name("Account")
            common: dict[str, Any] = {
                "shares": _shares(fields),
                "limits": _limits(fields),
                "priority": fields.whole("Priority"),
                "default_qos": fields.take("DefaultQOS", "Def QOS"),
            }
            record: Account | User
            if fields.raw("User").strip():
                common["partition"] = fields.take("Partition")
                common["default_account"] = fields.take("DefaultAccount")
                users.append(record := User(fields.name("User"), account, **common))
            else:
                accounts.append(record := Account(account, parent, **common))
        unread += fields.unread(title(record), _HARMLESS, zero_is_off=False)
    return accounts, users


def read_qos(text: Text, unread: list[Unmodelled]) -> list[Qos]:
    every = []
    for fields in listing(text, "Name"):
        with fields.reading():
            flags = fields.words("Flags")
            others = [it for it in flags if it.lower() != "overpartqos"]
            qos = Qos(
                fields.name("Name"),
                priority=fields.whole("Priority") or 0,
                limits=_limits(fields),
                usage_factor=fields.real("UsageFactor", 1),
                over_partition=others != flags,
            )
        unread += [Unmodelled("Flags", it, title(qos)) for it in others]
        unread += fields.unread(title(qos), _HARMLESS, zero_is_off=False)
        every.append(qos)
    return every


def with_usage(
    accounts: list[Account], users: list[User], text: Text, unread: list[Unmodelled]
) -> list[User]:
    """Without a column of partitions, a user's rows in one account go by their order."""
    rows = listing(text, "Account", "User", "RawUsage")
    has_partitions = any("Partition" in fields for fields in rows)
    usages = defaultdict[tuple[str, str, str | None], deque[float]](deque)
    parents = {it.name.lower(): it.parent.lower() for it in accounts if it.name != ROOT}
    totals, parts = dict[str, float](), defaultdict[str, list[float]](list)
    for fields in rows:
        with fields.reading():
            account, usage = fields.name("Account").lower(), fields.real("RawUsage", 0)
            if fields.raw("User").strip():
                usages[fields.name("User"), account, fields.take("Partition")].append(usage)
                parts[account].append(usage)
            else:
                totals[account] = usage
                parts[parents.get(account, "")].append(usage)
    each = (
        usages[it.name, it.account.lower(), it.partition if has_partitions else None]
        for it in users
    )
    used = [
        replace(it, usage=own.popleft() if own else 0) for it, own in zip(users, each, strict=True)
    ]
    for (name, account, partition), left in usages.items():
        where = title(User(name, account, partition=partition))
        unread += [Unmodelled("RawUsage", f"{it:.0f}", where) for it in left if it]
    # An account keeps the usage of users who were deleted. Each figure is rounded.
    for account, total in totals.items():
        if (rest := total - sum(parts[account])) > len(parts[account]) + total / 1000:
            unread.append(Unmodelled("RawUsage", f"{rest:.0f}", f"account {account} itself"))
    return used


def _dumped(text: Text) -> Iterator[tuple[Fields, str]]:
    parent, clusters = ROOT, set[str]()
    for number, line in enumerate(text.data.decode().split("\n"), start=1):
        place = f"{text.name}, line {number}"
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not (match := _DUMP_LINE.fullmatch(line.rstrip())):
            raise InputError(f"{place}: expected Cluster, Parent, Account or User - 'name'")
        kind, name = match[1].lower(), match[2].strip(" '")
        pairs = [(key, it.strip("'\"")) for key, it in _DUMP_PAIR.findall(match[3] or "")]
        if kind == "cluster":
            clusters.add(name.lower())
        if len(clusters) > 1:
            raise InputError(
                f"{place}: a second cluster, {name}, begins here; "
                "export one with: sacctmgr dump CLUSTER file=dump.cfg"
            )
        if kind == "parent":
            parent = name
        elif kind == "user":
            yield Fields(place, [("Account", parent), ("User", name), *pairs]), parent
        else:
            yield Fields(place, [("Account", ROOT if kind == "cluster" else name), *pairs]), parent


def _listed(text: Text) -> Iterator[tuple[Fields, str]]:
    rows, path = listing(text, "Account", "User"), list[str]()
    if len({fields.raw("Cluster") for fields in rows}) > 1:
        raise InputError(f"{text.name} holds several clusters; export one with cluster=NAME")
    for fields in rows:
        account, parent = fields.raw("Account"), fields.take("ParentName", "Par Name")
        if not fields.raw("User").strip():
            path[len(account) - len(account.lstrip()) :] = [account.strip()]
            if parent is None and len(path) == 1 and path != [ROOT]:
                raise InputError(
                    f"{text.name} does not give the parent of {account}; "
                    "export it with: sacctmgr show assoc tree -P"
                )
        yield fields, parent or (path[-2] if len(path) > 1 else ROOT)


def _shares(fields: Fields) -> Shares:
    if any(fields.raw(name).strip().lower() in _PARENT_SHARES for name in ["Fairshare", "Share"]):
        fields.take("Fairshare", "Share")
        return "parent"
    shares = fields.whole("Fairshare", "Share")
    return 1 if shares is None else shares


def _limits(fields: Fields) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for kind, (measure, _) in KINDS.items():
        names = [kind, *_SPELLINGS.get(kind, ())]
        given = fields.whole(*names) if measure == "jobs_max" else fields.take(*names)
        if given is not None:
            limits[kind] = given
        # A mistake is found here, where its line is known.
        if isinstance(given, str) and measure == "time_limit_max":
            seconds_of(kind, given)
        elif isinstance(given, str):
            amounts_of(given)
    return limits
