"""Where each node of a cluster is."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from schedlet.errors import InputError, did_you_mean


@dataclass(frozen=True, repr=False)
class Layout:
    """A cluster's levels, from the widest, and each node's labels."""

    levels: tuple[str, ...]
    labels: dict[str, dict[str, str]]
    """By the node's name, in file order."""
    kind: Literal["tree", "block", "labels"] = "labels"
    block_sizes: tuple[int, ...] = ()
    required: str | None = None
    """The level that every gang should require, since no switch joins its domains."""
    hardware: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What else the file says of each node, as keywords of `Cluster.add_node`."""

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(self.labels)

    def keywords(self, node: str) -> dict[str, Any]:
        """The keywords of `Cluster.add_node` for a node."""
        if node not in self.labels:
            hint = did_you_mean(str(node), self.nodes[:2000])
            raise InputError(f"the topology has no node {node!r}.{hint}")
        return {"labels": self.labels[node], **self.hardware.get(node, {})}

    def path(self, node: str) -> tuple[str, ...] | None:
        """A node's value at each level; None if it lacks one, or is unknown."""
        labels = self.labels.get(node)
        if labels is None or not all(level in labels for level in self.levels):
            return None
        return tuple(labels[level] for level in self.levels)

    def domains(self, level: str) -> Counter[tuple[str, ...]]:
        """The number of nodes in each domain of a level, by the path to it."""
        if level not in self.levels:
            raise InputError(f"the topology has no level {level!r}, only {', '.join(self.levels)}")
        depth = self.levels.index(level) + 1
        return Counter(path[:depth] for path in map(self.path, self.labels) if path)

    def __repr__(self) -> str:
        lines = [f"Layout of {_counted(len(self.labels), 'node')}"]
        for level in self.levels:
            sizes = self.domains(level).values()
            ends = sorted({min(sizes, default=0), max(sizes, default=0)})
            lines.append(
                f"{level}: {_counted(len(sizes), 'domain')} of {' to '.join(map(str, ends))}"
            )
        return "\n  ".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
