"""What a farm needs of whatever runs its workers."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol

from schedlet.cycles._worker import Done, Order, Raised


class Died(NamedTuple):
    """The worker is gone. `how` continues a sentence that starts with it."""

    how: str


Reply = Done | Raised | Died


class Pool(Protocol):
    def start(self) -> Hashable | None:
        """Names a new worker, or none if there is none to be had at the moment."""

    def send(self, worker: Any, batch: list[Order]) -> None:
        """Sends a batch to a worker that has answered its last one."""

    def receive(self, timeout: float | None) -> list[tuple[Hashable, Reply]]:
        """Waits for replies, and may return early with none. A worker that died is stopped."""

    def stop(self, worker: Any) -> None:
        """Lets go of a worker, which may finish its batch unheard."""

    def stop_all(self) -> None:
        """Lets go of every worker, busy or not, and leaves nothing behind."""
