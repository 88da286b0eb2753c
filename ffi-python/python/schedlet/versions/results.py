"""What an application answers. They are named tuples, which are the quickest records to make."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from schedlet.versions.classes import Version


class DeviceUsage(NamedTuple):
    """What one job uses of one kind of device."""

    kind: str
    """In answers, BOINC's name: `NVIDIA`, `ATI`, `intel_gpu`, `apple_gpu` or the type's own."""
    share: float = 1
    """A fraction of one device, or a whole number of devices."""
    memory: int = 0
    among: Sequence[int] = ()
    """The positions on which the job reaches its speed. From a planner, none means all."""


class Usage(NamedTuple):
    """What one job uses, and how fast it runs."""

    flops: float
    cpus: float = 1
    threads: int = 0
    """From a planner, 0 means `cpus` rounded up."""
    memory: int = 0
    peak_flops: float = 0
    """The peak speed of what it occupies. From a planner, 0 means `flops`."""
    text: str = ""
    """At most 256 bytes for the job, such as a command line."""
    devices: Sequence[DeviceUsage] = ()

    def __repr__(self) -> str:
        parts = [f"{self.flops / 1e9:.4g} GFLOPS", f"{self.cpus:.3g} CPUs"]
        parts += [f"{device.share:.3g} {device.kind}" for device in self.devices]
        return f"<Usage: {', '.join(parts)}>"


def usage_from_row(row: tuple[Any, ...]) -> Usage:
    """The native module gives plain tuples."""
    return Usage._make((*row[:-1], tuple(map(DeviceUsage._make, row[-1]))))


class Choice(NamedTuple):
    """The fastest version for a host."""

    version: Version
    usage: Usage


class Rejection(NamedTuple):
    """The condition that a version failed."""

    cause: Literal[
        "superseded",
        "other_platform",
        "unknown_class",
        "host_fact",
        "cpus",
        "memory",
        "device_fact",
        "device_count",
        "other_devices",
        "planner",
    ]
    condition: str
    """Its name, such as `compcap`."""
    relation: Literal["at_least", "at_most", "equal", "other_than"] | None
    needed: int | None
    actual: int | None
    """None if the host does not report it, or the cause has no numbers."""
    device: int | None
    message: str

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Rejection: {self.message}>"


class Verdict(NamedTuple):
    """What became of one version. It is true, and has a usage, if the host can run it."""

    version: Version
    usage: Usage | None
    rejection: Rejection | None

    def __bool__(self) -> bool:
        return self.usage is not None

    def __str__(self) -> str:
        return f"{self.version.plan_class or '(no class)'}: {self.rejection or self.usage}"


class Batch(NamedTuple):
    """Jobs of one version on the same devices."""

    version: Version
    jobs: int
    devices: tuple[int, ...]
    usage: Usage
    """Of each job."""

    def __str__(self) -> str:
        devices = f" on devices {list(self.devices)}" if self.devices else ""
        return f"{self.jobs} x {self.version.plan_class or '(no class)'}{devices}"


class Mix(NamedTuple):
    """What a host should run at once."""

    flops: float
    single_flops: float
    """The most that filling the host with one version gives, fastest devices first."""
    proved: bool
    """Whether no mix is faster by more than a billionth."""
    steps: int
    batches: tuple[Batch, ...]

    def __repr__(self) -> str:
        batches = ", ".join(map(str, self.batches)) or "nothing"
        standing = "proved best" if self.proved else "not proved best"
        return f"<Mix: {self.flops / 1e9:.4g} GFLOPS, {standing}: {batches}>"
