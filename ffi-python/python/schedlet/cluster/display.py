"""Clusters, plans and refusals as text and as HTML."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from schedlet._cluster import Plan, Refusal
from schedlet.cluster.results import DeviceGrant, Placement
from schedlet.cluster.zones import format_cpu_list
from schedlet.quantities import format_quantity, unit_amount

if TYPE_CHECKING:
    from schedlet.cluster.cluster import Cluster

ROWS_SHOWN = 10


def cluster_text(cluster: "Cluster") -> str:
    free = [
        f"{name} {_part(name, status.free, status.capacity)}"
        for name, status in cluster.resources.items()
    ]
    levels = f"; levels: {', '.join(cluster.levels)}" if cluster.levels else ""
    return _headcount(cluster) + levels + (f"; free: {', '.join(free)}" if free else "")


def cluster_html(cluster: "Cluster") -> str:
    resources, names = cluster.resources, cluster.nodes
    totals = [(name, it.kind, _part(name, it.free, it.capacity)) for name, it in resources.items()]
    columns = [name for name, status in resources.items() if status.kind in ("amount", "device")]
    nodes = [
        (
            f"{node.name} (drained)" if node.drained else node.name,
            len(node.jobs),
            *(_part(it, node.free.get(it, 0), node.capacity.get(it, 0)) for it in columns),
            ", ".join([*(f"{label}={it}" for label, it in node.labels.items()), *node.groups]),
        )
        for node in map(cluster.node, names[:ROWS_SHOWN])
    ]
    queues = cluster.tree._repr_html_() if _has_tree(cluster) else _flat_queues(cluster)
    return (
        _title(f"Cluster of {_headcount(cluster)}")
        + html_table(["resource", "kind", "free"], totals, len(totals))
        + html_table(
            ["node", "jobs", *(f"free {it}" for it in columns), "labels"], nodes, len(names)
        )
        + queues
    )


def _has_tree(cluster: "Cluster") -> bool:
    return any(cluster._queue_spec(name)["parent"] is not None for name in cluster.queues)


def _flat_queues(cluster: "Cluster") -> str:
    queues = cluster.queues
    rows = [
        (name, it.weight, f"{it.cost:.1%}", f"{it.share:.1%}", f"{it.demand:.1%}")
        for name, it in zip(queues, map(cluster.standing, queues[:ROWS_SHOWN]), strict=False)
    ]
    headings = ["queue", "weight", "cost", "share", "demand"]
    return html_table(headings, rows if len(queues) > 1 else [], len(queues))


def plan_text(plan: Plan) -> str:
    placements, victims = plan.placements, plan.victims
    parts = [f"on {it.node} with {_grants(it)}" for it in placements[:ROWS_SHOWN]]
    parts += _more(len(placements) - ROWS_SHOWN)
    if victims:
        names = [str(victim.name) for victim in victims[:ROWS_SHOWN]]
        verb = "shrinks" if all(victim.shrinks for victim in victims) else "evicts"
        parts.append(f"{verb} {', '.join(names + _more(len(victims) - ROWS_SHOWN))}")
    return f"{plan.job.name} {'; '.join(parts) or 'stays as it is'}"


def plan_html(plan: Plan) -> str:
    placements, victims = plan.placements, plan.victims
    rows = [(it.member, it.node, _grants(it)) for it in placements[:ROWS_SHOWN]]
    return (
        _title(f"Plan for {plan.job.name}")
        + html_table(["member", "node", "receives"], rows, len(placements))
        + html_table(["victim"], [[victim] for victim in victims[:ROWS_SHOWN]], len(victims))
    )


def refusal_html(refusal: Refusal) -> str:
    rows = [(it.condition, it.resource or "", it.nodes) for it in refusal.causes]
    return (
        _title(f"{refusal.job.name} is refused")
        + f"<p>{escape(str(refusal))}</p>"
        + html_table(["condition", "resource", "nodes ruled out"], rows, len(rows))
    )


def _headcount(cluster: "Cluster") -> str:
    _, nodes, jobs = cluster._sizes()
    return f"{nodes:,} node{'s' * (nodes != 1)} and {jobs:,} job{'s' * (jobs != 1)}"


def quantity_text(name: str, amount: float) -> str:
    return format_quantity(name, round(amount * unit_amount(name)))


def _part(name: str, part: float, whole: float) -> str:
    return f"{quantity_text(name, part)} of {quantity_text(name, whole)}"


def _grants(placement: Placement) -> str:
    amounts = [f"{name} {quantity_text(name, it)}" for name, it in placement.amounts.items()]
    cores = [f"cores {format_cpu_list(placement.cores)}"] if placement.cores else []
    return ", ".join([*amounts, *map(_device, placement.devices), *cores]) or "nothing"


def _device(grant: DeviceGrant) -> str:
    part = quantity_text("memory", grant.memory) if grant.memory else f"{grant.share:g}"
    return ("" if grant.share == 1 else f"{part} of ") + f"{grant.type} {grant.name}"


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []


def _title(text: str) -> str:
    return f"<p><b>{escape(text)}</b></p>"


def html_table(headings: Sequence[str], rows: Sequence[Sequence[object]], count: int) -> str:
    """`count` is the number of rows that there are, shown or not."""

    def row(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row("td", cells) for cells in [*rows, _more(count - len(rows))] if cells)
    return f"<table>{row('th', headings)}{body}</table>" if rows else ""
