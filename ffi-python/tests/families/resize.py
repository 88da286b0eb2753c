"""Grow and shrink decisions. Every accepted change completes at once.

Each setting is given outright, so that no variable of the environment can change an answer.
"""

from schedlet import resize
from schedlet.resize import Suggestion

SETTERS = {
    "set_nodes_next_expand": lambda job, value: job.next_expand(value),
    "set_nodes_next_shrink": lambda job, value: job.next_shrink(value),
    "set_procs_next_expand": lambda job, value: job.next_expand(processes=value),
    "set_ppn_next_expand": lambda job, value: job.next_expand(processes_per_node=value),
}

FORMS = {
    "stay": lambda context, nodes: Suggestion.stay(),
    "expand_fixed": lambda context, nodes: Suggestion.expand_by(nodes),
    "shrink_fixed": lambda context, nodes: Suggestion.shrink_by(nodes),
    "expand_to": Suggestion.expand_to,
    "shrink_to": Suggestion.shrink_to,
    "raw_expand": lambda context, nodes: Suggestion("expand", nodes),
    "raw_shrink": lambda context, nodes: Suggestion("shrink", nodes),
}


class Scripted(resize.Policy):
    returns = None

    def run(self, context):
        returns = self.returns or {"form": "stay"}
        return FORMS[returns["form"]](context, returns.get("nodes"))


def build_policy(given):
    bounds = {"min_nodes": given.get("min", 1), "max_nodes": given.get("max", 1)}
    return {
        "none": lambda: None,
        "round": lambda: resize.Round(**bounds, stride=given.get("stride", 2)),
        "list": resize.List,
        "ce": lambda: resize.Efficiency(
            **bounds,
            target=given.get("target_milli", 800) / 1000,
            sensitivity=given.get("sensitivity", 15),
        ),
        "custom": Scripted,
    }[given["kind"]]()


def check(job, op):
    if isinstance(job.policy, resize.Efficiency):
        milli = op.get("ce_milli")
        job.policy.observe(job.nodes, None if milli is None else milli / 1000)
    elif isinstance(job.policy, Scripted):
        job.policy.returns = op.get("returns")
    decision = job.reconfigure(op["suggestion"])
    action = "none" if decision.outcome in ("stay", "rejected") else decision.outcome
    result = {"action": action, "nodes_after": job.nodes}
    if decision:
        result["nodes"] = decision.nodes
    if action == "expand":
        result["procs"] = decision.processes
    return result


def apply(job, op):
    if op["op"] == "check":
        return check(job, op)
    if op["op"] == "set_policy":
        job.policy = build_policy(op["policy"])
    else:
        SETTERS[op["op"]](job, op["value"])
    return None


def answer(case, folder):
    start = case["start"]
    job = resize.Resizer(
        start["nodes"],
        reconfig_count=start.get("reconfig_count", 0),
        inhibitor=start.get("inhibitor", 0),
        nodes_in_expand=start.get("nodes_in_expand", 1),
        nodes_in_shrink=start.get("nodes_in_shrink", 1),
        processes_per_node=start.get("procs_per_node", 1),
    )
    return [apply(job, op) for op in case["ops"]]
