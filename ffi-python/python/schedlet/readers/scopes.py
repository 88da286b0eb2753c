"""Whether the amounts beside a count of nodes are for each node, or for all together."""

from collections.abc import Mapping

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.amounts import Headings
from schedlet.readers.columns import advice
from schedlet.readers.headings import Heading
from schedlet.readers.rows import Numbers, Rows
from schedlet.readers.table import key

_PROCESSORS = ("cpu", "gpu")


def total_columns(
    rows: Rows,
    headings: Headings,
    gang: Heading,
    members: Numbers,
    amounts: Mapping[str, Numbers],
    nodes: pd.DataFrame | None,
) -> list[str]:
    """The resources that are given for all members together."""
    scopes = {name: headings[name].scope for name in amounts if name in headings}
    several = rows.kept & (members > 1)
    if gang.name != "nodes" or not several.any():
        return [name for name, scope in scopes.items() if scope == "total"]
    unsaid = [name for name, scope in scopes.items() if not scope]
    for name in unsaid:
        header = key(rows.headers[headings[name].column])
        largest = nodes[name].max() if nodes is not None and name in nodes else None
        scopes[name] = _evident(name, header, amounts[name][several], members[several], largest)
    shown = {scopes[name] for name in unsaid if name in _PROCESSORS} - {""}
    for name in [
        name for name in unsaid if not scopes[name] and (amounts[name][several] > 0).any()
    ]:
        # A table counts cores and GPUs in the same way.
        if name not in _PROCESSORS or len(shown) != 1:
            heading = headings[name]
            unit = f"_{heading.unit}" * bool(heading.unit)
            raise InputError(
                f"{rows.name} has jobs on several nodes, and {name} may be for each node or for "
                f"all; name its column {name}{unit}_per_node or total_{name}{unit}. "
                + advice({f"total_{name}{unit}": rows.headers[heading.column]})
            )
        (scopes[name],) = shown
    return [name for name, scope in scopes.items() if scope == "total"]


def _evident(
    name: str, header: str, amounts: Numbers, members: Numbers, largest: float | None
) -> str:
    if largest is not None and ((amounts > largest) & (amounts <= largest * members)).any():
        return "total"
    if name not in _PROCESSORS:
        return ""
    # So the public traces name their totals.
    if "proc" in header or header.endswith("num"):
        return "total"
    return "node" if ((amounts > 0) & (amounts < members)).any() else ""
