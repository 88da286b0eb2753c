"""Master-worker cycles that learn how long their steps take.

A `Farm` runs functions on processes or on Dask. A `Dispatcher` only decides, for a master of
your own.
"""

from schedlet._cycles import Assignment, Dispatcher, Event, Headcount, LostStep, Message, Progress
from schedlet.cycles._errors import StepError, WorkerError
from schedlet.cycles._farm import Cycle, Farm
from schedlet.cycles._log import Log, Span
from schedlet.cycles._worker import Context, context

__all__ = [
    "Assignment",
    "Context",
    "Cycle",
    "Dispatcher",
    "Event",
    "Farm",
    "Headcount",
    "Log",
    "LostStep",
    "Message",
    "Progress",
    "Span",
    "StepError",
    "WorkerError",
    "context",
]
