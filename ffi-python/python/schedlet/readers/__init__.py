"""An operator's own files as plain data: logs, lists of jobs and nodes, and worker files."""

from schedlet.readers.formats import (
    read_jobs,
    read_log,
    read_nodes,
    read_sacct,
    read_sinfo,
    read_swf,
)
from schedlet.readers.log import Log, resource_columns
from schedlet.readers.source import Source
from schedlet.readers.worker import Problem, Worker, WorkerDevice, read_worker, this_machine

__all__ = [
    "Log",
    "Problem",
    "Source",
    "Worker",
    "WorkerDevice",
    "read_jobs",
    "read_log",
    "read_nodes",
    "read_sacct",
    "read_sinfo",
    "read_swf",
    "read_worker",
    "resource_columns",
    "this_machine",
]
