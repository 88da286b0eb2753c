from collections.abc import Sequence

__all__ = ["billing_rate", "limit_kinds", "priority", "select_limits"]

def billing_rate(
    cpus: float,
    weighted: Sequence[tuple[float, float, bool]],
    largest_only: bool,
    usage_factor: float,
) -> float: ...
def limit_kinds() -> list[tuple[str, str, str]]: ...
def priority(
    weights: Sequence[int],
    flags: Sequence[bool],
    factors: Sequence[tuple[float, float]],
    resources: Sequence[tuple[float, tuple[float, float]]],
    minutes: float,
    nice: float,
) -> tuple[list[float], int, int]: ...
def select_limits(limits: Sequence[tuple[str, str, int]], over_partition: bool) -> list[bool]: ...
