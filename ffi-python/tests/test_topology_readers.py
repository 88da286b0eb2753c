"""Machines and networks, as their owners' tools describe them."""

import io
import json
from pathlib import Path

import pytest

import schedlet as sl
from schedlet.cluster.zones import format_cpu_list
from schedlet.readers import this_machine
from schedlet.topology import (
    linux,
    read_hwloc,
    read_kubernetes,
    read_nvidia_smi,
    read_topology_conf,
)

HWLOC = (Path(__file__).parent / "samples/two-sockets.xml").read_text()
MATRIX = """\
\t\x1b[4mGPU0\tGPU1\tGPU2\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m
GPU0\t X \tSYS\tSYS\tPIX\t4-7\t2\t\tN/A
GPU1\tSYS\t X \tNV4\tSYS\t2-3\t1\t\tN/A
GPU2\tSYS\tNV4\t X \tSYS\tN/A\tN/A\t\tN/A
NIC0\tPIX\tSYS\tSYS\t X
"""
TREE = """\
SwitchName=a Nodes=n[1-2]
SwitchName=b Nodes=n3,n4 LinkSpeed=100
SwitchName=top Switches=a,b
"""


def kubernetes(*nodes):
    return json.dumps({"kind": "List", "items": nodes})


def node(name, labels=None, **more):
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}, **more}


def read(reader, text, **keywords):
    return reader(io.StringIO(text), **keywords)


def machine_facts(machine):
    cores = set(machine.cores or ())
    zones = [
        it._asdict()
        | {"cpus": format_cpu_list(it.cpus), "cores": format_cpu_list(cores & {*it.cpus})}
        for it in machine.zones
    ]
    counts = {"cpu_count": len(machine.cpus), "core_count": len(cores)}
    return vars(machine) | counts | {"zones": zones, "gpus": [it._asdict() for it in machine.gpus]}


def layout_facts(layout):
    sizes = [layout.domains(level).values() for level in layout.levels]
    return vars(layout) | {
        "nodes": len(layout.nodes),
        "domains": [*map(len, sizes)],
        "domain_sizes": [sorted(set(it)) for it in sizes],
        "samples": {name: layout.path(name) for name in layout.nodes},
    }


def shaped_like(found, expected):
    """Only the keys that are expected, and lists for tuples."""
    if isinstance(expected, dict):
        return {key: shaped_like(found[key], it) for key, it in expected.items()}
    if isinstance(expected, list) and len(found) == len(expected):
        return [*map(shaped_like, found, expected)]
    return found


@pytest.mark.parametrize(
    ("pattern", "count", "reader"),
    [
        ("hwloc/*", 9, read_hwloc),
        ("nvidia-smi/*", 5, read_nvidia_smi),
        ("slurm/*.topology.conf", 7, read_topology_conf),
        ("kubernetes/*", 1, read_kubernetes),
    ],
)
def test_real_files_read_as_expected_and_make_nodes(pattern, count, reader, data):
    folder = data / "topology"
    readings, paths = json.loads((folder / "expected.json").read_text()), [*folder.glob(pattern)]
    assert len(paths) >= count
    for path in paths:
        found, expected = reader(path), readings[path.relative_to(folder).as_posix()]
        if "zones" in expected:
            assert shaped_like(machine_facts(found), expected) == expected, path.name
            (cluster := sl.Cluster()).add_node("n", **found.keywords())
            assert cluster.node("n").capacity["cpu"] == len(found.cpus)
        else:
            assert shaped_like(layout_facts(found), expected) == expected, path.name
            cluster = sl.Cluster(levels=found.levels)
            for name in found.nodes[:100]:
                cluster.add_node(name, **found.keywords(name))
            assert cluster.plan(sl.Job("job", members=2, required=found.levels[-1]))


def test_hwloc_gives_zones_and_linked_gpus():
    machine, cluster = read(read_hwloc, HWLOC), sl.Cluster()
    cluster.add_node("threads", **machine.keywords())
    cluster.add_node("cores", **machine.keywords(physical=True))
    assert cluster.node("threads").capacity == {"cpu": 8, "memory": 96e9, "gpu": 3}
    assert cluster.node("cores").capacity["cpu"] == 4
    job = sl.Job("job", cpu=3, devices=sl.Need("gpu", 2, memory="16Gi"), align="single")
    (placement,) = cluster.plan(job).placements
    assert (placement.node, placement.cores) == ("threads", (2, 3, 66))
    assert [it.tags["os_names"] for it in placement.devices] == ["rsmi0", "rsmi1"]
    assert machine.link_groups == (("0000:b1:00.0", "0000:ca:00.0"),)


def many_nodes(sockets, nodes_each):
    """An hwloc file in which each NUMA node has one CPU and 10 bytes."""
    parts = []
    for socket in range(sockets):
        own = range(socket * nodes_each, (socket + 1) * nodes_each)
        parts.append(f'<object type="Package" cpuset="{sum(1 << it for it in own):#x}"/>')
        for it in own:
            place = f'os_index="{it}" cpuset="{1 << it:#x}"'
            parts.append(f'<object type="NUMANode" {place} local_memory="10"/>')
            parts.append(f'<object type="PU" {place}/>')
    return f'<topology><object type="Machine">{"".join(parts)}</object></topology>'


def test_too_many_numa_nodes_become_sockets_and_too_many_of_those_no_zones():
    by_socket = [sl.Zone(cores=it, memory=60) for it in ("0-5", "6-11")]
    assert read(read_hwloc, many_nodes(2, 6)).keywords()["zones"] == by_socket
    assert read(read_hwloc, many_nodes(9, 1)).keywords() == {"cpu": 9, "memory": 90, "devices": []}


def test_an_old_hwloc_file_without_numa_nodes_has_one_zone():
    machine = '<object type="Machine" cpuset="0x1" local_memory="8">'
    text = f'<topology>{machine}<object type="PU" os_index="0"/></object></topology>'
    assert read(read_hwloc, text).keywords()["zones"] == [sl.Zone(cores=[0], memory=8)]


def test_nvidia_smi_gives_the_zones_that_have_gpus():
    machine = read(read_nvidia_smi, MATRIX)
    assert machine.keywords() == {
        "zones": [sl.Zone(cores="2-3"), sl.Zone(cores="4-7")],
        "devices": [
            sl.Device("gpu", "GPU0", zone=1),
            sl.Device("gpu", "GPU1", zone=0, link=0),
            sl.Device("gpu", "GPU2", link=0),
        ],
    }
    with pytest.raises(sl.InputError, match="cannot tell physical cores"):
        machine.keywords(physical=True)


def test_a_tree_has_a_level_for_each_height_of_switch():
    layout = read(read_topology_conf, TREE)
    assert (layout.labels["n3"], layout.required) == ({"switch1": "top", "leaf": "b"}, None)
    apart = read(read_topology_conf, TREE + "SwitchName=c Nodes=n5", levels=["hall", "rack"])
    assert (apart.labels["n5"], apart.required) == ({"hall": "c", "rack": "c"}, "hall")


@pytest.mark.parametrize(
    "text",
    [
        TREE + "SwitchName=twin Switches=b,a\n",
        TREE.replace("a,b", "a,b,twin") + "SwitchName=twin Nodes=n4,n3\n",
        TREE.replace("n3,n4", "n3, n4").replace("=", " = ").lower(),
        TREE.replace("n3,n4", "n3,\\\nn4").replace("\n", " # note\r\n", 1),
    ],
)
def test_redundant_switches_and_other_spellings_make_the_same_tree(text):
    assert read(read_topology_conf, text) == read(read_topology_conf, TREE)


def test_larger_block_sizes_join_consecutive_blocks_even_empty_ones():
    text = "BlockName=a Nodes=n1\nBlockName=b\nBlockName=c Nodes=n2\nBlockSizes=4,8"
    assert read(read_topology_conf, text).labels["n2"] == {"block8": "8:1", "block": "c"}


def test_kubernetes_gives_what_is_allocatable_and_keeps_jobs_off_cordoned_nodes():
    amounts = {"cpu": "3500m", "memory": "2000000500m", "nvidia.com/gpu": "2", "pods": "110"}
    wish = {"taints": [{"key": "busy", "effect": "PreferNoSchedule"}]}
    labels = {"topology.kubernetes.io/zone": "a", "rack": "r1"}
    text = kubernetes(
        node("cordoned", labels, status={"allocatable": amounts}, spec={"unschedulable": True}),
        node("open", labels, status={"allocatable": amounts}, spec=wish),
        node("bare"),
    )
    assert read(read_kubernetes, text).levels == ("topology.kubernetes.io/zone",)
    layout = read(read_kubernetes, text, levels=["rack"])
    cluster = sl.Cluster(levels=layout.levels, score="first_fit")
    for name in layout.nodes:
        cluster.add_node(name, **layout.keywords(name))
    assert cluster.node("open").capacity == {"cpu": 3.5, "memory": 2_000_000, "gpu": 2}
    assert cluster.node("open").jobs_max == 110
    assert cluster.plan(sl.Job("job", gpu=1, members=2, required="rack")).nodes == ("open",) * 2
    assert (layout.path("bare"), layout.domains("rack")) == (None, {("r1",): 2})


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_hwloc, HWLOC[:900], "is not XML"),
        (read_hwloc, "<html/>", "no machine with CPUs"),
        (read_hwloc, HWLOC.replace("pci_busid", "bus"), "has no 'pci_busid'"),
        (read_hwloc, HWLOC.replace("50000 50000", "50000"), "XGMIBandwidth lacks a value"),
        (read_nvidia_smi, TREE, "no header"),
        (read_nvidia_smi, MATRIX * 2, "several machines"),
        (read_nvidia_smi, MATRIX.split("\nGPU2")[0], "no row for GPU2"),
        (read_nvidia_smi, MATRIX.replace("\tNV4\tSYS", "\tNV4"), "line 3: the row of GPU1"),
        (read_nvidia_smi, MATRIX.replace("4-7", "4-"), "line 2: '4-' is not a list"),
        (read_topology_conf, TREE.replace("a,b", "a,c"), "line 3: no SwitchName line describes"),
        (read_topology_conf, TREE.replace("a,b", "a,top"), "top is beneath itself"),
        (read_topology_conf, TREE.replace("n3,", "n2,"), "line 2: n2 is under both a and b"),
        (read_topology_conf, TREE.replace("=b", "=a"), "a is described twice"),
        (read_topology_conf, TREE.replace("Nodes", "Node"), "Did you mean 'Nodes'"),
        (read_topology_conf, TREE.replace("n3,n4", "n3 n4"), "line 2: .* is not a line such as"),
        (read_topology_conf, TREE + "BlockName=c Nodes=n1", "both switches and blocks"),
        (read_topology_conf, "Include nope.conf\n" + TREE, "includes nope.conf"),
        (read_topology_conf, "BlockName=a Nodes=n\nBlockName=b Nodes=n", "n is in block a too"),
        (read_topology_conf, "BlockName=a Nodes=n\nBlockSizes=4,6", "each divide the next"),
        (read_topology_conf, "RingName=a Nodes=n", "rings and toruses are not supported"),
        (read_topology_conf, "- topology: a", "topology.yaml is not read"),
        (read_kubernetes, "NAME STATUS", "is not from `kubectl"),
        (read_kubernetes, "{}", "no 'metadata'"),
        (read_kubernetes, kubernetes(), "lists no nodes"),
        (read_kubernetes, kubernetes(node("a"), node("a")), "a is listed twice"),
        (read_kubernetes, kubernetes(node("a") | {"kind": "Pod"}), "a is a Pod"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_wrong_file_gets_a_message(reader, text, message):
    with pytest.raises(sl.InputError, match=message):
        read(reader, text)


def test_this_machine_has_zones_and_gpus_in_them(tmp_path, monkeypatch):
    for index, cpus in enumerate(["0-1", "2-3", "4-7", *[""] * 31]):
        (folder := tmp_path / f"node/node{index}").mkdir(parents=True)
        (folder / "cpulist").write_text(cpus + "\n")
        (folder / "meminfo").write_text(f"Node {index} MemTotal:   {index + 1} kB\n")
    (tmp_path / "matrix").write_text(MATRIX)
    (program := tmp_path / "nvidia-smi").write_text(
        f'#!/bin/sh\nif [ "$1" = topo ]; then cat "{tmp_path}/matrix"\n'
        'else for index in 0 1 2; do echo "$index, 24564 MiB, 8.9, RTX 4090"; done; fi\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(linux, "SYSTEM", tmp_path)
    machine, cluster = this_machine(), sl.Cluster()
    assert [(it.zone, it.link) for it in machine.devices] == [(2, None), (1, 0), (None, 0)]
    cluster.add_worker(machine, name="n")
    assert cluster.node("n").zones[1:] == (
        sl.Zone(cores="2-3", memory="2Ki"),
        sl.Zone(cores="4-7", memory="3Ki"),
    )
    monkeypatch.setattr(linux, "SYSTEM", tmp_path / "nothing")
    (zone,) = this_machine().zones
    assert len(zone.cores) * 1000 == machine.resources["cpu"]
