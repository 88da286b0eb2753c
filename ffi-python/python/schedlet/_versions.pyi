from collections.abc import Sequence
from typing import Any, final

from schedlet.versions import Choice, Context, Host, PlanClass, Planner, Version

__all__ = ["NativeApplication", "NativeClasses", "NativeHost", "remaining"]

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
