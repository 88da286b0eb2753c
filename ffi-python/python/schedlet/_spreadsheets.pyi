from collections.abc import Sequence

from numpy import int64
from numpy.typing import NDArray

__all__ = ["csv_bytes", "cut_at_colon"]

def csv_bytes(
    header: Sequence[str], columns: Sequence[tuple[NDArray[int64], list[str] | None]]
) -> bytes: ...
def cut_at_colon(cells: Sequence[str]) -> list[tuple[NDArray[int64], list[str]]]: ...
