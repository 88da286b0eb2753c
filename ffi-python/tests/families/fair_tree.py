"""The level fair shares and ranks that Fair Tree gives."""

from math import inf

from families._slurm import AMPLE
from schedlet import slurm


def level(standing):
    if standing.shares_parent:
        return None
    return "inf" if standing.level_fair_share == inf else standing.level_fair_share


def answer(case, folder):
    accounts = [
        slurm.Account(it["account"], it["parent"], shares=it["shares"]) for it in case["accounts"]
    ]
    users = [
        slurm.User(it["user"], it["account"], shares=it["shares"], usage=it["usage"])
        for it in case["users"]
    ]
    site = slurm.Site(AMPLE, accounts=accounts, users=users)
    tree = site.cluster().tree
    leaves = [
        tree[site.terms(slurm.Submission(0, it.name, account=it.account)).queue] for it in users
    ]
    return {
        "accounts": [level(tree[account.name]) for account in accounts],
        "users": [
            {"level": level(it), "rank": it.rank, "factor": it.fair_share_factor} for it in leaves
        ],
    }
