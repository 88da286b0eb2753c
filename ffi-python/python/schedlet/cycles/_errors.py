"""What can go wrong on a worker."""

from schedlet.errors import SchedletError


class StepError(SchedletError):
    """A step's exception or result could not be brought back from its worker."""


class WorkerError(SchedletError):
    """Workers keep dying, as they start or on one step."""


class WorkerTraceback(SchedletError):
    """The cause of an exception raised on a worker. Its text is the traceback there."""
