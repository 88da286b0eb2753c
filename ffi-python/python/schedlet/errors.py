"""Every exception that schedlet raises. A job that does not fit raises none."""

from collections.abc import Iterable


class SchedletError(Exception):
    """The base of them all."""


class InputError(SchedletError, ValueError):
    """An argument or a file is wrong. Nothing was changed."""


class StateError(SchedletError):
    """The call is not valid at this moment. Nothing was changed."""


class StalePlanError(StateError):
    """The cluster has changed so that a plan no longer holds. Plan again."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if no name is close."""
    from difflib import get_close_matches

    by_lowercase = {candidate.lower(): candidate for candidate in known}
    closest = get_close_matches(name.lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[closest[0]]!r}?" if closest else ""
