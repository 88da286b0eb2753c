"""The readers that users call: each recognises the format, then joins jobs to their nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers import headings, lists, pbs, sacct_columns, sacct_json, sinfo, slurm_conf, swf
from schedlet.readers.columns import Columns, Pairs, as_pairs, refuse_unused, with_mapping
from schedlet.readers.fitting import count_processors, on_own_nodes
from schedlet.readers.headings import JOB_ROLES, NODE_ROLES
from schedlet.readers.log import Log
from schedlet.readers.node_lists import node_list
from schedlet.readers.sacct import sacct_log
from schedlet.readers.source import File, Frame, Source, Text, open_source, open_text
from schedlet.readers.table import Table, key, open_table
from schedlet.readers.times import Clock


class Nodes(NamedTuple):
    """A table of nodes, and what else its file said."""

    table: pd.DataFrame
    source: str
    licenses: Mapping[str, int]
    unused: Pairs
    """The caller's names for columns that it does not have."""


def read_log(
    source: Source,
    *,
    nodes: Source | None = None,
    columns: Columns = None,
    qos_priority: Mapping[str, int] | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
) -> Log:
    """Reads a log in any format: SWF, Slurm's or PBS's accounting, a plain table or a DataFrame.

    Jobs come in order of arrival. Rows that cannot be replayed are counted in `Log.dropped`.

    `nodes` is anything that `read_nodes` takes. `columns` maps our names to those of either table,
    as in `{"submit": "Queued at", "cpu": ["Slots", "Threads"]}`. `qos_priority` gives priorities to
    QOS names. `day_first` settles dates such as 03/04/2024 when no other date in the file does.
    `timezone`, such as "Europe/Berlin", is that of the dates which name none.
    """
    return _read_log(source, nodes, columns, qos_priority, Clock(day_first, timezone), False)


def read_sacct(
    source: Source,
    *,
    nodes: Source | None = None,
    columns: Columns = None,
    qos_priority: Mapping[str, int] | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
) -> Log:
    """Reads Slurm's accounting. Without `nodes`, they are estimated from NodeList."""
    return _read_log(source, nodes, columns, qos_priority, Clock(day_first, timezone), True)


def read_swf(file: File, *, processors: int | None = None) -> Log:
    """Reads and cleans a log in the Standard Workload Format. Its processors are one node.

    `processors` replaces the header's MaxProcs.
    """
    if processors is not None and processors < 1:
        raise InputError(f"processors must be at least 1, not {processors}")
    return swf.swf_log(open_text(file), processors)


def read_jobs(source: Source, *, nodes: Source | None = None, columns: Columns = None) -> Log:
    """Reads a list of jobs in file order, without times. A bad row is an error."""
    opened, pairs = open_source(source), as_pairs(columns)
    given = None if nodes is None else open_nodes(nodes, pairs)
    log = lists.job_list(_job_table(opened, pairs, given), given.table if given else None)
    return _joined(log, given)


def read_nodes(source: Source, *, columns: Columns = None) -> pd.DataFrame:
    """Reads nodes in file order: from sinfo, scontrol, slurm.conf, a plain table or a DataFrame."""
    return open_nodes(source, as_pairs(columns), strict=True).table


def read_sinfo(source: Source, *, columns: Columns = None) -> pd.DataFrame:
    """Reads the output of `sinfo --Node --long`, or of a `--format` with at least %N and %c."""
    return open_nodes(source, as_pairs(columns), strict=True, is_sinfo=True).table


def open_nodes(
    source: Source, pairs: Pairs, *, strict: bool = False, is_sinfo: bool = False
) -> Nodes:
    """Unless `strict`, some of the names for columns may be meant for another table."""
    opened = open_source(source)
    if isinstance(opened, Text) and not is_sinfo and slurm_conf.is_slurm_conf(opened):
        nodes, licenses, kind = slurm_conf.configured_nodes(opened)
        return Nodes(nodes, kind, licenses, pairs)
    if isinstance(opened, Text) and sacct_json.is_json(opened):
        raise InputError(f"{opened.name} is JSON; export the nodes with: {sinfo.COMMAND}")
    table, unused = with_mapping(_table(opened, pairs), pairs, NODE_ROLES)
    if strict:
        refuse_unused(table, unused)
    if not is_sinfo and not sinfo.is_sinfo(table):
        kind = "given" if isinstance(source, pd.DataFrame) else "node list"
        return Nodes(node_list(table), kind, {}, unused)
    if isinstance(opened, Text):
        sinfo.refuse_cut_cells(opened, table)
    return Nodes(sinfo.sinfo_nodes(table), "sinfo", {}, unused)


def _read_log(
    source: Source,
    nodes: Source | None,
    columns: Columns,
    qos_priority: Mapping[str, int] | None,
    clock: Clock,
    is_sacct: bool,
) -> Log:
    opened, pairs = open_source(source), as_pairs(columns)
    given = None if nodes is None else open_nodes(nodes, pairs)
    if isinstance(opened, Text):
        if sacct_json.is_json(opened):
            opened = sacct_json.sacct_frame(opened)
        elif pbs.is_pbs(opened):
            opened = pbs.pbs_frame(opened)
        elif not (is_sacct or (given.unused if given else pairs)) and swf.is_swf(opened):
            if qos_priority:
                raise InputError(
                    f"{opened.name} is in the Standard Workload Format, which has no QOS"
                )
            log = swf.swf_log(opened, count_processors(given.table) if given else None)
            return replace(log, timezone=clock.timezone or log.timezone, node_columns=pairs)
    table = _job_table(opened, pairs, given)
    read = sacct_log if is_sacct or sacct_columns.is_sacct(table) else lists.plain_log
    log = read(table, given.table if given else None, qos_priority or {}, clock)
    return _joined(replace(log, timezone=clock.timezone, node_columns=pairs), given)


def _table(opened: Text | Frame, pairs: Pairs) -> Table:
    keys = sacct_columns.KEYS | sinfo.KEYS | {key(header) for _, header in pairs}
    return open_table(opened, lambda header: key(header) in keys or headings.is_known(header))


def _job_table(opened: Text | Frame, pairs: Pairs, nodes: Nodes | None) -> Table:
    table, unused = with_mapping(_table(opened, pairs), pairs, JOB_ROLES)
    refuse_unused(table, [pair for pair in unused if nodes is None or pair in nodes.unused])
    return table


def _joined(log: Log, nodes: Nodes | None) -> Log:
    if nodes is None:
        return log
    return on_own_nodes(replace(log, licenses=nodes.licenses), nodes.table, nodes.source)
