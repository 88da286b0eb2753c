"""A caller's own score, which is given many nodes at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name
from schedlet.errors import InputError

if TYPE_CHECKING:
    from numpy import float64, int64
    from numpy.typing import NDArray


class ScoreInput(NamedTuple):
    """Up to 1,024 nodes on which a member fits. A pool's figures are the cluster's."""

    job: Job
    amounts: dict[str, float]
    """The least that the member takes of each amount and pool."""
    nodes: list[Name]
    free: "dict[str, NDArray[float64]]"
    """For each resource, what each node has free before the member is placed."""
    capacity: "dict[str, NDArray[float64]]"


def run_score(
    score: Callable[[ScoreInput], Any],
    job: Job,
    amounts: dict[str, float],
    nodes: list[Name],
    units: list[tuple[str, int]],
    free: "NDArray[int64]",
    capacity: "NDArray[int64]",
) -> "NDArray[float64]":
    """Calls a score with the kernel's rows as columns, and checks its answer."""
    import numpy as np

    def columns(rows: "NDArray[int64]") -> "dict[str, NDArray[float64]]":
        table = rows.reshape(len(nodes), -1)
        return {name: table[:, number] / unit for number, (name, unit) in enumerate(units)}

    shape = (len(nodes),)
    given = score(ScoreInput(job, amounts, nodes, columns(free), columns(capacity)))
    scores = np.asarray(given)
    if scores.shape != shape or scores.dtype.kind not in "biuf":
        raise InputError(f"a score must return a number for each of {shape[0]} nodes: {given!r}")
    if np.isnan(scores).any():
        raise InputError(f"the score of node {nodes[np.isnan(scores).argmax()]!r} is NaN")
    return scores.astype(np.float64)
