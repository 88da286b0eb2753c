"""Every exception that schedlet raises. A job that does not fit raises none."""


class SchedletError(Exception):
    """The base of them all."""


class InputError(SchedletError, ValueError):
    """An argument or a file is wrong. Nothing was changed."""


class StateError(SchedletError):
    """The call is not valid at this moment. Nothing was changed."""
