"""The jobs of a log, under a site's policy."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.errors import InputError
from schedlet.readers import resource_columns
from schedlet.readers.licenses import parse_licenses
from schedlet.replays.scenario import Scenario, scenario_of
from schedlet.slurm.accounts import MissingError
from schedlet.slurm.records import Submission
from schedlet.slurm.site import Site, Terms
from schedlet.slurm.values import NODE

_FACTS = ["user", "queue", "qos", "partition", "members", "time_limit", "licenses"]
_PER_JOB = ["queue", "limits", "counts_in", "priority", "rank", "billing"]
_REMEDY = (
    "If it was removed after the job ran, leave such jobs out of the log, or add it to the site's "
    "users, accounts, qos or partitions, as in "
    "dataclasses.replace(site, users=[*site.users, slurm.User(name, account)])."
)


def scenario_on(site: Site, changes: dict[str, Any]) -> Scenario:
    policy = "multifactor" if site.priorities else "easy" if site.backfill else "fcfs"
    columns = _Columns(site)
    per_job = {name: partial(columns.get, name) for name in _PER_JOB}
    return scenario_of(None, {"policy": policy, "nodes": site.cluster(), **per_job, **changes})


class _Columns:
    """Translates each distinct job once."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._known: dict[tuple[Any, ...], Terms] = {}

    def get(self, name: str, jobs: pd.DataFrame) -> NDArray[Any]:
        resources = [it for it in resource_columns(jobs) if it in self._site._hardware.resources]
        facts = [*(it for it in _FACTS if it in jobs), *resources]
        codes = jobs.groupby(facts, observed=True, sort=False, dropna=False).ngroup().to_numpy()
        firsts = jobs[["job", *facts]].iloc[np.unique(codes, return_index=True)[1]]
        each = [getattr(self._terms(row, resources), name) for row in firsts.to_dict("records")]
        return pd.Series(each).to_numpy()[codes]

    def _terms(self, row: dict[Any, Any], resources: list[str]) -> Terms:
        job = row.pop("job")
        if (key := tuple(row.items())) not in self._known:
            # A replayed job takes what the log says, and so no default.
            tres = {"cpu": 0, "memory": 0}
            tres |= {name: round(row[name] * row["members"]) for name in resources}
            tres |= {NODE: row["members"], **parse_licenses(row.get("licenses", ""))}
            submission = Submission(
                job,
                row["user"],
                tres,
                account=row["queue"] or None,
                qos=row["qos"] or None,
                # A job that names several partitions gets the terms of the first.
                partition=row["partition"].partition(",")[0] or None,
                time_limit=row["time_limit"] or None,
            )
            try:
                self._known[key] = self._site.terms(submission)
            except MissingError as error:
                raise InputError(f"job {job}: {error} {_REMEDY}") from None
            except InputError as error:
                raise InputError(f"job {job}: {error}") from None
        return self._known[key]
