"""One record of an export, which knows the settings that nobody has read from it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from schedlet.errors import InputError
from schedlet.readers.source import Text
from schedlet.slurm.records import Unmodelled
from schedlet.slurm.values import is_unset

_OFF = frozenset(["0", "no", "off", "all", "up", "cluster", "00:00:00", "0 min", "0 sec"])


class Fields:
    """Names match in any case. `place` is the file and the line."""

    def __init__(self, place: str, pairs: Iterable[tuple[str, str]]) -> None:
        self.place = place
        self._left = {name.lower(): (name, value) for name, value in pairs}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._left

    def raw(self, name: str) -> str:
        """With its indentation, and without counting as read."""
        return self._left.get(name.lower(), ("", ""))[1]

    def take(self, *names: str) -> str | None:
        """The value under the first of these spellings that has one."""
        values = [self._left.pop(name.lower(), ("", ""))[1].strip() for name in names]
        return next((value for value in values if not is_unset(value)), None)

    def name(self, *names: str) -> str:
        """As `take`, for a name, which may be "none" and may not be missing."""
        values = [self._left.pop(name.lower(), ("", ""))[1].strip() for name in names]
        if not any(values):
            raise InputError(f"there is no {names[0]}")
        return next(filter(None, values))

    def whole(self, *names: str) -> int | None:
        text = self.take(*names)
        if text is not None and not (text.isdecimal() and len(text) < 20):
            raise InputError(f"{names[0]} must be a whole number, not {text!r}")
        return None if text is None else int(text)

    def real(self, name: str, default: float) -> float:
        text = self.take(name)
        try:
            return default if text is None else float(text)
        except ValueError:
            raise InputError(f"{name} must be a number, not {text!r}") from None

    def words(self, name: str) -> list[str]:
        return [word.strip() for word in (self.take(name) or "").split(",") if word.strip()]

    def is_yes(self, name: str) -> bool:
        return (self.take(name) or "").lower() in ("yes", "true", "1")

    def unread(
        self, where: str, harmless: Collection[str] = (), zero_is_off: bool = True
    ) -> list[Unmodelled]:
        """The settings that are left and are on. A limit of 0 is on."""
        ignored = {name.lower() for name in harmless}
        return [
            Unmodelled(name, value.strip(), where)
            for key, (name, value) in self._left.items()
            if key not in ignored
            and not is_unset(value)
            and not value.strip().lower().endswith("/none")
            and (value.strip().lower() not in _OFF or (value.strip() == "0" and not zero_is_off))
        ]

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None


def listing(text: Text, *needed: str) -> list[Fields]:
    """The rows that `sacctmgr` and `sshare` print with -P."""
    header, *lines = text.data.decode().split("\n")
    names = header.split("|")
    if missing := [it for it in needed if it.lower() not in header.lower().split("|")]:
        raise InputError(f"{text.name} lacks the column {missing[0]}; export it with -P")
    rows = []
    for number, line in enumerate(lines, start=2):
        cells, place = line.split("|"), f"{text.name}, line {number}"
        if len(cells) == len(names):
            rows.append(Fields(place, zip(names, cells, strict=True)))
        elif line.strip():
            raise InputError(f"{place}: there are {len(cells)} cells for {len(names)} columns")
    return rows
