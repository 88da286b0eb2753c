"""The answers of a real Slurm, and of an exact model of the tree."""

import pytest

from conformance import VECTORS, answers
from families import slurm_site
from schedlet import read_log

EXACT = {"abs": 0, "rel": 0}
# The number of lines, the tolerance, and the fields that are only for information.
FAMILIES = {
    "fair_tree": (124, {"abs": 1e-6, "rel": 1e-6}, ()),
    "usage": (18, {"abs": 0.01}, ()),
    "priority": (73, {"abs": 1}, ()),
    "limits": (48, EXACT, ["reasons"]),
    "tree_shares": (150, {"abs": 1e-6, "rel": 1e-6}, ["exact"]),
    "tree_scenarios": (10, EXACT, ()),
}


def within(expected, tolerance, unchecked):
    if isinstance(expected, dict):
        kept = {key: it for key, it in expected.items() if key not in unchecked}
        return {key: within(it, tolerance, unchecked) for key, it in kept.items()}
    if isinstance(expected, list):
        return [within(it, tolerance, unchecked) for it in expected]
    return pytest.approx(expected, **tolerance) if isinstance(expected, int | float) else expected


@pytest.mark.parametrize("family", FAMILIES)
def test_every_vector_passes(family):
    lines, *terms = FAMILIES[family]
    answered = list(answers(family, VECTORS / f"{family}.jsonl.gz"))
    assert len(answered) == lines
    assert [case["id"] for case, it in answered if it != within(case["expected"], *terms)] == []


@pytest.mark.parametrize("run", ["replay-builtin-1", "replay-backfill-2", "replay-backfill-4"])
def test_every_job_starts_when_it_did_on_the_real_slurm(run, data):
    jobs = read_log(data / "slurm-site" / run / "sacct.txt").jobs
    real = dict(zip(map(str, jobs["job"]), jobs["submit"] + jobs["logged_wait"], strict=True))
    replayed = slurm_site.answer({"folder": run}, data / "slurm-site")
    assert len(real) == 22
    assert replayed == pytest.approx(real, abs=10, rel=0)
    swapped = [
        (a, b) for a in real for b in real if real[a] + 3 < real[b] and replayed[a] > replayed[b]
    ]
    assert swapped == []
