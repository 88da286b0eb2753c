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
    Cause,
    DeviceGrant,
    DeviceStatus,
    JobStatus,
    NodeStatus,
    Placement,
    ResourceStatus,
    Round,
    Standing,
    Victim,
    Wait,
)
from schedlet.cluster.scores import ScoreInput
from schedlet.errors import InputError, SchedletError, StalePlanError, StateError

if TYPE_CHECKING:
    from schedlet.cluster.settings import RoundSettings, Rules
else:

    def __getattr__(name: str) -> type:
        # These two need `dataclasses`, which would add half to the time of `import schedlet`.
        if name not in ("RoundSettings", "Rules"):
            raise AttributeError(f"module 'schedlet' has no attribute {name!r}")
        from schedlet.cluster import settings

        return getattr(settings, name)


__all__ = [
    "ABSENT",
    "EXISTS",
    "Alternatives",
    "Cause",
    "Cluster",
    "Device",
    "DeviceGrant",
    "DeviceStatus",
    "Gang",
    "InputError",
    "Job",
    "JobStatus",
    "Need",
    "NodeStatus",
    "Not",
    "Placement",
    "Plan",
    "Price",
    "Range",
    "Refusal",
    "Request",
    "ResourceStatus",
    "Round",
    "RoundSettings",
    "Rules",
    "SchedletError",
    "ScoreInput",
    "Seat",
    "StalePlanError",
    "Standing",
    "StateError",
    "Victim",
    "Wait",
    "__version__",
    "cost",
    "fair_shares",
    "order_victims",
]
