"""Versions in a cluster: hosts become nodes, and an application becomes a job's alternatives."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from math import inf
from numbers import Real
from typing import Any

from schedlet._versions import alternatives, type_name
from schedlet.cluster.arguments import Name, listed, named
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.nodes import Device
from schedlet.cluster.requests import Alternatives, Need, Range, Request
from schedlet.cluster.results import Placement
from schedlet.errors import InputError
from schedlet.quantities import format_quantity, parse_quantity
from schedlet.versions.application import Application
from schedlet.versions.hosts import Context, Host
from schedlet.versions.results import Choice, usage_from_row

HOST_LABEL = "versions/host"
_AMOUNTS = ("cpu", "memory")


def add_host(
    cluster: Cluster,
    name: Name,
    host: Host,
    *,
    devices: Device | Iterable[Device] = (),
    labels: Mapping[str, str | int] | None = None,
    **node: Any,
) -> None:
    """Adds a node that stands for a host. The keywords are those of `Cluster.add_node`.

    It has the host's `cpu` and `memory`, and its GPUs as shareable devices of BOINC's type names.
    """
    labels = named("label", labels, {HOST_LABEL: _label(host)})
    each = (gpu for gpu in host.gpus for _ in range(int(gpu.count)))
    gpus = [
        Device(type_name(gpu.kind), position, memory=gpu.memory, shareable=True)
        for position, gpu in enumerate(each)
    ]
    own = {"cpu": host.cpus, "memory": host.memory}
    amounts = named("resource", own, node.pop("amounts", None))
    cluster.add_node(
        name, amounts=amounts, devices=[*gpus, *listed(devices)], labels=labels, **node
    )


class Versions(Alternatives):
    """A request that any version can meet, on a node that `add_host` made from one of `hosts`.

    A job takes the fastest node and version that fit now, and also what `common` asks for. Its
    time limit is its time at `reference_flops`, which is speed 1.
    """

    def __init__(
        self,
        application: Application,
        hosts: Host | Iterable[Host],
        *,
        common: Request | None = None,
        reference_flops: float = 1e9,
        context: Context | None = None,
    ) -> None:
        if not isinstance(application, Application):
            raise InputError(f"{application!r} is not a versions.Application")
        if not isinstance(common := common or Request(), Request):
            raise InputError(f"common must be a Request, not {common!r}")
        if not isinstance(reference_flops, Real) or not 0 < float(reference_flops) < inf:
            raise InputError(f"reference_flops must be positive, not {reference_flops!r}")
        by_label = {_label(host): host for host in listed(hosts)}
        labels, distinct = list(by_label), list(by_label.values())
        bounds = [_bounds(name, common) for name in _AMOUNTS]
        rows = alternatives(application._native, distinct, context, application._planner, bounds)
        if not rows:
            verdicts = application.explain(distinct[0], context=context) if distinct else ()
            reasons = "".join(f"\n  {verdict}" for verdict in verdicts)
            raise InputError(f"no host can run any version{reasons and '. On the first:'}{reasons}")
        self.choices: tuple[Choice, ...] = tuple(
            Choice(application.versions[version], usage_from_row(usage))
            for _, version, usage, _, _ in rows
        )
        requests = [_request(labels[host], *asked, common) for host, _, _, *asked in rows]
        speeds = [choice.usage.flops / reference_flops for choice in self.choices]
        super().__init__(*zip(requests, speeds, strict=True))
        self._made_by(
            (self._meaning, self.choices),
            application,
            distinct,
            common=common,
            reference_flops=reference_flops,
            context=context,
        )

    def choice(self, placement: Placement) -> Choice:
        """The version that a placement of this request runs, with its usage and text."""
        return self.choices[placement.alternative]

    def __repr__(self) -> str:
        return f"<Versions: {len(self.choices)} alternatives>"


def _label(host: Host) -> str:
    """Equal hosts have the same in every process, and so share their alternatives."""
    if not isinstance(host, Host):
        raise InputError(f"{host!r} is not a versions.Host")
    return blake2b(repr(host).encode(), digest_size=8).hexdigest()


def _bounds(name: str, request: Request) -> tuple[int, int]:
    amount = request.amounts.get(name, 0)
    least, preferred = (amount.min, amount.preferred) if isinstance(amount, Range) else (amount, 0)
    return parse_quantity(name, least), parse_quantity(name, preferred)


def _request(
    label: str,
    bounds: list[tuple[int, int]],
    needs: list[tuple[str, int, int, int, tuple[int, ...]]],
    common: Request,
) -> Request:
    amounts = dict(common.amounts)
    for name, (least, preferred) in zip(_AMOUNTS, bounds, strict=True):
        if preferred > least:
            amounts[name] = Range(format_quantity(name, least), format_quantity(name, preferred))
        elif least:
            amounts[name] = format_quantity(name, least)
    devices = [
        Need(kind, count, share=share / 1000 or None, share_memory=memory or None, among=among)
        for kind, count, share, memory, among in needs
    ]
    return Request(
        amounts=amounts,
        devices=[*common.devices, *devices],
        pools=common.pools,
        selector=named("label", common.selector, {HOST_LABEL: label}),
        groups=common.groups,
        tolerations=common.tolerations,
        exclusive=common.exclusive,
    )
