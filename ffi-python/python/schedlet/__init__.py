"""An embeddable scheduling kernel."""

from schedlet._native import __version__
from schedlet.errors import InputError, SchedletError, StateError

__all__ = ["InputError", "SchedletError", "StateError", "__version__"]
