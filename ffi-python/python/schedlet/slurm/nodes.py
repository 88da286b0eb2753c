"""What a site's file of nodes says about scheduling, beyond what the nodes have."""

import re

from schedlet.readers.slurm_conf import node_settings
from schedlet.readers.source import Text
from schedlet.slurm.records import Unmodelled

_IN_SERVICE = {"", "UNKNOWN", "IDLE", "MIXED", "ALLOCATED", "COMPLETING", "PLANNED"}


def unread_of_nodes(text: Text) -> list[Unmodelled]:
    unread, weights, defaults = [], [], dict[str, str]()
    for _, own in node_settings(text):
        if "downnodes" in own:
            unread.append(Unmodelled("DownNodes", own["downnodes"], "the site"))
        elif own.get("nodename", "").upper() == "DEFAULT":
            defaults |= own
        elif "nodename" in own:
            settings, where = defaults | own, f"node {own['nodename']}"
            state = settings.get("state", "")
            if state.upper().startswith("FUTURE"):
                continue
            if not _IN_SERVICE.issuperset(state.upper().split("+")):
                unread.append(Unmodelled("State", state, where))
            gres = re.sub(r"\([^)]*\)", "", settings.get("gres", "")).split(",")
            unread += [Unmodelled("Gres", it, where) for it in gres if "no_consume" in it.lower()]
            weights.append(Unmodelled("Weight", settings.get("weight", "1"), where))
    # Equal weights prefer no node.
    if len({it.value for it in weights}) > 1:
        unread += [it for it in weights if it.value != "1"]
    return unread
