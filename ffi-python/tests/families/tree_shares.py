"""Each queue's share, and what the guarantees assure it."""

from families._tree import amounts, cluster_of


def answer(case, folder):
    tree, resources = cluster_of(case).tree, amounts(case["total"])
    return {
        "queues": [
            {
                "name": it.name,
                "share": it.share,
                "assured": [it.assured.get(name, 0) for name in resources],
            }
            for it in (tree[queue["name"]] for queue in case["queues"])
        ]
    }
