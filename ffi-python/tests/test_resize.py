"""Resizing from Python: the vectors, the environment, callbacks, and state across restarts."""

import gc
import pickle
import weakref

import pytest

from conformance import VECTORS, answers
from schedlet import InputError, StateError, resize
from schedlet.resize import Grant, Resizer, Suggestion


class Fixed(resize.Policy):
    def __init__(self, answer, populate=lambda context: None):
        self.answer = answer
        self.populate = populate

    def run(self, context):
        return self.answer


class Measured(resize.Damped):
    __slots__ = ("__dict__", "efficiency")

    def __init__(self, efficiency):
        super().__init__(max_nodes=64, cooldown=2)
        self.efficiency = efficiency

    def populate(self, context):
        self.observe(context.nodes, self.efficiency)


def raises(error):
    def callback(_):
        raise error

    return callback


def test_every_vector_passes():
    cases = list(answers("resize", VECTORS / "resize.jsonl.gz"))
    assert len(cases) == 200
    assert [case["id"] for case, answer in cases if answer != case["expected"]] == []


@pytest.mark.parametrize(("efficiency", "nodes"), [(0.9, 10), (0.7, 6), (0.833, 8), (None, 8)])
def test_efficiency_rounds_alike_on_both_sides_of_the_target(efficiency, nodes):
    job = Resizer(8, resize.Efficiency(max_nodes=16))
    job.policy.observe(8, efficiency)
    assert job.check().nodes_after == nodes


def test_a_reading_is_not_used_at_another_size():
    job = Resizer(4, resize.QueuePressure(min_nodes=2, max_nodes=32))
    job.policy.observe(4, waiting=2, idle=5)
    assert [job.reconfigure().reason, job.reconfigure().reason] == ["policy", "no_reading"]
    job.policy.observe(7, waiting=100, idle=0)
    assert job.reconfigure().nodes_after == 2
    job.policy.observe(2, waiting=95, idle=0)
    assert job.check().reason == "at_bound"


def test_inhibited_stay_rejected_and_pending_are_told_apart():
    job = Resizer(1, inhibitor=1)
    requests = ["shrink", "shrink", "stay", "stay", "expand", "expand", "stay"]
    assert [str(job.check(request)) for request in requests][1:] == [
        "rejected change of 1 node at 1 node: no node would be left",
        "inhibited at 1 node: checks still to skip: 0",
        "stay at 1 node: asked by hand",
        "inhibited at 1 node: checks still to skip: 0",
        "expand by 1 node to 2 nodes: asked by hand",
        "pending change of 1 node to 2 nodes: an expand is under way",
    ]


def test_a_shrink_of_everything_never_becomes_an_older_size():
    job = Resizer(4)
    job.next_shrink(2)
    job.next_shrink(4)
    assert [job.check("shrink").reason for _ in range(2)] == ["all_nodes"] * 2


@pytest.mark.parametrize(("processes", "nodes"), [(1, 0), (2, 1), (6, 2), (7, 3)])
def test_processes_that_leave_take_the_nodes_that_they_empty(processes, nodes):
    job = Resizer(4, processes=10)
    job.next_shrink(processes=processes)
    assert job.reconfigure("shrink").nodes == nodes
    assert job.processes == 10 - processes


def test_a_change_can_be_partly_granted_failed_or_cancelled():
    job = Resizer(2, cost_factor=3)
    job.next_expand(4, processes=10)
    for end in (job.cancel, lambda: job.fail(now=0), lambda: job.complete(0, now=0)):
        assert job.check("expand", now=0).nodes == job.pending.nodes == 4
        end()
    assert (job.nodes, job.context.reconfig_count, job.pending) == (2, 0, None)
    job.check("expand", now=0)
    with pytest.raises(StateError, match="pending"):
        job.next_expand(1)
    job.complete(3, now=10)
    assert (job.nodes, job.processes, job.check(now=15).wait) == (5, 10, 25)
    with pytest.raises(InputError, match="now="):
        job.check()


def test_an_option_beats_the_environment_which_is_read_once(monkeypatch):
    variables = {"POLICY_MIN": "2", "POLICY_MAX": " 64\r", "POLICY_STRIDE": "3", "INHIBITOR": "9"}
    for name, value in variables.items():
        monkeypatch.setenv(f"DMR_DEFAULT_{name}", value)
    for name, value in {"NODES_IN_EXPAND": 3, "NODES_IN_SHRINK": 2, "PROCS_PER_NODE": 8}.items():
        monkeypatch.setenv(f"DMR_{name}", str(value))
    job = Resizer(4, resize.Round(min_nodes=4))
    monkeypatch.setenv("DMR_DEFAULT_POLICY_MAX", "5")
    assert repr(job) == "Resizer(4, Round(min_nodes=4, max_nodes=64, stride=3))"
    assert (job.context.processes_in_expand, job.context.processes_in_shrink) == (24, 16)
    assert (job.inhibitor, Resizer(4, inhibitor=0).inhibitor) == (9, 0)


@pytest.mark.parametrize(
    ("text", "target"), [("0.75", 0.75), (".5", 0.5), ("1", 1.0), ("0.81250", 0.813), ("0.", 0.0)]
)
def test_the_target_is_read_as_a_decimal(monkeypatch, text, target):
    monkeypatch.setenv("DMR_TALP_TARGET_CE", text)
    assert f"target={target}," in repr(resize.Efficiency(max_nodes=2))


@pytest.mark.parametrize("text", ["", ".", "x", "-1", "0,8", "1.5", "80%", "2 4", "9" * 30])
@pytest.mark.parametrize(
    "name",
    [
        *(f"DMR_DEFAULT_{n}" for n in ("POLICY_MIN", "POLICY_MAX", "POLICY_STRIDE", "INHIBITOR")),
        *(f"DMR_{n}" for n in ("NODES_IN_EXPAND", "NODES_IN_SHRINK", "PROCS_PER_NODE")),
        *(f"DMR_TALP_{n}" for n in ("TARGET_CE", "SENSITIVITY")),
    ],
)
def test_a_bad_variable_is_named_by_what_uses_it(monkeypatch, name, text):
    monkeypatch.setenv("DMR_DEFAULT_POLICY_MAX", "8")
    context = Resizer(1).context
    monkeypatch.setenv(name, text)
    with pytest.raises(InputError, match=name):
        Resizer(1, resize.Round() if "STRIDE" in name else resize.Efficiency())
    assert resize.List([3]).run(context).nodes == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (resize.Round, "needs max_nodes"),
        (lambda: resize.Damped(min_nodes=9, max_nodes=8), "above max_nodes"),
        (lambda: resize.Damped(max_nodes=8, target=80), "from 0 to 1"),
        (lambda: resize.Damped(max_nodes=8).observe(1, float("nan")), "from 0 to 1"),
        (lambda: resize.List([]), "one or more sizes"),
        (lambda: resize.List([2, 0]), "each 1 or more"),
        (lambda: Resizer(0), "1 or more nodes"),
        (lambda: Resizer(2**31), "2147483648 is not an integer in the range"),
        (lambda: Resizer(2, resize.List), "not an instance"),
        (lambda: Resizer(2).check("grow"), "'grow' is not one of use_policy"),
        (lambda: Resizer(2).check(now=1.5), "1.5 is not an integer"),
        (lambda: Resizer(2, Fixed(3)).check(), "returned 3, not a Suggestion"),
        (lambda: Resizer(2).reconfigure("expand", restart=lambda _: 1), "not a Grant"),
        (lambda: Resizer.restore(resize.List().save()), "not a saved state"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_failed_call_changes_nothing():
    job = Resizer(2, Fixed(None), inhibitor=1)
    job.check()
    before = job.save()
    for call in (job.check, lambda: job.next_expand(5, processes=0), lambda: job.set_size(0)):
        with pytest.raises(InputError):
            call()
    assert job.save() == before


def test_a_failed_populate_is_logged_but_an_interrupt_goes_on(caplog):
    job = Resizer(2, Fixed(Suggestion.expand_by(1), raises(OSError("no counters"))))
    decision = job.reconfigure()
    assert (decision.outcome, decision.populate_failed) == ("expand", True)
    assert "no counters" in caplog.text
    job.policy.populate = raises(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        job.check()
    assert job.pending is None


def test_hooks_run_only_for_a_change_and_cannot_alter_it():
    job, calls = Resizer(2, nodes_in_expand=4), []

    def restart(change):
        with pytest.raises(StateError, match="own resizer"):
            job.check()
        return Grant(change.nodes - 1)

    for request in ("stay", "expand"):
        job.reconfigure(request, save=calls.append, restart=restart, clean_up=calls.append)
    assert [change.nodes_after for change in calls] == [6, 5]


@pytest.mark.parametrize(("hook", "nodes"), [("save", 2), ("restart", 2), ("clean_up", 3)])
def test_a_hook_that_raises_ends_the_change(hook, nodes):
    job, cleaned = Resizer(2), []
    with pytest.raises(OSError, match="disk full"):
        job.reconfigure(
            "expand", **{"clean_up": cleaned.append, hook: raises(OSError("disk full"))}
        )
    assert (job.nodes, job.pending) == (nodes, None)
    assert [change.reason for change in cleaned] == ["not_granted"] * (hook != "clean_up")


def test_new_processes_go_on_from_a_pickle_made_by_the_save_hook():
    job, pickles, calls = Resizer(4, Measured(0.99)), [], []
    job.policy.job = job
    job.check()
    job.reconfigure(save=lambda _: pickles.append(pickle.dumps(job)))
    successor = pickle.loads(pickles[0])
    successor.reconfigure(save=raises(AssertionError()), restart=calls.append)
    assert [change.nodes_after for change in calls] == [8]
    assert (successor.save(), successor.policy.save()) == (job.save(), job.policy.save())
    assert (successor.policy.job, successor.policy.efficiency) == (successor, 0.99)


def test_a_pickled_policy_keeps_its_settings(monkeypatch):
    policies = [resize.List(range(3, 6)), resize.Efficiency(max_nodes=9, target=0.7)]
    monkeypatch.setenv("DMR_TALP_TARGET_CE", "0.5")
    assert repr(pickle.loads(pickle.dumps(policies))) == repr(policies)


def test_a_policy_that_holds_its_resizer_is_collected():
    policy = Fixed(None)
    policy.job = Resizer(1, policy)
    alive = weakref.ref(policy)
    del policy
    gc.collect()
    assert alive() is None
