"""The bar that long work shows."""

import sys
from typing import Any

from tqdm import tqdm

# Quick work shows no bar at all.
_DELAY_SECONDS = 1.0


def new_bar(title: str, total: int, unit: str, wanted: bool | None) -> "tqdm[Any]":
    """Unless it is wanted or not, it shows on a terminal or in a notebook, once work has lasted."""
    has_audience = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        desc=title,
        total=total,
        unit=f" {unit}",
        unit_scale=total > 9999,
        delay=0 if wanted else _DELAY_SECONDS,
        leave=False,
        disable=not (has_audience if wanted is None else wanted),
    )
