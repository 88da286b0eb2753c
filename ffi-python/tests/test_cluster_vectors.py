"""The cluster gives Lifeblood's answers, and with the preset Armada's."""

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
