"""What Slurm's three descriptions of nodes have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.assembly import node_table
from schedlet.readers.models import format_models
from schedlet.readers.rows import is_absent
from schedlet.readers.slurm_values import MIB, Tres


@dataclass
class SlurmNode:
    cpus: float
    memory: float
    gres: Tres
    features: tuple[str, ...]
    partitions: set[str] = field(default_factory=set)


def slurm_node_table(file_name: str, nodes: Mapping[str, SlurmNode]) -> pd.DataFrame:
    """A node that is down today still counts, but not one that is in no partition."""
    if any(node.partitions for node in nodes.values()):
        nodes = {name: node for name, node in nodes.items() if node.partitions}
    if not nodes:
        raise InputError(f"{file_name} holds no nodes")
    every = nodes.values()
    amounts = {"cpu": [node.cpus for node in every]}
    # Where memory is not configured, Slurm says that each node has 1 MiB.
    if any(node.memory > MIB for node in every):
        amounts["memory"] = [node.memory for node in every]
    for name in dict.fromkeys(name for node in every for name in node.gres.amounts):
        amounts[name] = [node.gres.amounts.get(name, 0) for node in every]
    texts = {
        "partitions": [tuple(sorted(node.partitions)) for node in every],
        "features": [tuple(sorted(node.features)) for node in every],
    }
    models = [format_models(node.gres.models) for node in every]
    return node_table(list(nodes), amounts, {"model": models, **texts})


def split_names(text: str) -> tuple[str, ...]:
    """A star marks the default partition."""
    return tuple(name.strip(" *") for name in text.split(",") if not is_absent(name))
