"""XML with line numbers, which ElementTree does not keep."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from xml.parsers import expat

from schedlet.errors import InputError

Source = str | os.PathLike[str] | bytes
"""A file's path, or its contents as bytes."""


@dataclass(slots=True)
class Element:
    name: str
    place: str
    """Its file and line."""
    has_attributes: bool = False
    pieces: list[str] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def each(self, name: str) -> Iterator["Element"]:
        return (child for child in self.children if child.name == name)

    def first(self, name: str) -> "Element | None":
        return next(self.each(name), None)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


def read_xml(
    source: Source,
    check: Callable[[Element], None] = lambda root: None,
    skipped: Sequence[bytes] = (),
) -> Element:
    """The root. `check` also sees a malformed file's start, where the true fault often lies.

    Elements with a `skipped` name are left out, and need not hold XML.
    """
    prefix = "" if isinstance(source, bytes) else f"{os.fspath(source)}, "
    parser = expat.ParserCreate()
    document = Element("", "")
    still_open = [document]

    def here() -> str:
        return f"{prefix}line {parser.CurrentLineNumber}"

    def start(name: str, attributes: dict[str, str]) -> None:
        element = Element(name, here(), bool(attributes))
        still_open[-1].children.append(element)
        still_open.append(element)

    def refuse_doctype(*_: object) -> None:
        raise InputError(f"{here()}: a DOCTYPE is not allowed")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda name: still_open.pop()
    parser.CharacterDataHandler = lambda text: still_open[-1].pieces.append(text)
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        parser.Parse(reduce(_without, skipped, data), True)
    except InputError:
        raise
    except (OSError, LookupError, ValueError) as error:
        raise InputError(f"{prefix}cannot be read: {error}") from error
    except expat.ExpatError as error:
        fault = f"line {error.lineno}: {expat.ErrorString(error.code)}"
        try:
            for root in document.children:
                check(root)
        except InputError as earlier:
            raise InputError(f"{earlier}, and then {fault}") from None
        if len(still_open) > 1:
            inner = still_open[-1]
            fault += f", inside the <{inner.name}> of {inner.place.removeprefix(prefix)}"
        raise InputError(prefix + fault) from None
    check(document.children[0])
    return document.children[0]


def _without(data: bytes, name: bytes) -> bytes:
    """Each such element gives way to its line ends, so that later lines keep their numbers."""
    before, *elements = data.split(b"<%b>" % name)
    pieces, unclosed = [before], list[bytes]()
    for element in elements:
        # The content may itself hold either tag.
        content, closed, after = element.rpartition(b"</%b>" % name)
        if closed:
            pieces += [b"\n" * b"".join([*unclosed, content]).count(b"\n"), after]
            unclosed.clear()
        else:
            unclosed.append(element)
    return b"".join(pieces)
