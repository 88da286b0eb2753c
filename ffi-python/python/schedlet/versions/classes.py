"""Plan classes, in general terms or in BOINC's, and the versions that name them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

from schedlet._versions import NativeClasses
from schedlet.errors import InputError
from schedlet.versions.records import short_repr


@dataclass(frozen=True, repr=False)
class Version:
    """One build of an application. With no plan class it takes one CPU, on any host."""

    plan_class: str = ""
    _: KW_ONLY
    platform: str = ""
    number: int = 0
    """It supersedes lower numbers of the same platform and class."""
    id: Hashable = None
    """Yours, to know it by."""

    __repr__ = short_repr


@dataclass(frozen=True, kw_only=True, repr=False)
class _Conditions:
    """Each maps the name of a fact to a whole number. A fact that a host lacks fails."""

    at_least: Mapping[str, int] = field(default_factory=dict, hash=False)
    at_most: Mapping[str, int] = field(default_factory=dict, hash=False)
    equal: Mapping[str, int] = field(default_factory=dict, hash=False)
    other_than: Mapping[str, int] = field(default_factory=dict, hash=False)

    __repr__ = short_repr


@dataclass(frozen=True, repr=False)
class DeviceRecipe(_Conditions):
    """What a job uses of one kind of device, with conditions on each such device."""

    kind: str
    share: float = 1
    """A fraction of one device, or a whole number of devices."""
    _: KW_ONLY
    efficiency: float = 1
    """The part of a device's peak speed that the job reaches."""
    memory: int = 0
    """Bytes that the job uses on each device. It limits sharing, and is not a condition."""


@dataclass(frozen=True, repr=False)
class PlanClass(_Conditions):
    """Conditions on a host, and a recipe for what a job uses there."""

    name: str
    _: KW_ONLY
    features: Sequence[str] = ()
    """CPU features that the host must have."""
    devices: Sequence[DeviceRecipe] = ()
    cpus: float | None = None
    """By default a CPU for each thread; with devices, the share of its time on a CPU."""
    cpus_min: float = 0
    threads_max: int | None = None
    """For a job without devices. By default `cpus_min`, or 1."""
    cpu_fraction: float = 0
    """With devices, the share of a job's operations that a CPU does."""
    flops_scale: float = 1
    memory: int = 0
    memory_per_thread: int = 0
    """A host that is short of this gets fewer threads."""
    text: str = ""
    """Reaches the usage as it is."""
    tell_memory: bool = False
    """Appends ` --memory_size_mb N` to the text."""
    tell_threads: bool = False
    """Appends ` --nthreads N` to the text."""


class Tag(NamedTuple):
    name: str
    value: str
    place: str
    """Where it stands, for errors."""


class BoincClass:
    """A plan class in the tags of plan_class_spec.xml. A list repeats its tag."""

    __slots__ = ("_place", "_tags")

    def __init__(self, name: str, **tags: str | float | Sequence[str | float]) -> None:
        self._place = f"plan class {name!r}"
        self._tags = tuple(
            Tag(tag, str(int(value) if isinstance(value, bool) else value), self._place)
            for tag, given in {"name": name, **tags}.items()
            for value in (given if isinstance(given, list | tuple) else [given])
        )

    @classmethod
    def _from_file(cls, place: str, tags: Iterable[Tag]) -> Self:
        read = cls.__new__(cls)
        read._place, read._tags = place, tuple(tags)
        return read

    @property
    def name(self) -> str:
        return next((tag.value.strip() for tag in self._tags if tag.name == "name"), "")

    def __repr__(self) -> str:
        return f"<BoincClass {self.name!r}, {len(self._tags) - 1} tags>"


class Classes:
    """Checked plan classes, which any number of applications can share.

    With `unknown_versions_pass`, a GPU that does not report its driver or OpenCL version passes
    the bounds that BOINC's tags set on them, as in BOINC.
    """

    __slots__ = ("_classes", "_native", "_unknown_versions_pass")

    def __init__(
        self, classes: Iterable[PlanClass | BoincClass] = (), *, unknown_versions_pass: bool = False
    ) -> None:
        self._classes = tuple(classes)
        self._unknown_versions_pass = unknown_versions_pass
        tagged, general = [], []
        for one in self._classes:
            if isinstance(one, BoincClass):
                tagged.append((one._place, one._tags))
            elif isinstance(one, PlanClass):
                general.append(one)
            else:
                raise InputError(f"{one!r} is neither a PlanClass nor a BoincClass")
        self._native = NativeClasses(tagged, general, unknown_versions_pass)

    def __iter__(self) -> Iterator[PlanClass | BoincClass]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)

    def __repr__(self) -> str:
        return f"<Classes: {len(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        rebuild = partial(Classes, unknown_versions_pass=self._unknown_versions_pass)
        return rebuild, (self._classes,)
