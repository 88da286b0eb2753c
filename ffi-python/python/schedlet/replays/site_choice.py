"""Which site a scenario means."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from schedlet._cluster import policies
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError, did_you_mean
from schedlet.readers import Log, Source, read_log
from schedlet.replays.scenario import Scenario
from schedlet.replays.setting import AnySite, PlainSite

_WORDS = ("plain", "fitted")


def stored_site(given: object) -> AnySite | str | None:
    """Reads a folder or a file. What needs no reading stays as it is."""
    # A site replays logs to check its fit, so these two import this package.
    from schedlet.sites import load_site
    from schedlet.slurm import read_site

    if given is None or isinstance(given, AnySite):
        return given
    if isinstance(given, str) and given.lower() in _WORDS:
        return given.lower()
    if not isinstance(given, str | PathLike):
        raise InputError(f'a site is "plain", "fitted", a folder or a saved fit, not {given!r}')
    if not str(given) or not (path := Path(given).expanduser()).exists():
        raise InputError(
            f'the site {str(given)!r} is not "plain" or "fitted", and no such folder or file '
            f"exists.{did_you_mean(str(given), _WORDS)}"
        )
    return read_site(path) if path.is_dir() else load_site(path)


def with_stored_site(scenario: Scenario) -> Scenario:
    return replace(scenario, site=stored_site(scenario.site))


def read_at(log: Log | Source, site: object) -> Log:
    """Reads a log with the nodes of the site, if that has any."""
    return log if isinstance(log, Log) else read_log(log, nodes=getattr(site, "nodes", None))


def policies_at(site: object) -> list[str]:
    """All of them, with the site's own first."""
    return sorted(policies(), key=lambda name: name != getattr(site, "policy", None))


def site_of(log: Log, given: object, nodes: Cluster | Source | None) -> AnySite:
    """A fit goes by the log's own nodes, and only failing those by `nodes`."""
    from schedlet.sites import fit_site

    site = stored_site(given) or ("fitted" if log.is_slurm else "plain")
    if not isinstance(site, str):
        return site
    if site == "plain":
        return PlainSite()
    return fit_site(log, nodes=nodes if log.nodes is None else None)
