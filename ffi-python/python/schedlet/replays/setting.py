"""What a site makes of a log and a scenario, before the policy has its say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from schedlet.cluster.cluster import Cluster
from schedlet.readers import Log
from schedlet.readers.rows import Integers
from schedlet.replays.hardware import on_hardware
from schedlet.replays.limits import JobLimits
from schedlet.replays.windows import Window

if TYPE_CHECKING:
    from schedlet.replays.scenario import Scenario


@dataclass
class Setting:
    """The log's jobs are in order of arrival, and the arrays have an entry for each."""

    log: Log
    cluster: Cluster
    scenario: "Scenario"
    """With the site's answers to what it left open."""
    limits: list[JobLimits] = field(default_factory=list)
    """These hold beside the scenario's."""
    windows: list[Window] = field(default_factory=list)
    """The same. Those outside the log are passed over."""
    delays: Integers = field(default_factory=lambda: np.zeros((), np.int64))
    """For how long after its submission a job cannot start."""
    notes: list[str] = field(default_factory=list)


@runtime_checkable
class AnySite(Protocol):
    """All that a replay asks of a site."""

    def _set_up(self, log: Log, scenario: "Scenario") -> Setting: ...

    def _lines(self) -> Sequence[str]:
        """What the report of a replay says about it."""

    def _other_fits(self) -> Mapping[str, "AnySite"]:
        """Other sites that the same log may stand for."""


@dataclass(frozen=True)
class PlainSite:
    """The hardware, and nothing else."""

    def _set_up(self, log: Log, scenario: "Scenario") -> Setting:
        return Setting(*on_hardware(log, scenario.nodes, scenario.add_nodes), scenario)

    def _lines(self) -> Sequence[str]:
        return ()

    def _other_fits(self) -> Mapping[str, AnySite]:
        return {}
