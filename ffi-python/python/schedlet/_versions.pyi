from collections.abc import Sequence
from typing import Any, final

from schedlet import Cluster
from schedlet.versions import Choice, Context, Host, PlanClass, Planner, Version

__all__ = [
    "NativeApplication",
    "NativeClasses",
    "NativeHost",
    "alternatives",
    "job_remaining",
    "remaining",
    "type_name",
]

_Row = tuple[Any, ...]

@final
class NativeHost:
    def __new__(cls, host: Host) -> NativeHost: ...

@final
class NativeClasses:
    def __new__(
        cls,
        tagged: Sequence[tuple[str, Sequence[tuple[str, str, str]]]],
        general: Sequence[PlanClass],
        unknown_versions_pass: bool,
    ) -> NativeClasses: ...

@final
class NativeApplication:
    def __new__(cls, classes: NativeClasses, versions: Sequence[Version]) -> NativeApplication: ...
    def select(
        self, host: Host, context: Context | None, planner: Planner | None
    ) -> tuple[int, _Row] | None: ...
    def judge(
        self, host: Host, context: Context | None, planner: Planner | None, device: int | None
    ) -> list[tuple[bool, _Row]]: ...
    def mix(
        self, host: Host, context: Context | None, planner: Planner | None, steps_max: int | None
    ) -> _Row: ...
    @staticmethod
    def reply(host: Host, choice: Choice, flops: float | None) -> str: ...

def remaining(
    operations: float,
    flops: float,
    *,
    elapsed: float = 0.0,
    done: float = 0.0,
    elapsed_at_report: float | None = None,
    exact: bool = False,
    correction: float = 1.0,
) -> float:
    """The seconds until a job ends.

    The estimate moves from what its FLOPS promise to what its reports show, as it advances;
    with `exact`, the reports alone decide.
    """

def job_remaining(
    cluster: Cluster,
    job: str | int,
    *,
    now: float | None = None,
    done: float = 0.0,
    reported_at: float | None = None,
    exact: bool = False,
) -> float:
    """The seconds until a running job of a cluster ends.

    The estimate moves from what its time limit and its slowest member's speed promise to what it
    reports as `done`, as it advances; with `exact`, the report alone decides.
    """

def alternatives(
    application: NativeApplication,
    hosts: Sequence[Host],
    context: Context | None,
    planner: Planner | None,
    common: Sequence[tuple[int, int]],
) -> list[tuple[int, int, _Row, Any, Any]]: ...
def type_name(kind: str) -> str: ...
