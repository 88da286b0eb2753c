"""Which version of an application runs fastest on a host, and which mix gives it the most FLOPS?

Only `Versions`, `add_host` and `job_remaining` are about a cluster. Everything here
is immutable, so threads can share it.
"""

from schedlet._versions import job_remaining, remaining
from schedlet.versions.application import Application, Planner
from schedlet.versions.class_file import load_classes
from schedlet.versions.classes import BoincClass, Classes, DeviceRecipe, PlanClass, Version
from schedlet.versions.cluster import Versions, add_host
from schedlet.versions.host_file import load_host
from schedlet.versions.hosts import Context, Gpu, Host, OpenCL, Wsl
from schedlet.versions.results import Batch, Choice, DeviceUsage, Mix, Rejection, Usage, Verdict

__all__ = [
    "Application",
    "Batch",
    "BoincClass",
    "Choice",
    "Classes",
    "Context",
    "DeviceRecipe",
    "DeviceUsage",
    "Gpu",
    "Host",
    "Mix",
    "OpenCL",
    "PlanClass",
    "Planner",
    "Rejection",
    "Usage",
    "Verdict",
    "Version",
    "Versions",
    "Wsl",
    "add_host",
    "job_remaining",
    "load_classes",
    "load_host",
    "remaining",
]
