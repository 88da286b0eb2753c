"""An embeddable scheduling kernel."""

from typing import TYPE_CHECKING

from schedlet._native import __version__

# The native module makes `schedlet._cluster`, so it comes first.
# isort: split

from schedlet._cluster import Job, Plan, Refusal
from schedlet.cluster.cluster import Cluster, Seat
from schedlet.cluster.fairness import Price, cost, fair_shares, order_victims
from schedlet.cluster.nodes import Device
from schedlet.cluster.requests import ABSENT, EXISTS, Alternatives, Gang, Need, Not, Range, Request
from schedlet.cluster.results import (
    Booking,
    Bound,
    Case,
    Cause,
    DeviceGrant,
    DeviceStatus,
    DomainRoom,
    JobStatus,
    NodeStatus,
    Placement,
    Priority,
    ResourceStatus,
    Round,
    Shortage,
    Standing,
    TreeStanding,
    Victim,
    Wait,
    WindowStatus,
)
from schedlet.cluster.scores import ScoreInput
from schedlet.cluster.zones import Zone
from schedlet.errors import InputError, SchedletError, StalePlanError, StateError

if TYPE_CHECKING:
    from schedlet.cluster.settings import RoundSettings, Rules
    from schedlet.cluster.tree import Tree
    from schedlet.readers import Log, read_log, read_nodes
    from schedlet.replays import (
        ClusterState,
        Comparison,
        Failure,
        Jobs,
        Replay,
        Scenario,
        SteppedReplay,
        Window,
        compare,
        generate_log,
        grid,
        replay,
    )
    from schedlet.sites import FittedSite, fit_site, load_site
else:

    def __getattr__(name: str) -> object:
        # These need `dataclasses` or pandas, which would slow `import schedlet` many times over.
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'schedlet' has no attribute {name!r}")
        parts = ["cluster.settings", "cluster.tree", "readers", "replays", "sites"]
        homes = (import_module(f"schedlet.{part}") for part in parts)
        return next(getattr(home, name) for home in homes if hasattr(home, name))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "ABSENT",
    "EXISTS",
    "Alternatives",
    "Booking",
    "Bound",
    "Case",
    "Cause",
    "Cluster",
    "ClusterState",
    "Comparison",
    "Device",
    "DeviceGrant",
    "DeviceStatus",
    "DomainRoom",
    "Failure",
    "FittedSite",
    "Gang",
    "InputError",
    "Job",
    "JobStatus",
    "Jobs",
    "Log",
    "Need",
    "NodeStatus",
    "Not",
    "Placement",
    "Plan",
    "Price",
    "Priority",
    "Range",
    "Refusal",
    "Replay",
    "Request",
    "ResourceStatus",
    "Round",
    "RoundSettings",
    "Rules",
    "Scenario",
    "SchedletError",
    "ScoreInput",
    "Seat",
    "Shortage",
    "StalePlanError",
    "Standing",
    "StateError",
    "SteppedReplay",
    "Tree",
    "TreeStanding",
    "Victim",
    "Wait",
    "Window",
    "WindowStatus",
    "Zone",
    "__version__",
    "compare",
    "cost",
    "fair_shares",
    "fit_site",
    "generate_log",
    "grid",
    "load_site",
    "order_victims",
    "read_log",
    "read_nodes",
    "replay",
]
