"""Users, accounts, QOS and partitions that a log has, and that the site has since removed."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import median_low

import pandas as pd

from schedlet.readers import Log
from schedlet.slurm.accounts import MissingError
from schedlet.slurm.records import ROOT, Account, Qos, User
from schedlet.slurm.site import Site

_NAMES_SHOWN = 5
_UNNAMED = "unnamed"


def with_departed(site: Site, log: Log) -> tuple[Site, Log, list[str]]:
    """A site and a log that agree, and notes on what that took."""
    jobs, gone = _in_known_partitions(site, log.jobs)
    jobs = _with_accounts(site, jobs)
    known = {it.name.lower() for it in site.qos}
    qos = {it.lower(): Qos(it) for it in jobs["qos"].unique() if it and it.lower() not in known}
    accounts, users = _associations(site, jobs)
    notes = [
        _note("users", "get the usual share of their account", {it.name for it in users}),
        _note("accounts", "get the usual share under the root", [it.name for it in accounts]),
        _note("QOS", "have no priority and no limits", [it.name for it in qos.values()]),
        _note("partitions", f"are replaced by {site._usual_partition.name}", gone),
    ]
    if users or qos:
        site = replace(
            site,
            accounts=[*site.accounts, *accounts],
            users=[*site.users, *users],
            qos=[*site.qos, *qos.values()],
        )
    return site, replace(log, jobs=jobs), [*filter(None, notes)]


def _in_known_partitions(site: Site, jobs: pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    asked = {text: text.split(",") for text in jobs["partition"].unique() if text}
    if not (gone := set().union(*asked.values()) - site._partitions.keys()):
        return jobs, set()
    usual = site._usual_partition.name
    kept = {
        text: [it for it in names if it not in gone] or [usual] for text, names in asked.items()
    }
    partitions = jobs["partition"].map(lambda text: ",".join(kept.get(text, ())))
    return jobs.assign(partition=partitions.astype("category")), gone


def _with_accounts(site: Site, jobs: pd.DataFrame) -> pd.DataFrame:
    """Where a log names no account, the readers put the user in its place."""
    if "" in jobs["user"].cat.categories:
        jobs = jobs.assign(user=jobs["user"].map(lambda it: it or _UNNAMED).astype("category"))
    known, users = {it.lower() for it in site._accounts.accounts}, set(jobs["user"].unique())
    if not (
        stand_ins := {
            it for it in jobs["queue"].unique() if it in users and it.lower() not in known
        }
    ):
        return jobs
    queues = jobs["queue"].map(lambda it: "" if it in stand_ins else it)
    return jobs.assign(queue=queues.astype("category"))


def _associations(site: Site, jobs: pd.DataFrame) -> tuple[list[Account], list[User]]:
    known = {it.lower(): it for it in site._accounts.accounts}
    accounts, users = list[Account](), dict[tuple[str, str], User]()
    shares = _usual_shares(site)
    rows = jobs[["user", "queue", "partition"]].drop_duplicates().itertuples(index=False)
    for user, account, partitions in rows:
        partition = partitions.partition(",")[0] or site._usual_partition.name
        try:
            site._accounts.association(user, account or None, partition)
        except MissingError:
            account = account or site._accounts.default_accounts.get(user, ROOT)
            if (key := account.lower()) not in known:
                known[key] = account
                accounts.append(Account(account, shares=shares.get(ROOT, 1)))
            users[user, key] = User(user, known[key], shares=shares.get(key, 1))
    return accounts, [*users.values()]


def _usual_shares(site: Site) -> dict[str, int]:
    """The median among each account's children."""
    children = [(it.parent, it.shares) for it in site.accounts if it.name != ROOT]
    children += [(it.account, it.shares) for it in site.users if it.name != ROOT]
    shares: dict[str, list[int]] = {}
    for parent, own in children:
        if own != "parent":
            shares.setdefault(parent.lower(), []).append(int(own))
    return {parent: median_low(each) for parent, each in shares.items()}


def _note(kind: str, fate: str, names: Iterable[str]) -> str:
    every = sorted(names)
    more = f" and {len(every) - _NAMES_SHOWN:,} more" * (len(every) > _NAMES_SHOWN)
    listed = ", ".join(every[:_NAMES_SHOWN]) + more
    return f"The log has {kind} that the site lacks, which {fate}: {listed}." * bool(every)
