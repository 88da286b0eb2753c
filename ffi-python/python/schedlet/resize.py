"""Should this job grow, shrink or stay? It needs no cluster.

A policy option that is left out comes from DMR's environment variable, read when the policy is
built, or else is the default. `max_nodes` has no default.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from schedlet._resize import Builtin, Context, Decision, Grant, Resizer, Suggestion

__all__ = [
    "Context",
    "Damped",
    "Decision",
    "Efficiency",
    "Grant",
    "List",
    "Policy",
    "QueuePressure",
    "Resizer",
    "Round",
    "Suggestion",
]


class Policy(ABC):
    """Suggests a job's size. Its bounds are its own business."""

    __slots__ = ()

    def populate(self, context: Context) -> None:  # noqa: B027
        """Gathers outside facts, just before `run`. It may be a collective.

        An exception is logged and noted in the decision, and `run` is called all the same.
        """

    @abstractmethod
    def run(self, context: Context) -> Suggestion:
        """Answers from the policy's state and the context alone, so that all ranks agree."""


class _BuiltinPolicy(Builtin, Policy):
    # With no attributes of its own to override a method, a policy is checked without Python code.
    __slots__ = ()
    _kind: ClassVar[str]
    _shown: ClassVar[tuple[str, ...]]

    def __repr__(self) -> str:
        settings = self._settings()
        options = ", ".join(f"{name}={settings[name]}" for name in self._shown)
        return f"{type(self).__name__}({options})"

    def __getstate__(self) -> tuple[dict[str, Any], bytes, dict[str, Any]]:
        # A subclass's attributes come as a dict, or as a dict and its slots.
        own: Any = object.__getstate__(self)
        in_dict, in_slots = own if isinstance(own, tuple) else (own, {})
        return self._settings(), self.save(), (in_dict or {}) | in_slots

    def __setstate__(self, state: tuple[dict[str, Any], bytes, dict[str, Any]]) -> None:
        settings, learned, attributes = state
        self._build(self._kind, **settings)
        self.restore(learned)
        for name, value in attributes.items():
            setattr(self, name, value)


class Round(_BuiltinPolicy):
    """Multiplies the size by `stride` (2), and goes to the minimum when that passes the maximum."""

    __slots__ = ()
    _kind = "round"
    _shown = ("min_nodes", "max_nodes", "stride")

    def __init__(
        self,
        *,
        min_nodes: int | None = None,
        max_nodes: int | None = None,
        stride: int | None = None,
    ) -> None:
        self._build(self._kind, min_nodes=min_nodes, max_nodes=max_nodes, stride=stride)


class List(_BuiltinPolicy):
    """Goes through `sizes`, one per completed change: by default 2 up to 8, then down to 1."""

    __slots__ = ()
    _kind = "list"
    _shown = ("sizes",)

    def __init__(self, sizes: Iterable[int] | None = None) -> None:
        self._build(self._kind, sizes=None if sizes is None else list(sizes))


class Efficiency(_BuiltinPolicy):
    """Adds (efficiency - `target` (0.8)) * `sensitivity` (15) nodes. It can swing: see `Damped`."""

    __slots__ = ()
    _kind = "efficiency"
    _shown = ("min_nodes", "max_nodes", "target", "sensitivity")
    observe = Builtin._observe_efficiency

    def __init__(
        self,
        *,
        min_nodes: int | None = None,
        max_nodes: int | None = None,
        target: float | None = None,
        sensitivity: int | None = None,
    ) -> None:
        self._build(
            self._kind,
            min_nodes=min_nodes,
            max_nodes=max_nodes,
            target=target,
            sensitivity=sensitivity,
        )


class Damped(_BuiltinPolicy):
    """Searches for a size whose efficiency is within `tolerance` (0.025) of `target` (0.8).

    It moves only when `cooldown` (5) readings in a row agree.
    """

    __slots__ = ()
    _kind = "damped"
    _shown = ("min_nodes", "max_nodes", "target", "tolerance", "cooldown")
    observe = Builtin._observe_efficiency

    def __init__(
        self,
        *,
        min_nodes: int | None = None,
        max_nodes: int | None = None,
        target: float | None = None,
        tolerance: float | None = None,
        cooldown: int | None = None,
    ) -> None:
        self._build(
            self._kind,
            min_nodes=min_nodes,
            max_nodes=max_nodes,
            target=target,
            tolerance=tolerance,
            cooldown=cooldown,
        )


class QueuePressure(_BuiltinPolicy):
    """Gives up the nodes that waiting jobs lack, and takes the idle ones that they do not need."""

    __slots__ = ()
    _kind = "queue_pressure"
    _shown = ("min_nodes", "max_nodes")
    observe = Builtin._observe_queue

    def __init__(self, *, min_nodes: int | None = None, max_nodes: int | None = None) -> None:
        self._build(self._kind, min_nodes=min_nodes, max_nodes=max_nodes)
