"""The base of the descriptions that callers write."""

from functools import lru_cache, partial
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Value:
    """Immutable and equal by meaning. It prints, copies and pickles as the call that made it."""

    __slots__ = ()

    _call: tuple[tuple[Any, ...], dict[str, Any]]
    _meaning: object

    def _made_by(self, meaning: object, *arguments: Any, **keywords: Any) -> None:
        """Keywords that are None or empty are at their defaults."""
        vars(self).update(_meaning=meaning, _call=(arguments, not_empty(keywords)))

    def __setattr__(self, name: str, value: object) -> None:
        if "_call" in vars(self):
            raise AttributeError(f"a {type(self).__name__} cannot be changed")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._meaning == other._meaning

    def __hash__(self) -> int:
        return hash(self._meaning)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments, keywords = self._call
        return partial(type(self), **keywords), arguments

    def __repr__(self) -> str:
        arguments, keywords = self._call
        parts = [*map(repr, arguments), *(f"{name}={it!r}" for name, it in keywords.items())]
        return f"{type(self).__name__}({', '.join(parts)})"


def shared(value: T) -> T:
    """A recent value that is equal and prints alike, if there is one, to save memory."""
    return cast(T, _first_of(value, repr(value)))


_first_of = lru_cache(4096)(lambda value, _text: value)


def not_empty(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if not _is_empty(value)}


def _is_empty(value: object) -> bool:
    return value is None or (isinstance(value, tuple | list | dict) and not value)
