"""Opens a local file or a DataFrame."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import IO

import pandas as pd
from charset_normalizer import from_bytes

from schedlet.errors import InputError

File = str | os.PathLike[str] | IO[str] | IO[bytes]
Source = File | pd.DataFrame

_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Text:
    """A file's content in UTF-8, with every line ended by a line feed."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Frame:
    """A table that is already in columns. Messages call its index `row_word`."""

    name: str
    data: pd.DataFrame
    row_word: str = "row"


def open_source(source: Source) -> Text | Frame:
    if isinstance(source, pd.DataFrame):
        for cells in [source.columns, *(it for _, it in source.items() if it.dtype == object)]:
            _encoded("the DataFrame", "".join([it for it in cells.tolist() if isinstance(it, str)]))
        return Frame("the DataFrame", source)
    name, data = _read(source)
    return _parquet(name, data) if data.startswith(b"PAR1") else _text(name, data)


def open_text(file: File) -> Text:
    return _text(*_read(file))


def _read(file: File) -> tuple[str, bytes]:
    """The whole file. pandas is never given a path, since it would fetch a URL."""
    if isinstance(file, str | os.PathLike):
        name = os.fspath(file)
        content: str | bytes = _read_path(name)
    elif hasattr(file, "read"):
        name = str(getattr(file, "name", "the file"))
        content = file.read()
    else:
        raise InputError(f"expected a path or an open file, not {type(file).__name__}")
    return name, _encoded(name, content) if isinstance(content, str) else _decompress(name, content)


def _encoded(name: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name} has {text[error.start]!r}, which is not valid text") from None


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


def _text(name: str, data: bytes) -> Text:
    if data.startswith(_WORKBOOKS):
        raise InputError(f"{name} is a workbook or a zip archive; save the table as CSV")
    # With no sample to judge and no bar to pass, the first encoding in which it is valid wins.
    decoded = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252")
    # Files that were joined end to end have a byte-order mark each.
    data = str(decoded).replace("\ufeff", "").encode()
    if not data or data.isspace():
        raise InputError(f"{name} is empty")
    if b"\r" in data:
        data = data.replace(b"\r", b"" if b"\n" in data else b"\n")
    return Text(name, data if data.endswith(b"\n") else data + b"\n")


def _parquet(name: str, data: bytes) -> Frame:
    try:
        return Frame(name, pd.read_parquet(io.BytesIO(data)))
    except ImportError:
        raise InputError(
            f"{name} is Parquet, which needs: pip install 'schedlet[parquet]'"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is damaged or cut short: {error}") from None
