"""The cluster gives Lifeblood's answers, with the preset Armada's, and those of backfilling."""

import pytest

from conformance import VECTORS, answers


def approximately(expected):
    """Costs and shares are compared to a millionth, and all else exactly."""
    if isinstance(expected, dict):
        return {key: approximately(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [approximately(value) for value in expected]
    return expected if isinstance(expected, bool | str) else pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["matching", "fair_share", "node_preemption", "gang"])
def test_every_vector_passes(family):
    answered = list(answers(family, VECTORS / f"{family}.jsonl.gz"))
    assert len(answered) >= 300
    assert [case["id"] for case, it in answered if it != approximately(case["expected"])] == []


def test_every_job_starts_and_is_promised_as_the_backfill_vectors_say():
    answered = list(answers("backfill", VECTORS / "backfill.jsonl.gz"))
    assert len(answered) > 100
    assert [case["id"] for case, it in answered if it != case["expected"]] == []
