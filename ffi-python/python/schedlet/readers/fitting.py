"""Joins jobs to a table of nodes, so that what one leaves unsaid does not hold back the other."""

from dataclasses import replace

import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import BYTES_MIN, unit_amount
from schedlet.readers.assembly import with_sizes_named_alike
from schedlet.readers.columns import node_advice
from schedlet.readers.constraints import choices
from schedlet.readers.log import Log, resource_columns
from schedlet.readers.models import format_models, parse_models
from schedlet.readers.reshaping import with_gangs_that_fit, with_large_jobs_as_gangs
from schedlet.readers.swf import pool


def on_own_nodes(log: Log, nodes: pd.DataFrame, source: str) -> Log:
    """The log with the nodes that it was read with."""
    log, nodes = _named_alike(log, nodes)
    # The jobs did run, so what the table of nodes does not describe cannot hold them back.
    if log.is_slurm and (
        unknown := [it for it in log.resources if it not in nodes and it != "cpu"]
    ):
        log = _noted(log, f"The nodes do not list {', '.join(unknown)}, so that is not counted.")
        log = replace(log, jobs=log.jobs.drop(columns=unknown), uncounted=tuple(unknown))
    if (lacking := _first_missing(log, nodes)) is not None:
        raise InputError(f"the jobs ask for {lacking!r}, which no node has.{_hint(lacking, nodes)}")
    return _on_nodes(log, nodes, source)


def on_other_nodes(log: Log, nodes: pd.DataFrame, source: str | None, name: str) -> Log:
    """The same jobs, to run on these nodes. Messages call them `name`."""
    if log.is_pooled:
        is_pool = len(nodes) == 1 and "cpu" in nodes
        return replace(
            log, nodes=nodes if is_pool else pool(count_processors(nodes)), nodes_source=source
        )
    log, nodes = _named_alike(log, nodes)
    # Scenarios that counted different resources could not be compared.
    if left_out := [it for it in log.uncounted if it in nodes and it not in log.jobs]:
        raise InputError(
            f"{name} has {', '.join(left_out)}, which the log was read without; "
            "read the log with nodes that list it"
        )
    if (missing := _first_missing(log, nodes)) is not None:
        hint = _hint(missing, nodes)
        raise InputError(f"{name} lists no {missing!r}, which the jobs ask for.{hint}")
    return _on_nodes(log, nodes, source)


def count_processors(nodes: pd.DataFrame) -> int:
    if "cpu" not in nodes:
        raise InputError(
            f"the nodes have no cpu, which is all that this log asks for.{_hint('cpu', nodes)}"
        )
    return int(nodes["cpu"].sum())


def _named_alike(log: Log, nodes: pd.DataFrame) -> tuple[Log, pd.DataFrame]:
    jobs, nodes = with_sizes_named_alike(log.jobs, nodes)
    own = None if log.nodes is None else with_sizes_named_alike(jobs, log.nodes)[1]
    return replace(log, jobs=jobs, nodes=own), nodes


def _first_missing(log: Log, nodes: pd.DataFrame) -> str | None:
    """A resource that some job asks for, and that is not on offer."""
    return next((it for it in log.resources if it not in nodes and log.jobs[it].any()), None)


def _hint(resource: str, nodes: pd.DataFrame) -> str:
    offered = resource_columns(nodes)
    return node_advice(resource, offered) or did_you_mean(resource, offered)


def _noted(log: Log, note: str) -> Log:
    return log if note in log.notes else replace(log, notes=(*log.notes, note))


def _on_nodes(log: Log, nodes: pd.DataFrame, source: str | None) -> Log:
    unasked = [name for name in log.resources if name not in nodes]
    log = replace(log, jobs=log.jobs.drop(columns=unasked), nodes=nodes, nodes_source=source)
    if not log.is_slurm:
        _check_sizes(log, nodes)
    log, nodes = _with_partitions(log, nodes)
    log = _with_known_models(_with_unknown_features_noted(log, nodes), nodes)
    if not log.is_slurm and "submit" in log.jobs:
        log = replace(log, jobs=with_large_jobs_as_gangs(log.jobs, log.resources, nodes))
    return replace(log, jobs=with_gangs_that_fit(log.jobs, log.resources, nodes, log.is_slurm))


def _texts(jobs: pd.DataFrame, name: str) -> list[str]:
    return [text for text in jobs[name].unique().tolist() if text] if name in jobs else []


def _with_partitions(log: Log, nodes: pd.DataFrame) -> tuple[Log, pd.DataFrame]:
    wanted = {name for text in _texts(log.jobs, "partition") for name in text.split(",") if name}
    known = set().union(*nodes["partitions"])
    if wanted and (without := int((nodes["partitions"].map(len) == 0).sum())):
        every = tuple(sorted(wanted | known))
        nodes = nodes.assign(partitions=nodes["partitions"].map(lambda own: own or every))
        subject = "The nodes name" if without == len(nodes) else f"{without:,} of the nodes name"
        log = _noted(log, f"{subject} no partitions, so each is in all of them.")
    elif missing := sorted(it for it in wanted if it.lower() not in set(map(str.lower, known))):
        log = _noted(
            log, f"No node is in the partitions {', '.join(missing)}; their jobs cannot run."
        )
    return replace(log, nodes=nodes), nodes


def _with_unknown_features_noted(log: Log, nodes: pd.DataFrame) -> Log:
    known, constraints = set().union(*nodes["features"]), _texts(log.jobs, "constraints")
    unmet = [ways for ways in map(choices, constraints) if not any(it <= known for it in ways)]
    if unknown := sorted(set().union(*(way for ways in unmet for way in ways)) - known):
        log = _noted(log, f"No node lists the features {', '.join(unknown)}, so jobs do without.")
    if counted := next((text for text in constraints if "*" in text), None):
        log = _noted(
            log, f"Features for only some of a job's nodes, as in {counted}, are not kept."
        )
    return log


def _check_sizes(log: Log, nodes: pd.DataFrame) -> None:
    """A bare size is bytes, which is harmless only if both tables are written so."""
    for name in (name for name in log.resources if unit_amount(name) == 1):
        sides = [(int(log.jobs[name].max()), "jobs"), (int(nodes[name].max()), "nodes")]
        (small, whose), (large, _) = sorted(sides)
        if 0 < small < BYTES_MIN and large > 1000 * BYTES_MIN:
            raise InputError(
                f"the {whose}' {name} is at most {small:,} bytes; "
                f"give a unit in the cells, or in the header, as in {name}_gb"
            )


def _with_known_models(log: Log, nodes: pd.DataFrame) -> Log:
    """Spells the jobs' GPU models as the nodes do.

    A Slurm job is freed from a model that no node is known to have.
    """
    named = {model for text in _texts(log.jobs, "gpu_models") for model in parse_models(text)}
    if not named:
        return log
    spelling = {it.lower(): it for text in nodes["model"].unique() for it in parse_models(text)}
    if unknown := sorted(model for model in named if model.lower() not in spelling):
        hint = did_you_mean(unknown[0], spelling.values())
        ending = ", so those jobs take any GPU." if log.is_slurm else f".{hint}"
        log = _noted(log, f"No node has the GPU models {', '.join(unknown)}{ending}")

    def respell(text: str) -> str:
        models = parse_models(text)
        if log.is_slurm and not models.keys().isdisjoint(unknown):
            return ""
        return format_models({spelling.get(it.lower(), it): count for it, count in models.items()})

    limits = log.jobs["gpu_models"].map(respell).astype("category")
    return replace(log, jobs=log.jobs.assign(gpu_models=limits))
