"""A folder of Slurm's own exports."""

import os
from dataclasses import replace
from pathlib import Path

from schedlet.errors import InputError
from schedlet.readers.formats import open_nodes
from schedlet.readers.source import Text, open_text
from schedlet.replays.dates import Dates
from schedlet.slurm.accounting import read_associations, read_qos, with_usage
from schedlet.slurm.calendar import read_events, read_past_reservations, read_reservations
from schedlet.slurm.configuration import missing_includes, read_partitions, read_settings
from schedlet.slurm.nodes import unread_of_nodes
from schedlet.slurm.records import Unmodelled
from schedlet.slurm.site import Site

# For each part, the files that can give it, best first, and the command that writes the first.
_FILES = {
    "settings": (["config.txt", "slurm.conf"], "scontrol show config"),
    "nodes": (["nodes.txt", "slurm.conf"], "scontrol show node"),
    "partitions": (["partitions.txt", "slurm.conf"], "scontrol show partition"),
    "accounts": (
        ["dump.cfg", "assoc-tree.txt", "assoc-full.txt", "assoc.txt"],
        "sacctmgr dump CLUSTER file=dump.cfg",
    ),
    "QOS": (["qos.txt"], "sacctmgr show qos -P"),
}


def read_site(folder: str | os.PathLike[str], *, timezone: str | None = None) -> Site:
    """Reads a site from the files that Slurm's commands write. `Site.unmodelled` lists the rest.

    | File | From |
    |---|---|
    | config.txt, nodes.txt, partitions.txt | `scontrol show`; slurm.conf can stand in for each |
    | dump.cfg or assoc-tree.txt | `sacctmgr dump CLUSTER`, or `sacctmgr show assoc tree -P` |
    | qos.txt | `sacctmgr show qos -P` |
    | sshare-before.txt or sshare.txt | `sshare -a -l -P`; without either, all usage is 0 |
    | reservations.txt | Optional: `scontrol show reservation` |
    | reservation-history.txt, events.txt | Optional: `sacctmgr show reservation -P`, `event -P` |
    | passes.txt | Optional: the date of a priority pass, in `timezone`, on its first line |
    """
    if (
        not isinstance(folder, str | os.PathLike)
        or not (path := Path(folder).expanduser()).is_dir()
    ):
        raise InputError(f"a site's exports are in a folder, and {folder} is none")
    files, unread = {part: _needed(path, part) for part in _FILES}, list[Unmodelled]()
    keywords = read_settings(open_text(files["settings"]), unread)
    partitions = read_partitions(open_text(files["partitions"]), unread)
    qos = read_qos(open_text(files["QOS"]), unread)
    accounts, users = read_associations(open_text(files["accounts"]), unread)
    unread += unread_of_nodes(open_text(files["nodes"]))
    if path / "slurm.conf" in files.values():
        unread += missing_includes(open_text(path / "slurm.conf"))
    if shares := _optional(path, "sshare-before.txt", "sshare.txt"):
        users = with_usage(accounts, users, shares, unread)
    if keywords["priorities"] and (passes := _optional(path, "passes.txt")):
        first = passes.data.decode().strip().partition("\n")[0].strip()
        time = Dates(timezone).seconds(passes.name, int(first) if first.isdecimal() else first, 0)
        keywords["priorities"] = replace(keywords["priorities"], pass_time=time)
    kept = _optional(path, "reservations.txt")
    present = keywords["reservations"] = read_reservations(kept, unread) if kept else []
    if past := _optional(path, "reservation-history.txt"):
        present += read_past_reservations(past, present)
    if events := _optional(path, "events.txt"):
        present += read_events(events)
    nodes = open_nodes(files["nodes"], ()).table
    keywords |= {"accounts": accounts, "users": users, "qos": qos, "partitions": partitions}
    try:
        return Site(nodes, **keywords, unread=unread)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _needed(folder: Path, part: str) -> Path:
    names, command = _FILES[part]
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder} has no {names[0]} for the site's {part}; write it with: {command}")


def _optional(folder: Path, *names: str) -> Text | None:
    paths = (folder / name for name in names)
    return next((open_text(it) for it in paths if it.is_file() and it.stat().st_size), None)
