from collections.abc import Sequence
from typing import Self, final

from numpy import int64
from numpy.typing import NDArray

__all__ = ["Seats", "even_within"]

_Integers = NDArray[int64]

@final
class Seats:
    def __new__(
        cls, start: _Integers, end: _Integers, job: _Integers, node: _Integers, nodes: int
    ) -> Self: ...
    def peaks(self, amounts: _Integers) -> _Integers: ...
    def on_arrival(self, amounts: _Integers) -> _Integers: ...
    def estimate(self, least: _Integers, shares: _Integers) -> _Integers: ...
    def settle(self, least: _Integers, shares: _Integers, sizes: _Integers) -> _Integers: ...

def even_within(total: int, ceilings: Sequence[int]) -> list[int]: ...
