"""A bar for long work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any

from tqdm import tqdm

from schedlet.replays.stage import Progress

# Quick work shows no bar at all.
_DELAY_SECONDS = 1.0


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
    """By default it shows in a terminal or a notebook. Leaving it stops what still runs."""
    if wanted is None:
        wanted = sys.stderr.isatty() or "ipykernel" in sys.modules
    shown = tqdm(
        total=jobs,
        desc="Replaying",
        unit=" jobs",
        unit_scale=True,
        delay=_DELAY_SECONDS,
        leave=False,
        disable=not wanted,
    )
    with shown:
        bar = Bar(shown)
        try:
            yield bar
        finally:
            bar.stopped.set()
