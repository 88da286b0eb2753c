"""A site's own descriptions of its machines and its network, ready for `add_node` and `Cluster`."""

from schedlet.topology.hwloc import read_hwloc
from schedlet.topology.kubernetes import read_kubernetes
from schedlet.topology.layout import Layout
from schedlet.topology.machine import Gpu, Machine, MachineZone
from schedlet.topology.nvidia_smi import read_nvidia_smi
from schedlet.topology.slurm import read_topology_conf

__all__ = [
    "Gpu",
    "Layout",
    "Machine",
    "MachineZone",
    "read_hwloc",
    "read_kubernetes",
    "read_nvidia_smi",
    "read_topology_conf",
]
