from collections.abc import Sequence

from numpy import int64
from numpy.typing import NDArray

__all__ = ["csv_bytes"]

def csv_bytes(
    header: Sequence[str], columns: Sequence[tuple[NDArray[int64], list[str] | None]]
) -> bytes: ...
