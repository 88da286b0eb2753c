"""How far some replays have got."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any

from tqdm import tqdm

from schedlet.progress import new_bar
from schedlet.replays.stage import Progress


class _StoppedError(Exception):
    """Ends a replay whose result nobody waits for."""


class Bar:
    """Counts the finished jobs of replays, which may run on several threads."""

    def __init__(self, shown: "tqdm[Any]") -> None:
        self._shown, self._lock, self.stopped = shown, Lock(), Event()

    def part(self) -> Progress:
        """What one replay reports to."""
        reported = 0

        def report(finished: int) -> None:
            nonlocal reported
            if self.stopped.is_set():
                raise _StoppedError
            with self._lock:
                self._shown.update(finished - reported)
            reported = finished

        return report


@contextmanager
def progress_bar(jobs: int, wanted: bool | None = None) -> Iterator[Bar]:
    """Leaving it stops what still runs."""
    with new_bar("Replaying", jobs, "jobs", wanted) as shown:
        bar = Bar(shown)
        try:
            yield bar
        finally:
            bar.stopped.set()
