"""What one replay yields."""

from collections.abc import Hashable
from datetime import date
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.results import Wait
from schedlet.errors import InputError, StateError
from schedlet.replays import report
from schedlet.replays.closeness import Closeness
from schedlet.replays.progress import progress_bar
from schedlet.replays.stage import Stage, Watch
from schedlet.replays.story import Story, waits_at
from schedlet.replays.topology import domain_table, mean_spans
from schedlet.replays.usage import is_cut_short, log_span, use_by_queue
from schedlet.spreadsheets import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Days = tuple[float, float] | None

_HISTORY = ("start", "end", "wait", "lost", "node", "starts", "evictions", "shrinks", "outcome")
_OUTCOMES = ("never fits", "finished", "given up")
_STINT_ENDS = ("finished", "evicted", "node lost", "resized", "checkpointed")
# A replayed wait this near the logged one counts as the same.
_NEAR_SECONDS = 300
_HELD_BACK = "it fits the nodes, but a cap or a limit never allows it, or those nodes stay down"
# A log whose own span is less than this part of its replay gets a note.
_SPAN_PART_MIN = 0.75


class Replay:
    """What happened to each job, and the figures that sum it up. Times are the log's seconds.

    Each plot returns a matplotlib figure. `days` limits it to a stretch of time, counted from the
    first arrival, and by default it covers `log_span`.
    """

    def __init__(self, stage: Stage, answer: dict[str, Any]) -> None:
        self._stage, self._answer = stage, answer
        self._histories = dict(
            zip(_HISTORY, answer["histories"].reshape(-1, len(_HISTORY)).T, strict=True)
        )
        self._finished = self._histories["outcome"] == _OUTCOMES.index("finished")
        self.policy = stage.policy
        self.log = stage.log
        self.site: Any = stage.site
        """The site as it was read or fitted, before any what-if."""

    @cached_property
    def log_span(self) -> tuple[int, int]:
        """The times between which the log is whole. Utilisation and plots cover this stretch."""
        return log_span(self._stage, self.stints)

    @cached_property
    def utilisation(self) -> dict[str, float]:
        """The part of each resource that went into finished runs within `log_span`."""
        return {str(name): float(parts.sum()) for name, parts in self._use.items()}

    @cached_property
    def lost_utilisation(self) -> dict[str, float]:
        """The same for the runs that were cut short."""
        lost = use_by_queue(self._stage, self.stints[self._is_lost], self.log_span)
        return {str(name): float(parts.sum()) for name, parts in lost.items()}

    @cached_property
    def _is_lost(self) -> NDArray[np.bool_]:
        return is_cut_short(self.stints)

    @cached_property
    def _use(self) -> pd.DataFrame:
        return use_by_queue(self._stage, self.stints[~self._is_lost], self.log_span)

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """A row for each job, with the index of the log's table.

        `start` and `node`, its first member's, are those of its last run. `wait` is the time until
        then, less what checkpoints saved, and `lost` the part of that in which it ran in vain. They
        are missing unless its `outcome` is "finished". The other outcomes are "never fits" and,
        after 1,000 stops, "given up".
        """
        stage, history, unfinished = self._stage, self._histories, ~self._finished
        logged = stage.jobs

        def known(values: Any) -> Any:
            return pd.arrays.IntegerArray(values, unfinished) if unfinished.any() else values

        nodes = pd.Index(stage.cluster.nodes, dtype=object)
        columns = {
            "job": logged["job"],
            "submit": logged["submit"],
            "start": known(history["start"] + stage.origin),
            "end": known(history["end"] + stage.origin),
            "wait": known(history["wait"].copy()),
            **{name: logged[name] for name in ("logged_wait", "queue") if name in logged},
            "node": pd.Categorical.from_codes(np.where(unfinished, -1, history["node"]), nodes),
            **{name: history[name] for name in ("starts", "evictions", "shrinks", "lost")},
            "outcome": pd.Categorical.from_codes(history["outcome"], pd.Index(_OUTCOMES)),
        }
        if levels := stage.cluster.levels:
            columns["domains"] = self.domains[levels[-1]]
        if not stage.has_logged_queues:
            queues = pd.Index(stage.queues, dtype=object)
            columns["queue"] = pd.Categorical.from_codes(stage.queue_indexes, queues)
        return pd.DataFrame(columns, index=logged.index)

    @cached_property
    def domains(self) -> pd.DataFrame:
        """For each finished job and each level, the number of domains that it last started in."""
        stage, starts = self._stage, self._answer["domains"]
        table = domain_table(starts, stage.cluster.levels, stage.arrivals, self._finished)
        return table.set_axis(stage.jobs.index)

    @cached_property
    def stints(self) -> pd.DataFrame:
        """A row for each stretch for which a job ran at one size. `row` is its place in `jobs`."""
        row, start, end, members, cause = self._answer["stints"].reshape(-1, 5).T
        return pd.DataFrame(
            {
                "row": row,
                "start": start + self._stage.origin,
                "end": end + self._stage.origin,
                "members": members,
                "ended_by": pd.Categorical.from_codes(cause, pd.Index(_STINT_ENDS)),
            }
        )

    @cached_property
    def queues(self) -> pd.DataFrame:
        """A row for each queue, the busiest first. `used` counts the runs that finished."""
        stage, count = self._stage, len(self._stage.queues)
        indexes = stage.queue_indexes[self._finished]
        finished = np.bincount(indexes, minlength=count)
        waited = np.bincount(indexes, self._histories["wait"][self._finished], count)
        evictions = np.bincount(stage.queue_indexes, self._histories["evictions"], count)
        multipliers = [stage.cluster.resources[str(name)].multiplier for name in self._use]
        columns = {
            "weight": [stage.cluster.standing(queue).weight for queue in stage.queues],
            "jobs": np.bincount(stage.queue_indexes, minlength=count),
            "mean_wait": waited / np.where(finished > 0, finished, np.nan),
            "evictions": evictions.astype(np.int64),
            "used": (self._use * multipliers).max(axis="columns").to_numpy(),
        }
        table = pd.DataFrame(columns, index=pd.Index(stage.queues, name="queue"))
        return table.sort_values("used", ascending=False, kind="stable")

    @cached_property
    def summary(self) -> dict[str, float]:
        """The replay in figures. Waits are those of the jobs that finished, and NaN if none did.

        `lost_work` is the part of the cluster's time that went to runs which were cut short, and
        `cpu_lost` and the like are those runs' part of each resource. Utilisation leaves them out.
        """
        waits, span = self._histories["wait"][self._finished], self._answer["span"]
        return {
            "jobs": len(self._finished),
            "finished": len(waits),
            "span": span,
            "total_wait": int(waits.sum()),
            **_spread(waits, "wait"),
            "bounded_slowdown": self._answer["bounded_slowdown"] if len(waits) else np.nan,
            "evictions": int(self._histories["evictions"].sum()),
            "shrinks": int(self._histories["shrinks"].sum()),
            "lost_work": self._answer["lost_work"] / max(span, 1),
            **{f"{name}_utilisation": part for name, part in self.utilisation.items()},
            **{f"{name}_lost": part for name, part in self.lost_utilisation.items()},
            **(mean_spans(self.domains, self._stage) if self._stage.cluster.levels else {}),
        }

    @cached_property
    def against_log(self) -> dict[str, float] | None:
        """Replayed and logged waits of the jobs that have both; None if none has."""
        logged = self._stage.jobs.get("logged_wait")
        if logged is None or not (both := self._finished & logged.notna().to_numpy()).any():
            return None
        ours, theirs = self._histories["wait"][both], logged.to_numpy()[both]
        return {
            "jobs": len(ours),
            **_spread(ours, "wait"),
            **_spread(theirs, "logged_wait"),
            "mean_difference": float(np.abs(ours - theirs).mean()),
            "within_5_minutes": float((np.abs(ours - theirs) <= _NEAR_SECONDS).mean()),
            **Closeness.of(ours, theirs)._asdict(),
        }

    @cached_property
    def warning(self) -> str | None:
        """What to read first, if the mean wait is more than a factor of two from the log's."""
        return report.far_from_log(self)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the figures should know, apart from the log's own notes."""
        stage, outcomes, notes = self._stage, self._histories["outcome"], [*self._stage.notes]
        if (never := outcomes == _OUTCOMES.index("never fits")).any():
            row = int(never.argmax())
            refusal = stage.cluster.plan(stage.kinds[stage.kind_indexes[row]])
            why = _HELD_BACK if refusal else refusal
            job, members = stage.jobs["job"].iloc[row], stage.jobs["members"].iloc[row]
            job = f"{job}, a gang of {members:,}" if members > 1 else job
            notes.append(f"{report.count(never.sum(), 'job')} never found room. Job {job}: {why}.")
        if given_up := np.count_nonzero(outcomes == _OUTCOMES.index("given up")):
            notes.append(f"{report.count(given_up, 'job')} given up after 1,000 stops.")
        is_by_shares = self.policy in ("fair", "multifactor")
        if stage.scenario.weights and not is_by_shares:
            notes.append(f'Weights count under "fair", and not under "{self.policy}".')
        if stage.scenario.shares and not is_by_shares:
            notes.append(f'Shares count under "fair", and not under "{self.policy}".')
        if stage.scenario.priority_weights and self.policy != "multifactor":
            notes.append('Priority weights count only under "multifactor".')
        if stage.cluster.round_settings.half_life and not is_by_shares:
            notes.append(f'Past use counts under "fair", and not under "{self.policy}".')
        first, last = stage.origin, stage.origin + self.summary["span"]
        opens, closes = (time - first for time in self.log_span)
        if closes - opens < _SPAN_PART_MIN * (last - first):
            notes.append(
                f"{report.SPAN_NOTE}, from {report.duration(opens)} "
                f"to {report.duration(closes)} after the first arrival."
            )
        notes += [
            f"{node} fails at {start}, outside the replay, which runs from {first} to {last}."
            for node, start, _ in stage.failures
            if not first <= start <= last
        ]
        return tuple(notes)

    def why_waiting(self, job: Hashable, at: float | str | date | None = None) -> Wait:
        """Why a job had not started at some time, by default when it arrived.

        `at` is a date or the log's seconds. The log is replayed again up to then. Of jobs that
        share an id, it takes the first.
        """
        stage, row = self._stage, self._row_of(job)
        submit, start = int(stage.jobs["submit"].iloc[row]), self.jobs["start"].iloc[row]
        if not isinstance(at, float):
            at = submit if at is None else stage.dates.seconds("`at`", at)
        if not submit <= at < (start if self._finished[row] else np.inf):
            started = f" and started at {start}" if self._finished[row] else ""
            raise StateError(f"job {job} was not waiting at {at}: it came at {submit}{started}")
        (wait,) = waits_at(stage, row, [int(at)])
        return wait

    def why(self, job: Hashable) -> Story:
        """A job's replayed and logged wait, and its reasons over time. It replays the log."""
        return Story(self, self._row_of(job))

    def _row_of(self, job: Hashable) -> int:
        if not (matches := (self._stage.jobs["job"].astype(str) == str(job)).to_numpy()).any():
            raise InputError(f"the log has no job {job!r}")
        return int(matches.argmax())

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Writes `jobs`. Text that a spreadsheet would take for a formula stays text."""
        write_csv(path, self.jobs)

    def plot_schedule(self, resource: str | None = None, *, days: Days = None) -> "Figure":
        """Who held a resource of each node over time, by default the most used one."""
        from schedlet.replays.plots.schedule import schedule

        return schedule(self, resource, days)

    def plot_utilisation(self, *, days: Days = None) -> "Figure":
        """The part of each resource in use over time, and the number of jobs that wait."""
        from schedlet.replays.plots.timelines import utilisation

        return utilisation(self, days)

    def plot_shares(self, queues: list[str] | None = None, *, days: Days = None) -> "Figure":
        """Each queue's use against its fair share over time, by default for the busiest six."""
        from schedlet.replays.plots.timelines import shares

        return shares(self, queues, days)

    def plot_fragmentation(self, device_type: str = "gpu", *, days: Days = None) -> "Figure":
        """Where the idle devices are over time: in fractions, on busy nodes or on unused ones."""
        from schedlet.replays.plots.timelines import fragmentation

        return fragmentation(self, device_type, days)

    def plot_waits(self) -> "Figure":
        """The distribution of waits: of all jobs, of the busiest queues, and as logged."""
        from schedlet.replays.plots.waits import waits

        return waits(self)

    def _run_again(self, watch: Watch, until: int) -> dict[str, Any]:
        """A replay is deterministic, so none has to keep more than its histories."""
        with progress_bar(len(self._finished)) as bar:
            return self._stage.run(bar.part(), watch, until)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the long tables that follow from the rest."""
        return {name: it for name, it in vars(self).items() if name not in ("stints", "_is_lost")}

    def __repr__(self) -> str:
        lines = [self._own_warning, "\n  ".join(report.replay_lines(self)), *report.site_text(self)]
        return "\n".join(filter(None, lines))

    def _repr_html_(self) -> str:
        lines = [*report.replay_lines(self), *self.site._lines()]
        return report.html(lines, report.queue_table(self), self._own_warning)

    @property
    def _own_warning(self) -> str | None:
        """A what-if is meant to differ from the log."""
        return None if self._stage.is_what_if else self.warning


def _spread(waits: Any, name: str) -> dict[str, float]:
    waits = waits if len(waits) else [np.nan]
    median, high, longest = np.percentile(waits, [50, 95, 100]).tolist()
    figures = {"mean": float(np.mean(waits)), "median": median, "p95": high, "longest": longest}
    return {f"{figure}_{name}": value for figure, value in figures.items()}
