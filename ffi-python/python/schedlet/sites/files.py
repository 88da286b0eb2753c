"""A fitted site as TOML."""

import json
import re
import tomllib
from collections.abc import Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.source import open_text
from schedlet.sites.records import OUTAGES, Outage, UserLimit

if TYPE_CHECKING:
    from schedlet.sites.fitted import FittedSite

_MEANINGS = {
    "real_use": "Whether an SWF job holds the processors that it got, for as long as it ran.",
    "pools": "The processors of each SWF partition, where those are separate machines.",
    "delay": "The seconds that the scheduler takes to start a job that has room.",
    "opens": "When a log that was cut from a longer one begins. No job ends before then.",
    "limits": "What a user may run, for jobs submitted from start until end. Both are optional.",
    "down_time": "Nothing starts. If it is planned, no job's time limit reaches into it.",
    "stalls": "Nothing starts, although there is room.",
    "short_days": "So many cores are out of service.",
}
_TITLE = (
    "# A site for schedlet. Edit it, and give it as --site. Times are dates or the log's seconds."
)


def write(path: str | PathLike[str], site: "FittedSite") -> None:
    lists = {name: [it._asdict() for it in getattr(site, name)] for name in OUTAGES}
    lists["limits"] = [
        {"user": it.user, **it.caps, "start": it.start, "end": it.end} for it in site.limits
    ]
    parts = [_TITLE]
    for name, meaning in _MEANINGS.items():
        if getattr(site, name) is None:
            continue
        rows = "".join(f"  {_value(row)},\n" for row in lists.get(name, ()))
        value = f"[\n{rows}]" if rows else "[]" if name in lists else _value(getattr(site, name))
        parts.append(f"# {meaning}\n{name} = {value}")
    Path(path).expanduser().write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        given = {
            key: it for key, it in value.items() if it is not None and it is not False and it != ()
        }
        cells = [f"{_key(key)} = {_value(it)}" for key, it in given.items()]
        return f"{{ {', '.join(cells)} }}" if cells else "{}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def read(path: str | PathLike[str]) -> dict[str, Any]:
    """The keywords of a `FittedSite`."""
    try:
        given = tomllib.loads(open_text(path).data.decode())
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"a saved site is TOML, and this is not: {error}") from None
    for name in given.keys() - _MEANINGS.keys():
        raise InputError(f"a site has no {name!r}.{did_you_mean(name, _MEANINGS)}")
    lists = {name: [*map(_outage, _rows(given, name))] for name in OUTAGES}
    return given | lists | {"limits": [*map(_limit, _rows(given, "limits"))]}


def _rows(given: dict[str, Any], name: str) -> list[dict[str, Any]]:
    rows = given.get(name, [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{name} must be a list of rows such as {{ start = ..., end = ... }}")
    return rows


def _limit(row: dict[str, Any]) -> UserLimit:
    if "user" not in row:
        raise InputError(f"the limit {_value(row)} names no user")
    user, start, end = (row.pop(it, None) for it in ("user", "start", "end"))
    return UserLimit(str(user), row, start, end)


def _outage(row: dict[str, Any]) -> Outage:
    for key in row.keys() - set(Outage._fields):
        raise InputError(f"an outage has no {key!r}.{did_you_mean(key, Outage._fields)}")
    return Outage(row.pop("start", None), row.pop("end", None), **row)
