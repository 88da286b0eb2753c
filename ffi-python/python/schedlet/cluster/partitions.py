"""Partitions as groups. A group matches in any case, but `gpu` and `GPU` are two partitions."""

from collections import Counter
from collections.abc import Iterable
from zlib import crc32


class Partitions:
    """Each name that differs from another only in case gets a second group, which is its own."""

    def __init__(self, of_nodes: Iterable[Iterable[str]]) -> None:
        names = {name for own in of_nodes for name in own}
        counts = Counter(name.lower() for name in names)
        self._alike = {name for name in names if counts[name.lower()] > 1}

    def group(self, name: str) -> str:
        """What a request asks for."""
        return f"{name}#{crc32(name.encode()):08x}" if name in self._alike else name

    def groups(self, names: tuple[str, ...]) -> tuple[str, ...]:
        """Those of a node that is in these partitions."""
        return tuple(dict.fromkeys([*names, *map(self.group, names)])) if self._alike else names
