"""Licences, written as Slurm does: `solver:2,mesher`."""

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.rows import is_absent
from schedlet.readers.timeline import peak_use


def parse_licenses(text: str) -> dict[str, int]:
    counts: dict[str, int] = {}
    for item in [] if is_absent(text) else filter(None, text.replace(" ", "").split(",")):
        name, _, count = item.replace("*", ":").partition(":")
        if not name or not (count or "1").isdecimal() or len(count) > 9:
            raise InputError(f"{text!r} is not a list of licences such as 'solver:2,mesher'")
        counts[name.lower()] = counts.get(name.lower(), 0) + int(count or 1)
    return counts


def format_licenses(counts: dict[str, int]) -> str:
    return ",".join(f"{name}:{count}" for name, count in sorted(counts.items()) if count)


def most_in_use(jobs: pd.DataFrame) -> dict[str, int]:
    """For each licence that the jobs ask for, the most that they held at once."""
    if "licenses" not in jobs or jobs["licenses"].dtype.kind != "O":
        return {}
    # The jobs of a list have no times, and all stay.
    jobs = jobs[jobs["licenses"] != ""] if "submit" in jobs else jobs.assign(submit=0, run_time=1)
    codes, texts = pd.factorize(jobs["licenses"])
    asked = list(map(parse_licenses, texts))
    return {
        name: peak_use(jobs, np.array([counts.get(name, 0) for counts in asked])[codes])
        for name in sorted({name for counts in asked for name in counts})
    }
