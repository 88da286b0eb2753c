"""A site as a log suggests it, and its translation into limits and windows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from os import PathLike

import numpy as np

from schedlet.cluster.arguments import count, named
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError
from schedlet.readers import Log
from schedlet.readers.assembly import node_table
from schedlet.replays.dates import DAY
from schedlet.replays.hardware import enlarged, on_hardware
from schedlet.replays.scenario import Scenario
from schedlet.replays.setting import AnySite, Setting
from schedlet.replays.windows import Window
from schedlet.sites import files, wording
from schedlet.sites.dated_limits import hold_users
from schedlet.sites.history import CPU
from schedlet.sites.real_use import with_partitions, with_real_use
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
        setting = Setting(log, cluster, scenario, delays=np.array(self.delay))
        if self.limits:
            hold_users(setting, self.limits)
            settings = replace(scenario.round_settings or cluster.round_settings, overtake_limited=True)
            setting.scenario = replace(scenario, round_settings=settings)
        setting.windows = [*self._windows(cluster)]
        return setting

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
        sizes = {CPU: [round(size * scale) for size in self.pools.values()]}
        nodes = node_table([*self.pools], sizes, {"partitions": [(it,) for it in self.pools]})
        for name in cluster.nodes:
            cluster.remove_node(name)
        for name, size in zip(self.pools, sizes[CPU], strict=True):
            cluster.add_node(name, cpu=size, groups=name)
        log = replace(log, nodes=nodes)
        return (log, cluster) if scenario.add_nodes is None else enlarged(log, cluster, scenario.add_nodes)

    def _windows(self, cluster: Cluster) -> Iterator[Window]:
        nodes, resources = cluster.nodes, cluster.resources
        for kind, word in OUTAGES.items():
            for number, (start, end, planned, cpu) in enumerate(getattr(self, kind), start=1):
                name = f"{word} {number}"
                if cpu is None or CPU not in resources or cpu >= resources[CPU].capacity:
                    yield Window(name, start=start, end=end, planned=planned, nodes=nodes)
                elif cpu:
                    yield Window(name, start=start, end=end, planned=planned, cpu=cpu)


def load_site(path: str | PathLike[str]) -> FittedSite:
    """Reads what `FittedSite.save` wrote, with any edits."""
    try:
        return FittedSite(**files.read(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
