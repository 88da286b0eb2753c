"""The versions of one application, and the choice between them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from schedlet._versions import NativeApplication
from schedlet.versions.classes import BoincClass, Classes, PlanClass, Version
from schedlet.versions.hosts import Context, Host
from schedlet.versions.results import Batch, Choice, Mix, Rejection, Usage, Verdict, usage_from_row

Planner = Callable[[str, Host], Usage | str | None]
"""Judges a class, by name, on a host. It declines with None or with its reason."""


class Application:
    """Versions, with the classes that they name. `planner` judges those that are not declared."""

    __slots__ = ("_classes", "_native", "_planner", "_versions")

    def __init__(
        self,
        versions: Iterable[Version],
        classes: Iterable[PlanClass | BoincClass] = (),
        *,
        planner: Planner | None = None,
    ) -> None:
        self._versions = tuple(versions)
        self._classes = classes if isinstance(classes, Classes) else Classes(classes)
        self._planner = planner
        self._native = NativeApplication(self._classes._native, self._versions)

    @property
    def versions(self) -> tuple[Version, ...]:
        return self._versions

    def select(self, host: Host, *, context: Context | None = None) -> Choice | None:
        """The version with the most FLOPS on the host, if it can run any.

        Of equals, the host's earlier platform wins, then the earlier version.
        """
        found = self._native.select(host, context, self._planner)
        return None if found is None else Choice(self._versions[found[0]], usage_from_row(found[1]))

    def explain(
        self, host: Host, *, device: int | None = None, context: Context | None = None
    ) -> tuple[Verdict, ...]:
        """A verdict on each version. With `device`, a job must use the GPU at that position."""
        verdicts = self._native.judge(host, context, self._planner, device)
        return tuple(
            Verdict(version, usage_from_row(row), None)
            if accepted
            else Verdict(version, None, Rejection(*row))
            for version, (accepted, row) in zip(self._versions, verdicts, strict=True)
        )

    def unusable(
        self, host: Host, *, context: Context | None = None
    ) -> dict[int, tuple[Verdict, ...]]:
        """The position of each GPU that no version can use, with what each version failed."""
        positions = range(int(sum(gpu.count for gpu in host.gpus)))
        verdicts = {at: self.explain(host, device=at, context=context) for at in positions}
        return {at: found for at, found in verdicts.items() if not any(found)}

    def mix(
        self, host: Host, *, steps_max: int | None = None, context: Context | None = None
    ) -> Mix:
        """The jobs that together give the host the most FLOPS.

        The search stops after `steps_max` steps, by default 200,000. However early that is, the
        mix is at least as fast as the host filled with any one version.
        """
        flops, single_flops, proved, steps, rows = self._native.mix(
            host, context, self._planner, steps_max
        )
        batches = tuple(
            Batch(self._versions[index], jobs, devices, usage_from_row(usage))
            for index, jobs, devices, usage in rows
        )
        return Mix(flops, single_flops, proved, steps, batches)

    def reply(self, host: Host, choice: Choice, *, flops: float | None = None) -> str:
        """The children that the choice adds to its <app_version> in a BOINC scheduler's reply.

        `flops` is the speed that you have measured; by default it is BOINC's cautious guess.
        """
        return self._native.reply(host, choice, flops)

    def __repr__(self) -> str:
        return f"<Application: {len(self._versions)} versions>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Application, planner=self._planner), (self._versions, self._classes)
