"""Opens a local file, however it is compressed and encoded."""

import bz2
import codecs
import gzip
import lzma
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pandas as pd

from schedlet.errors import InputError

File = str | os.PathLike[str] | IO[str] | IO[bytes]
Source = File | pd.DataFrame

_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, with every line ended by a line feed."""

    name: str
    data: bytes


def open_text(file: File) -> Text:
    """Reads the whole file. pandas is never given a path, since it would fetch a URL."""
    if isinstance(file, str | os.PathLike):
        name = os.fspath(file)
        content: str | bytes = _read_path(name)
    elif hasattr(file, "read"):
        name = str(getattr(file, "name", "the file"))
        content = file.read()
    else:
        raise InputError(f"expected a path or an open file, not {type(file).__name__}")
    data = content.encode() if isinstance(content, str) else _decompress(name, content)
    if data.startswith(_WORKBOOKS):
        raise InputError(f"{name} is a workbook or a zip archive; save the table as CSV")
    data = _to_utf8(data)
    if b"\0" in data:
        raise InputError(f"{name} is not a text file: it holds a zero byte")
    if not data or data.isspace():
        raise InputError(f"{name} is empty")
    if b"\r" in data:
        data = data.replace(b"\r", b"" if b"\n" in data else b"\n")
    return Text(name, data if data.endswith(b"\n") else data + b"\n")


def _read_path(name: str) -> bytes:
    if "://" in name:
        raise InputError(f"{name} looks like a URL; download it, and give the local path")
    try:
        return Path(os.path.expanduser(name)).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def _decompress(name: str, data: bytes) -> bytes:
    for magic, decompress in _DECOMPRESSORS.items():
        if data.startswith(magic):
            try:
                return decompress(data)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise InputError(f"{name} is damaged or cut short: {error}") from None
    return data


def _to_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace").encode()
    try:
        return data.decode("utf-8").replace("\ufeff", "").encode()
    except UnicodeDecodeError:
        # What spreadsheets on Windows write when not told otherwise.
        return data.decode("cp1252", errors="replace").encode()
