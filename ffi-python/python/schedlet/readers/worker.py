"""One machine: from a Lifeblood worker's TOML file, or the one that Python runs on."""

import io
import os
import platform
import shutil
import subprocess
import tomllib
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlet.cluster.zones import Zone, format_cpu_list
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import BYTES_MIN, Quantity, format_quantity, parse_quantity, unit_amount
from schedlet.readers.source import File, open_text

if TYPE_CHECKING:
    from schedlet.topology import Machine

Keys = tuple[str, ...]

_MACHINE_NAMES = {"cpu_count": "cpu", "cpu_mem": "memory"}
_DEVICE_NAMES = {"mem": "memory", "opencl_ver": "opencl_ver", "cuda_cc": "cuda_cc"}


@dataclass(frozen=True)
class Problem:
    """Something in a worker file that needs its author's attention."""

    line: int | None
    message: str

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"


@dataclass(frozen=True)
class WorkerDevice:
    """A device, with its attributes in the kernel's units."""

    type: str
    name: str
    attributes: dict[str, int] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    zone: int | None = None
    link: int | None = None


@dataclass(frozen=True, repr=False)
class Worker:
    """A machine, with its resources in the kernel's units."""

    name: str
    resources: dict[str, int]
    devices: tuple[WorkerDevice, ...] = ()
    problems: tuple[Problem, ...] = ()
    zones: tuple[Zone, ...] = ()

    def __repr__(self) -> str:
        lines = [f"Worker {self.name!r}: {_describe(self.resources)}"]
        lines += [f"zone {at}: cores {format_cpu_list(z.cores)}" for at, z in enumerate(self.zones)]
        lines += [f"{d.type} {d.name!r}: {_describe(d.attributes)}" for d in self.devices]
        return "\n  ".join([*lines, *map(str, self.problems)])


def read_worker(
    file: File, *, cpu: Quantity | None = None, memory: Quantity | None = None
) -> Worker:
    """Reads what is evident in a worker file, and lists the rest in `Worker.problems`.

    `cpu` and `memory` serve where the file gives none. Lifeblood would take them from the
    machine that the worker runs on, which need not be this one, so they are never guessed.
    """
    text = open_text(file)
    reader = _Reader(text.name, text.data.decode())
    resources, devices = reader.read()
    for (key, name), value in zip(_MACHINE_NAMES.items(), [cpu, memory], strict=True):
        if value is not None:
            resources.setdefault(name, parse_quantity(name, value))
        elif name not in resources:
            request = f"the file gives no {name}: set {key} under [resources], or pass {name}="
            reader.problems.append(Problem(None, request))
    return Worker(Path(text.name).stem, resources, tuple(devices), tuple(reader.problems))


def this_machine() -> Worker:
    """This machine's logical cores, memory and zones, and the GPUs that `nvidia-smi` lists."""
    from schedlet.topology import Machine, linux

    cpus, memory = os.cpu_count() or 1, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    machine, gpus, problems = Machine((), ()), tuple[WorkerDevice, ...](), []
    try:
        zones = linux.own_zones(cpus, memory)
        machine = Machine(tuple(cpu for zone in zones for cpu in zone.cpus), zones)
    except (OSError, ValueError) as error:
        problems.append(Problem(None, f"the system did not list the zones: {error}"))
    try:
        gpus = _nvidia_gpus()
        gpus = _located(gpus, machine) if gpus else ()
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        what = "the GPUs' zones and links" if gpus else "the GPUs"
        problems.append(Problem(None, f"nvidia-smi did not list {what}: {error}"))
    resources, own = {"cpu": cpus * 1000, "memory": memory}, machine.keywords().get("zones", ())
    return Worker(platform.node(), resources, gpus, tuple(problems), tuple(own))


def _nvidia_smi(*arguments: str) -> str:
    if (program := shutil.which("nvidia-smi")) is None:
        return ""
    command = [program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout


def _nvidia_gpus() -> tuple[WorkerDevice, ...]:
    query = ["--query-gpu=index,memory.total,compute_cap,name", "--format=csv,noheader"]
    gpus = []
    for line in _nvidia_smi(*query).splitlines():
        index, memory, capability, model = line.split(", ", 3)
        values = {"memory": memory, "cuda_cc": capability}
        attributes = {name: parse_quantity(name, v) for name, v in values.items() if "N/A" not in v}
        gpus.append(
            WorkerDevice("gpu", f"gpu{index}", attributes, {"index": index, "model": model})
        )
    return tuple(gpus)


def _located(gpus: tuple[WorkerDevice, ...], machine: "Machine") -> tuple[WorkerDevice, ...]:
    """nvidia-smi numbers only the zones that have a GPU, so each is found again by its CPUs."""
    from schedlet.topology.machine import zone_near
    from schedlet.topology.nvidia_smi import read_nvidia_smi

    seen = read_nvidia_smi(io.StringIO(_nvidia_smi("topo", "-m")))
    own = {at: zone_near(zone.cpus, machine.zones) for at, zone in enumerate(seen.zones)}
    zones = {gpu.name.lower(): own[gpu.zone] for gpu in seen.gpus if gpu.zone is not None}
    return tuple(
        replace(it, zone=zones.get(it.name), link=seen.link_of(it.name.upper())) for it in gpus
    )


def _describe(amounts: dict[str, int]) -> str:
    described = (f"{name} {format_quantity(name, amount)}" for name, amount in amounts.items())
    return ", ".join(described) or "no amounts"


class _Reader:
    def __init__(self, name: str, text: str) -> None:
        try:
            self._document = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{name} is not valid TOML: {error}") from None
        self._lines = text.split("\n")
        self.problems: list[Problem] = []

    def read(self) -> tuple[dict[str, int], list[WorkerDevice]]:
        resources: dict[str, int] = {}
        devices = []
        for key, value in self._document.items():
            if key.lower() == "resources":
                resources |= self._amounts((key,), value, _MACHINE_NAMES)
            elif key.lower() == "devices":
                for kind, named in self._table((key,), value).items():
                    for name, body in self._table((key, kind), named).items():
                        if isinstance(body, dict):
                            devices.append(self._device((key, kind, name), body))
                        else:
                            self._report((key, kind, name), "belongs to no named device")
            elif key.lower() in _MACHINE_NAMES:
                self._report((key,), "belongs under [resources], and is read as if it were")
                resources |= self._amounts((), {key: value}, _MACHINE_NAMES)
            elif hint := did_you_mean(key, ["resources", "devices"]):
                self._report((key,), f"is not read.{hint}")
        return resources, devices

    def _device(self, keys: Keys, body: dict[str, Any]) -> WorkerDevice:
        device = WorkerDevice(keys[1].lower(), keys[2])
        for key, value in body.items():
            place = (*keys, key)
            if key.lower() == "resources":
                device.attributes.update(self._amounts(place, value, _DEVICE_NAMES))
            elif key.lower() == "tags":
                device.tags.update({tag: str(v) for tag, v in self._table(place, value).items()})
            elif key.lower() in (*_DEVICE_NAMES, "memory"):
                self._report(place, "belongs under .resources, and is read as if it were")
                device.attributes.update(self._amounts(keys, {key: value}, _DEVICE_NAMES))
            else:
                hint = did_you_mean(key, ["resources", "tags"])
                self._report(
                    place, f"is under neither .resources nor .tags, and is not read.{hint}"
                )
        return device

    def _amounts(self, keys: Keys, table: Any, stock: dict[str, str]) -> dict[str, int]:
        amounts = {}
        for key, value in self._table(keys, table).items():
            place = (*keys, key)
            name = stock.get(key.lower(), key)
            if key.lower() not in stock:
                if meant := [spelling for spelling in stock if stock[spelling] == key.lower()]:
                    name = key.lower()
                    self._report(place, f"is read as {meant[0]}, which is Lifeblood's name for it")
                elif hint := did_you_mean(key, stock):
                    self._report(place, f"is read as a resource of its own.{hint}")
            try:
                amount = parse_quantity(name, value)
            except InputError as error:
                self._report(place, f"is not read: {error}")
                continue
            if unit_amount(name) == 1 and 0 < amount < BYTES_MIN and str(value)[-1].isdigit():
                self._report(place, f'is not read: {value} bytes? Give a unit, as in "{value}G"')
            elif name in amounts:
                self._report(place, f"is not read: {name} is given twice")
            else:
                amounts[name] = amount
        return amounts

    def _table(self, keys: Keys, value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        self._report(keys, "is not a table, and is not read")
        return {}

    def _report(self, keys: Keys, message: str) -> None:
        # tomllib keeps no positions, so find the shortest start of the file that has the key.
        counts = range(len(self._lines) + 1)
        line = bisect_left(counts, True, key=lambda count: self._defined_within(count, keys))
        self.problems.append(Problem(line, f"{'.'.join(keys)} {message}"))

    def _defined_within(self, line_count: int, keys: Keys) -> bool:
        # A cut inside a value of several lines does not parse; take in the rest of the value.
        for count in range(line_count, len(self._lines) + 1):
            with suppress(tomllib.TOMLDecodeError):
                found: Any = tomllib.loads("\n".join(self._lines[:count]))
                for key in keys:
                    found = found.get(key) if isinstance(found, dict) else None
                return found is not None
        return True
