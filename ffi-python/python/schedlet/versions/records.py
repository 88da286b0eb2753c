"""What the package's dataclasses share."""

from dataclasses import MISSING, fields
from typing import Any


def short_repr(record: Any) -> str:
    """A dataclass's repr without the fields that are at their defaults."""
    shown = []
    for field in fields(record):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if field.repr and (value := getattr(record, field.name)) != default:
            shown.append(f"{field.name}={value!r}")
    return f"{type(record).__name__}({', '.join(shown)})"
