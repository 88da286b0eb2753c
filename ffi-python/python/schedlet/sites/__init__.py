"""A site's limits and outages, as inferred from the waits in its log."""

from schedlet.sites.fit import fit_site
from schedlet.sites.fitted import FittedSite, load_site
from schedlet.sites.records import Outage, UserLimit

__all__ = ["FittedSite", "Outage", "UserLimit", "fit_site", "load_site"]
