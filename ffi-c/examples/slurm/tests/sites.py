"""The cluster that several files of tests use."""

from daemons import Site

PLUGIN_PARAMETERS = "sched_interval=-1,defer"
FAIR_PARAMETERS = f"{PLUGIN_PARAMETERS},schedlet_preempt,schedlet_run_min=0,schedlet_owed=0"

MIXED = Site(
    nodes=[
        *["Features=old"] * 4,
        *["Features=new"] * 2,
        "Features=new,fast Gres=gpu:small:2",
        "Features=new,fast Gres=gpu:large:1",
    ],
    partitions={
        "left": "Nodes=n[1-3]",
        "middle": "Nodes=n[3-4]",
        "urgent": "Nodes=n1 PriorityTier=2",
    },
)
