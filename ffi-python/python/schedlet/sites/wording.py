"""A fitted site in words."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

from schedlet.replays.dates import Dates, moment_text
from schedlet.replays.report import count, duration
from schedlet.sites.records import Outage, UserLimit

if TYPE_CHECKING:
    from schedlet.sites.fitted import FittedSite

_SHOWN = 3


def lines(site: "FittedSite") -> list[str]:
    """A title, and a line for each rule that it has."""
    pools = ", ".join(f"{size:,} in partition {name}" for name, size in site.pools.items())
    rules = {
        "real use": "jobs hold what they got, for as long as they ran" * site.real_use,
        "pools of processors": pools,
        "delay": f"{duration(site.delay)} before a job can start" * bool(site.delay),
        "the log opens": "" if site.opens is None else f"at {moment_text(site.opens)}",
        "limits": _limits(site.limits),
        "down time": _outages(site.down_time),
        "stalls": _outages(site.stalls),
        "short days": _short_days(site.short_days),
    }
    found = [f"{rule}: {words}" for rule, words in rules.items() if words]
    return ["Fitted site" + ", with no rules" * (not found), *found, *site.remarks]


def _limits(limits: Sequence[UserLimit]) -> str:
    if not limits:
        return ""
    users = {it.user for it in limits}
    caps = Counter(
        cap for _, cap in {(it.user, cap): 0 for it in limits for cap in it.caps.items()}
    )
    usual = [f"{what} {most} ({count(n, 'user')})" for (what, most), n in caps.most_common(_SHOWN)]
    return f"{len(limits):,} on {count(len(users), 'user')}, most often {', '.join(usual)}"


def _length(outage: Outage) -> int:
    return Dates().seconds("its end", outage.end) - Dates().seconds("its start", outage.start)


def _outages(outages: Sequence[Outage]) -> str:
    if not outages:
        return ""
    longest, planned = max(outages, key=_length), sum(it.planned for it in outages)
    return (
        f"{len(outages):,}{f' ({planned:,} planned)' * bool(planned)}, for "
        f"{duration(sum(map(_length, outages)))} in all; the longest is "
        f"{duration(_length(longest))} from {moment_text(longest.start)}"
    )


def _short_days(days: Sequence[Outage]) -> str:
    cores = [it.cpu for it in days if it.cpu is not None]
    if not cores:
        return _outages(days)
    return f"{len(days):,}, on which {median(cores):,.0f} cores are typically out of service"
