"""Divides jobs anew where a log gives only their totals, and the nodes need other parts."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from schedlet._timeline import even_within
from schedlet.quantities import unit_amount
from schedlet.readers.assembly import with_labels
from schedlet.readers.models import parse_models
from schedlet.readers.parts import PARTS, even_parts, format_parts, member_amounts


def with_large_jobs_as_gangs(
    jobs: pd.DataFrame, resources: Sequence[str], nodes: pd.DataFrame
) -> pd.DataFrame:
    """A job with more GPUs than any node has ran on the fewest nodes that hold it."""
    if "gpu" not in resources or not (most := nodes["gpu"].max()):
        return jobs
    is_large = ((jobs["gpu"] > most) & (jobs["members"] == 1)).to_numpy()
    if not is_large.any() or (jobs["members"] > 1).any():
        return jobs
    members = np.ones(len(jobs))
    for models, rows in jobs.groupby("gpu_models", observed=True).indices.items():
        rows, asked = rows[is_large[rows]], parse_models(str(models)).keys()
        suits = np.array([not asked.isdisjoint(parse_models(own)) for own in nodes["model"]])
        largest = (nodes[suits] if suits.any() else nodes).sort_values(["gpu", *resources]).iloc[-1]
        for name in [name for name in resources if largest[name]]:
            members[rows] = np.maximum(
                members[rows], np.ceil(jobs[name].iloc[rows] / largest[name])
            )
    totals = {name: jobs[name].to_numpy(np.float64) for name in resources}
    means = {
        name: (total // members).astype(np.int64) if unit_amount(name) == 1 else total / members
        for name, total in totals.items()
    }
    jobs = jobs.assign(members=members.astype(np.int64), **means)
    if (parts := even_parts(members, totals)) is None:
        return jobs
    return jobs.assign(**{PARTS: pd.Categorical(parts)})


def with_gangs_that_fit(
    jobs: pd.DataFrame, resources: Sequence[str], nodes: pd.DataFrame, has_totals: bool
) -> pd.DataFrame:
    """Gangs whose parts would not fit the idle nodes of their partition, but whose totals would.

    Unless the log `has_totals`, equal parts are what a job asked for, and stay.
    """
    parts = jobs.get(PARTS, pd.Series("", jobs.index))
    rows = np.flatnonzero((jobs["members"] > 1) & ((parts != "") | has_totals))
    if not len(rows):
        return jobs

    @cache
    def sizes_in(partitions: str) -> dict[str, np.ndarray]:
        """Of each resource, in the kernel's units and from the largest down."""
        wanted = set(partitions.lower().split(",")) - {""}
        inside = [
            not wanted or not wanted.isdisjoint(map(str.lower, it)) for it in nodes["partitions"]
        ]
        sizes = {it: nodes[it].to_numpy(np.float64)[inside] * unit_amount(it) for it in resources}
        return {
            name: -np.sort(-amounts.round().astype(np.int64)) for name, amounts in sizes.items()
        }

    gangs = jobs.iloc[rows][["partition", "members", *resources]].assign(
        parts=parts.to_numpy()[rows]
    )
    codes = gangs.groupby(list(gangs), observed=True, sort=False).ngroup().to_numpy()
    texts = [
        _divided(dict(zip(resources, means, strict=True)), members, text, sizes_in(partition))
        for partition, members, *means, text in gangs.drop_duplicates().itertuples(index=False)
    ]
    new = np.array(texts, object)[codes]
    if not (changed := new != gangs["parts"].to_numpy()).any():
        return jobs
    return with_labels(jobs, PARTS, rows[changed], new[changed].tolist())


def _divided(means: dict[str, float], members: int, text: str, sizes: dict[str, np.ndarray]) -> str:
    """The parts as they are if they fit, or else the most even that do."""
    if any(len(amounts) < members for amounts in sizes.values()):
        return text
    parts = member_amounts(means, members, text)
    if all(
        (np.sort(parts[name])[::-1] <= sizes[name][:members]).all()
        if name in parts
        else mean * unit_amount(name) <= sizes[name][members - 1]
        for name, mean in means.items()
    ):
        return text
    shares = {}
    for name, mean in means.items():
        total, ceilings = round(mean * members), sizes[name][:members] // unit_amount(name)
        if total > sum(ceilings.tolist()):
            return text
        if unit_amount(name) == 1 and mean <= ceilings[-1]:
            continue
        shares[name] = even_within(total, ceilings.tolist())
    return format_parts(shares)
