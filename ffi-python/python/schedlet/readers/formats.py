"""The readers that users call: each recognises the format, then joins jobs to their nodes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike

import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import BYTES_MIN, unit_amount
from schedlet.readers import headings, lists, sacct, sinfo, swf
from schedlet.readers.log import LABEL_COLUMNS, NODE_COLUMNS, Log, resource_columns
from schedlet.readers.source import File, Source, Text, open_text
from schedlet.readers.table import Table, key, open_table

Columns = Mapping[str, str] | None


def read_log(
    source: Source,
    *,
    nodes: Source | None = None,
    columns: Columns = None,
    qos_priority: Mapping[str, int] | None = None,
    day_first: bool | None = None,
) -> Log:
    """Reads a log in any format: SWF, sacct, an Alibaba pod list, a CSV file or a DataFrame.

    Jobs come in order of arrival. Rows that cannot be replayed are counted in `Log.dropped`.

    `nodes` is anything that `read_nodes` takes. `columns` maps our names to the table's, as in
    `{"submit": "Queued at", "memory_gb": "RAM"}`. `qos_priority` gives priorities to QOS names.
    `day_first` settles dates such as 03/04/2024 when no other date in the file does.
    """
    opened = _open(source)
    if isinstance(opened, Text) and not columns and swf.is_swf(opened):
        if qos_priority:
            raise InputError(f"{opened.name} is in the Standard Workload Format, which has no QOS")
        return swf.swf_log(opened, None if nodes is None else _count_processors(read_nodes(nodes)))
    table = _table(opened, columns)
    if sacct.is_sacct(table):
        return _slurm_log(table, nodes, qos_priority, day_first)
    given = None if nodes is None else _nodes(nodes, None)
    log = lists.plain_log(
        table,
        node_resources=() if given is None else resource_columns(given[0]),
        qos_priority=qos_priority or {},
        day_first=day_first,
    )
    return log if given is None else _on_listed_nodes(log, *given)


def read_swf(file: File, *, processors: int | None = None) -> Log:
    """Reads and cleans a log in the Standard Workload Format. Its processors are one node.

    `processors` replaces the header's MaxProcs.
    """
    if processors is not None and processors < 1:
        raise InputError(f"processors must be at least 1, not {processors}")
    return swf.swf_log(open_text(file), processors)


def read_sacct(
    source: Source,
    *,
    nodes: Source | None = None,
    columns: Columns = None,
    qos_priority: Mapping[str, int] | None = None,
    day_first: bool | None = None,
) -> Log:
    """Reads Slurm's accounting. Without `nodes`, they are estimated from NodeList."""
    return _slurm_log(_table(_open(source), columns), nodes, qos_priority, day_first)


def read_jobs(source: Source, *, nodes: Source | None = None, columns: Columns = None) -> Log:
    """Reads a list of jobs in file order, without times. A bad row is an error."""
    log = lists.job_list(_table(_open(source), columns))
    return log if nodes is None else _on_listed_nodes(log, *_nodes(nodes, None))


def read_nodes(source: Source, *, columns: Columns = None) -> pd.DataFrame:
    """Reads nodes in file order: sinfo's table, an Alibaba node list, a CSV file or a DataFrame.

    A table that a reader made is already in the kernel's units, and comes back as it is.
    """
    return _nodes(source, columns)[0]


def read_sinfo(source: Source, *, columns: Columns = None) -> pd.DataFrame:
    """Reads the output of `sinfo --Node --long`, or of a `--format` with at least %N and %c."""
    return sinfo.sinfo_nodes(_table(_open(source), columns))


def on_other_nodes(log: Log, nodes: Source) -> Log:
    """The same jobs, to run on these nodes."""
    table, source = _nodes(nodes, None)
    if log.is_pooled:
        return replace(log, nodes=swf.pool(_count_processors(table)), nodes_source=source)
    name = nodes if isinstance(nodes, str | PathLike) else "the scenario's table of nodes"
    check_counted(log, resource_columns(table), str(name))
    if log.is_slurm:
        return _without_unclear_models(_on_nodes(log, table, source), table)
    return _on_listed_nodes(log, table, source)


def check_counted(log: Log, offered: Collection[str], name: str) -> None:
    """Scenarios that counted different resources could not be compared."""
    if left_out := [resource for resource in log.uncounted if resource in offered]:
        raise InputError(
            f"{name} has {', '.join(left_out)}, which the log was read without; "
            "read the log with nodes that list it"
        )
    if (missing := _first_missing(log, offered)) is not None:
        hint = did_you_mean(missing, offered)
        raise InputError(f"{name} lists no {missing!r}, which the jobs ask for.{hint}")


def _first_missing(log: Log, offered: Collection[str]) -> str | None:
    """A resource that some job asks for, and that is not on offer."""
    return next((it for it in log.resources if it not in offered and log.jobs[it].any()), None)


def _open(source: Source) -> Text | pd.DataFrame:
    return source if isinstance(source, pd.DataFrame) else open_text(source)


def _table(opened: Text | pd.DataFrame, columns: Columns) -> Table:
    columns = columns or {}
    if isinstance(opened, pd.DataFrame) and all(
        name in opened and opened[name].dtype == "category" for name in LABEL_COLUMNS
    ):
        raise InputError(
            "these are a Log's own jobs, in the kernel's units; "
            "use dataclasses.replace(log, jobs=...) instead of reading them again"
        )
    keys = sacct.KEYS | sinfo.KEYS | {key(str(header)) for header in columns.values()}
    table = open_table(opened, lambda header: key(header) in keys or headings.is_known(header))
    return table.with_mapping(columns)


def _nodes(source: Source, columns: Columns) -> tuple[pd.DataFrame, str]:
    """The nodes, and where they come from."""
    if isinstance(source, pd.DataFrame) and _is_read(source):
        return source, "given"
    table = _table(_open(source), columns)
    if sinfo.is_sinfo(table):
        return sinfo.sinfo_nodes(table), "sinfo"
    return lists.node_list(table), "node list"


def _is_read(nodes: pd.DataFrame) -> bool:
    return set(NODE_COLUMNS) <= set(nodes) and all(isinstance(n, tuple) for n in nodes["features"])


def _count_processors(nodes: pd.DataFrame) -> int:
    if "cpu" not in nodes:
        raise InputError("the nodes have no cpu, which is all that this log asks for")
    return int(nodes["cpu"].sum()) // 1000


def _slurm_log(
    table: Table,
    nodes: Source | None,
    qos_priority: Mapping[str, int] | None,
    day_first: bool | None,
) -> Log:
    given = None if nodes is None else _nodes(nodes, None)
    log = sacct.sacct_log(
        table, estimate=given is None, qos_priority=qos_priority or {}, day_first=day_first
    )
    if given is not None:
        # The jobs did run, so what the table of nodes does not describe cannot hold them back.
        if unknown := [name for name in log.resources if name not in given[0] and name != "cpu"]:
            note = f"The nodes do not list {', '.join(unknown)}, so that is not counted."
            jobs, notes = log.jobs.drop(columns=unknown), (*log.notes, note)
            log = replace(log, jobs=jobs, notes=notes, uncounted=tuple(unknown))
        log = _on_nodes(log, *given)
    return log if log.nodes is None else _without_unclear_models(log, log.nodes)


def _on_nodes(log: Log, nodes: pd.DataFrame, source: str) -> Log:
    offered = resource_columns(nodes)
    if (lacking := _first_missing(log, offered)) is not None:
        hint = did_you_mean(lacking, offered)
        raise InputError(f"the jobs ask for {lacking!r}, which no node has.{hint}")
    if unasked := [name for name in log.resources if name not in offered]:
        log = replace(log, jobs=log.jobs.drop(columns=unasked))
    wanted = {name for text in log.jobs["partition"].cat.categories for name in text.split(",")}
    wanted.discard("")
    known = set().union(*nodes["partitions"])
    notes = log.notes
    if wanted and not known:
        nodes = nodes.assign(partitions=nodes["partitions"].map(lambda _: tuple(sorted(wanted))))
        notes += ("The nodes name no partitions, so each is in all of them.",)
    elif missing := sorted(wanted - known):
        notes += (f"No node is in the partitions {', '.join(missing)}; their jobs cannot run.",)
    return replace(log, nodes=nodes, nodes_source=source, notes=notes)


def _on_listed_nodes(log: Log, nodes: pd.DataFrame, source: str) -> Log:
    """Also spells the jobs' GPU models as the nodes do."""
    log = _on_nodes(log, nodes, source)
    _check_sizes(log, nodes)
    spelling = {model.lower(): model for model in nodes["model"]}
    asked = log.jobs["gpu_models"]
    named = {model for text in asked.cat.categories for model in text.split("|") if model}
    if not named:
        return log
    notes = log.notes
    if unknown := sorted(model for model in named if model.lower() not in spelling):
        hint = did_you_mean(unknown[0], spelling.values())
        notes += (f"No node has the GPU models {', '.join(unknown)}.{hint}",)

    def respell(text: str) -> str:
        return "|".join(sorted({spelling.get(model.lower(), model) for model in text.split("|")}))

    jobs = log.jobs.assign(gpu_models=asked.map(respell).astype("category"))
    return replace(log, jobs=jobs, notes=notes)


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


def _without_unclear_models(log: Log, nodes: pd.DataFrame) -> Log:
    """Lifts the limit to a GPU model that no node has, or that shares a node with another."""
    models = set(nodes["model"])
    mixed = {name for text in models if "|" in text for name in text.split("|")}
    spelling = {model.lower(): model for model in models - mixed if "|" not in model}
    asked = log.jobs["gpu_models"]
    if not any(asked.cat.categories):
        return log
    notes = log.notes
    if unclear := [
        model for model in asked.cat.categories if model and model.lower() not in spelling
    ]:
        notes += (f"No node has only {', '.join(unclear)} GPUs, so those jobs take any GPU.",)
    limits = asked.map(lambda model: spelling.get(model.lower(), "")).astype("category")
    return replace(log, jobs=log.jobs.assign(gpu_models=limits), notes=notes)
