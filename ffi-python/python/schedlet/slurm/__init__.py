"""A Slurm site's policy, given in Python or read from Slurm's exports, as a cluster and jobs."""

from schedlet.slurm.exports import read_site
from schedlet.slurm.generated import generate_exports
from schedlet.slurm.records import (
    Account,
    Partition,
    PrioritySettings,
    Qos,
    Reservation,
    Submission,
    Unmodelled,
    User,
)
from schedlet.slurm.site import Site, Terms
from schedlet.slurm.weights import PriorityTerms, billing_rate, priority_terms

__all__ = [
    "Account",
    "Partition",
    "PrioritySettings",
    "PriorityTerms",
    "Qos",
    "Reservation",
    "Site",
    "Submission",
    "Terms",
    "Unmodelled",
    "User",
    "billing_rate",
    "generate_exports",
    "priority_terms",
    "read_site",
]
