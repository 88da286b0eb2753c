"""What the families about Slurm have in common."""

import pandas as pd

AMPLE = pd.DataFrame({"node": ["ample"], "cpu": [10**6], "memory": [2**50], "gpu": [64]})


def renamed(by_resource):
    return {"memory" if name == "mem" else name: it for name, it in by_resource.items()}


def tres(amounts):
    """The vectors count memory in MiB."""
    return {name: it << 20 if name == "memory" else it for name, it in renamed(amounts).items()}
