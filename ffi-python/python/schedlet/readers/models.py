"""GPU models as text: `a100`, a choice as in `a100|v100`, or counts as in `a100:2|1g.10gb:14`."""

from collections.abc import Mapping


def parse_models(text: str) -> dict[str, int]:
    """Each model with its count, which is 0 if the text gives none."""
    models: dict[str, int] = {}
    for item in filter(None, text.split("|")):
        name, _, count = item.rpartition(":")
        if not name or not count.isdecimal() or "|" not in text:
            name, count = item, "0"
        models[name] = models.get(name, 0) + int(count)
    return models


def format_models(models: Mapping[str, int]) -> str:
    """One model alone needs no count."""
    return "|".join(
        f"{name}:{count}" if count and len(models) > 1 else name
        for name, count in sorted(models.items())
    )
