"""A site as a log suggests it, and its translation into limits and windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from html import escape
from itertools import compress
from os import PathLike

import numpy as np

from schedlet.cluster.arguments import COUNT_MAX, Name, count, named
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError
from schedlet.readers import Log
from schedlet.readers.rows import Integers
from schedlet.replays.dates import DAY, Dates, Moment
from schedlet.replays.hardware import enlarged, on_hardware
from schedlet.replays.scenario import Scenario
from schedlet.replays.setting import AnySite, Setting
from schedlet.replays.windows import Window
from schedlet.sites import files, wording
from schedlet.sites.dated_limits import hold_users
from schedlet.sites.history import CPU
from schedlet.sites.real_use import pool_nodes, with_partitions, with_real_use
from schedlet.sites.records import OUTAGES, Outage, UserLimit, checked_limit, checked_outage


@dataclass(frozen=True, kw_only=True, repr=False)
class FittedSite:
    """What `fit_site` infers. It never changes; `dataclasses.replace` makes a variant."""

    real_use: bool = False
    """Whether an SWF job holds the processors that it got, for as long as it really ran."""
    pools: Mapping[str, int] = field(default_factory=dict)
    """The processors of each SWF partition, where those are separate machines."""
    delay: int = 0
    """The seconds that the scheduler takes to start a job that has room."""
    opens: Moment | None = None
    """When a log that was cut from a longer one begins. None of its jobs ended before then."""
    limits: Sequence[UserLimit] = ()
    down_time: Sequence[Outage] = ()
    """When the machine stood all but empty while jobs waited."""
    stalls: Sequence[Outage] = ()
    """When nothing started for hours although there was room."""
    short_days: Sequence[Outage] = ()
    """The days on which jobs waited while some cores were never used."""
    remarks: Sequence[str] = field(default=(), compare=False)
    """Why the fit has no more than this."""

    def __post_init__(self) -> None:
        if not isinstance(self.real_use, bool):
            raise InputError(f"real_use must be true or false, not {self.real_use!r}")
        if self.opens is not None:
            Dates().seconds("opens", self.opens)
        pools = named("pool", self.pools)
        parts = {
            "pools": {name: count(f"pool {name}", it, least=1) for name, it in pools.items()},
            "delay": count("delay", self.delay, most=DAY),
            "limits": tuple(map(checked_limit, self.limits)),
            "remarks": tuple(self.remarks),
            **{name: tuple(map(checked_outage, getattr(self, name))) for name in OUTAGES},
        }
        for name, part in parts.items():
            object.__setattr__(self, name, part)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes it as TOML, to edit and to give as a site."""
        files.write(path, self)

    def __repr__(self) -> str:
        return "\n  ".join(self._lines())

    def _repr_html_(self) -> str:
        first, *details = map(escape, self._lines())
        return f"<p><b>{first}</b></p><ul>{''.join(f'<li>{it}</li>' for it in details)}</ul>"

    def _lines(self) -> Sequence[str]:
        return wording.lines(self)

    def _other_fits(self) -> Mapping[str, AnySite]:
        """Waits that one rule puts down to missing cores, another may put down to limits."""
        fits = {
            "without short days": replace(self, short_days=()),
            "without stalls or short days": replace(self, short_days=(), stalls=()),
            "without limits": replace(self, limits=()),
        }
        earlier = [self, *fits.values()]
        return {name: it for at, (name, it) in enumerate(fits.items(), 1) if it not in earlier[:at]}

    def _set_up(self, log: Log, scenario: Scenario) -> Setting:
        log, cluster = self._hardware(with_real_use(log) if self.real_use else log, scenario)
        setting = Setting(log, cluster, scenario, delays=self._delays(log))
        if self.limits:
            hold_users(setting, self.limits)
            settings = replace(
                scenario.round_settings or cluster.round_settings, overtake_limited=True
            )
            setting.scenario = replace(scenario, round_settings=settings)
        setting.windows = [*self._windows(log, cluster)]
        setting.notes += self._notes_on_dates(log)
        return setting

    def _notes_on_dates(self, log: Log) -> Iterator[str]:
        """Another period's fit, or a slip in a year, would otherwise pass for this log's site."""
        jobs, dates = log.jobs, Dates.of(log)
        ends = jobs["submit"] + jobs["run_time"]
        first = jobs["submit"].min()
        last = (ends + jobs["logged_wait"].fillna(0) if "logged_wait" in jobs else ends).max()
        rules = [*self.limits, *(it for kind in OUTAGES for it in getattr(self, kind))]
        outside = sum(
            (it.start is not None and dates.seconds("a start", it.start) > last)
            or (it.end is not None and dates.seconds("an end", it.end) <= first)
            for it in rules
        )
        if outside:
            yield (
                f"The log runs from {dates.text(first)} to {dates.text(last)}, which leaves out "
                f"{outside:,} of the site's {len(rules):,} limits and outages. A fit describes "
                "only the period of its own log."
            )

    def _delays(self, log: Log) -> Integers:
        if self.opens is None:
            return np.array(self.delay)
        soonest_end = (log.jobs["submit"] + log.jobs["run_time"]).to_numpy()
        early = Dates.of(log).seconds("opens", self.opens) - soonest_end
        delays: Integers = early.clip(self.delay, COUNT_MAX)
        return delays

    def _hardware(self, log: Log, scenario: Scenario) -> tuple[Log, Cluster]:
        if not self.pools:
            return on_hardware(log, scenario.nodes, scenario.add_nodes)
        if log.real_use is None or log.nodes is None:
            raise InputError("the site has pools, which only an SWF log can be replayed on")
        before = log.nodes[CPU].sum()
        log, cluster = on_hardware(log, scenario.nodes)
        log = with_partitions(log)
        for name in set(log.jobs["partition"].unique()) - self.pools.keys():
            raise InputError(f"the site has no pool for the log's partition {name}")
        scale = cluster.resources[CPU].capacity / before
        sizes = {name: round(size * scale) for name, size in self.pools.items()}
        for name in cluster.nodes:
            cluster.remove_node(name)
        for name, size in sizes.items():
            cluster.add_node(name, cpu=size, groups=name)
        log = replace(log, nodes=pool_nodes(sizes))
        return (
            (log, cluster)
            if scenario.add_nodes is None
            else enlarged(log, cluster, scenario.add_nodes)
        )

    def _windows(self, log: Log, cluster: Cluster) -> Iterator[Window]:
        @cache
        def nodes_in(partitions: tuple[str, ...]) -> tuple[list[Name], float]:
            """And their cores."""
            assert log.nodes is not None
            inside = [
                not partitions or not set(partitions).isdisjoint(it)
                for it in log.nodes["partitions"]
            ]
            cores = log.nodes[CPU][inside].sum() if CPU in log.nodes else 0
            return [*compress(cluster.nodes, inside)], cores

        for kind, word in OUTAGES.items():
            for number, it in enumerate(getattr(self, kind), start=1):
                nodes, cores = nodes_in(it.partitions)
                amounts = {} if it.cpu is None or it.cpu >= cores else {CPU: it.cpu}
                if nodes and it.cpu != 0:
                    yield Window(
                        f"{word} {number}",
                        start=it.start,
                        end=it.end,
                        planned=it.planned,
                        nodes=nodes,
                        amounts=amounts,
                    )


def load_site(path: str | PathLike[str]) -> FittedSite:
    """Reads what `FittedSite.save` wrote, with any edits."""
    try:
        return FittedSite(**files.read(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
