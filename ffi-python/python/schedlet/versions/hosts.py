"""A machine as plan classes see it. Memory is in bytes, and speeds are in FLOPS."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from schedlet._versions import NativeHost
from schedlet.errors import InputError
from schedlet.versions.records import short_repr


@dataclass(frozen=True, kw_only=True, repr=False)
class OpenCL:
    """What OpenCL reports of a device."""

    version: int = 0
    """major*100 + minor, or 0 if it is unknown."""
    revision: int = 0
    """The runtime's revision times 100."""
    fp64: bool = False
    memory: int = 0

    __repr__ = short_repr


@dataclass(frozen=True, repr=False)
class Gpu:
    """`count` identical GPUs, or other devices. List unequal ones of a vendor apart."""

    kind: str
    """`nvidia`, `amd`, `intel`, `apple`, or another type's name."""
    _: KW_ONLY
    peak_flops: float
    """As in BOINC, 1e11 is assumed if this is not above 0 and at most 1e15."""
    memory: int = 0
    count: int = 1
    opencl: OpenCL | None = None
    compcap: int = 0
    """NVIDIA's compute capability: major*100 + minor."""
    cuda_version: int = 0
    """major*1000 + minor*10."""
    driver_version: int = 0
    """NVIDIA's driver: major*100 + minor, or 0 if it is unknown."""
    cal_version: str = ""
    cal_target: int = 0
    ati_libs: bool = False
    amd_libs: bool = False
    metal: int = 0
    in_wsl: bool = False
    """On Windows, a WSL distribution offers it through CUDA or OpenCL."""
    facts: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Facts of your own, for a `DeviceRecipe` to test."""

    __repr__ = short_repr

    def __post_init__(self) -> None:
        if self.count == 0:
            raise InputError("Gpu.count: must be at least 1")


@dataclass(frozen=True, repr=False)
class Wsl:
    """A WSL distribution."""

    name: str
    _: KW_ONLY
    version: int = 0
    libc: str = ""
    docker_version: str = ""
    disallowed: bool = False

    __repr__ = short_repr


@dataclass(frozen=True, kw_only=True, repr=False)
class Host:
    """A machine. Results name its GPUs by position, counting each of a `count`."""

    cpus: int
    cpu_flops: float
    """The speed of one CPU."""
    memory: int = 0
    platforms: Sequence[str] = ()
    """The preferred one first. A host with none runs the versions that name none."""
    gpus: Sequence[Gpu] = ()
    client_version: int = 0
    """major*10000 + minor*100 + release."""
    cpu_vendor: str = ""
    cpu_model: str = ""
    cpu_features: str = ""
    """Words in any letter case."""
    os_name: str = ""
    os_version: str = ""
    vbox_version: str = ""
    docker_version: str = ""
    vm_disabled: bool = False
    wsl_disabled: bool = False
    docker_disabled: bool = False
    wsl: Sequence[Wsl] = ()
    opencl_cpu: Sequence[OpenCL] = ()
    facts: Mapping[str, int] = field(default_factory=dict, hash=False)
    """Facts of your own, for a `PlanClass` to test."""

    __repr__ = short_repr

    def __post_init__(self) -> None:
        for name in ("platforms", "gpus", "wsl", "opencl_cpu"):
            if isinstance(given := getattr(self, name), list):
                vars(self)[name] = tuple(given)
        vars(self)["_native"] = NativeHost(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


@dataclass(frozen=True, kw_only=True, repr=False)
class Context:
    """What some of BOINC's tags need beside the host. A condition on something absent fails."""

    user_id: int | None = None
    preferences: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The user's project preferences: each tag with its text."""
    job_id: int | None = None
    batch: int | None = None
    chance: float | None = None
    """A random draw from 0 to 1. A class is rejected if it is below its `infeasible_random`."""

    __repr__ = short_repr
