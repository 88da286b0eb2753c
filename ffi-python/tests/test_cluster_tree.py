"""The tree of queues, and the orders that go by it."""

from dataclasses import replace
from math import inf

import pytest

import schedlet as sl


def university(**settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    cluster.add_node("n", cpu=8, memory="64G")
    cluster.add_queue("science", weight=3, caps={"cpu": 6})
    cluster.add_queue("physics", parent="science", guarantee={"cpu": 2})
    cluster.add_queue("biology", parent="science", jobs_max=1)
    cluster.add_queue("arts")
    return cluster


def started(cluster, now=None):
    return [start.job.name for start in cluster.round(now).starts]


def test_a_parent_sums_and_caps_the_queues_beneath_it():
    cluster = university()
    for name, queue, cpu in [("p", "physics", 4), ("b", "biology", 1), ("q", "physics", 2)]:
        cluster.submit(sl.Job(name, cpu=cpu, queue=queue))
        assert started(cluster) == ([] if name == "q" else [name])
    science = cluster.tree["science"]
    assert (science.allocation, science.running_jobs, science.is_leaf) == ({"cpu": 5}, 2, False)
    assert (science.assured, science.guarantee, science.rank) == ({"cpu": 2}, None, None)
    assert cluster.tree_standing("physics")[:4] == ("physics", "science", 1, True)
    wait = cluster.why_waiting("q")
    assert (wait.reason, wait.queue, wait.limit) == ("queue_cap", "science", None)
    assert wait.shortage == ("cpu", 6, 5, 2, "amounts")
    assert wait.message.endswith("in queue science")


def test_a_cap_on_jobs_gives_its_numbers():
    cluster = university()
    for name in "ab":
        cluster.submit(sl.Job(name, cpu=1, queue="biology"))
    assert started(cluster) == ["a"]
    assert cluster.why_waiting("b").shortage == (None, 1, 1, 1, "jobs_max")


@pytest.mark.parametrize("cap", [{"caps": {"cpu": 0}}, {"jobs_max": 0}])
def test_a_cap_of_zero_allows_nothing(cap):
    cluster = university()
    cluster.update_queue("arts", **cap)
    cluster.update_queue("arts", weight=2)
    cluster.submit(sl.Job("tiny", cpu="1m", queue="arts"))
    assert started(cluster) == []
    assert cluster.standing("arts").caps == cap.get("caps", {})
    cluster.update_queue("arts", caps=None, jobs_max=None)
    assert started(cluster) == ["tiny"]


def test_a_queue_of_weight_zero_gets_only_what_others_leave():
    cluster = university(owed=0)
    cluster.add_queue("spare", weight=0)
    cluster.submit(sl.Job("filler", cpu=8, queue="spare", preemptible=True))
    assert started(cluster) == ["filler"]
    cluster.submit(sl.Job("real", cpu=8, queue="arts"))
    assert [victim.name for victim in cluster.round(1).victims] == ["filler"]
    assert cluster.standing("spare").share == 0


def test_a_queue_moves_with_its_jobs_and_keeps_the_rest():
    cluster = university()
    cluster.place(sl.Job("p", cpu=2, queue="physics"))
    cluster.update_queue("physics", parent="arts")
    tree = cluster.tree
    assert [*tree] == ["default", "science", "biology", "arts", "physics"]
    assert (tree["arts"].allocation, tree["science"].allocation) == ({"cpu": 2}, {})
    assert tree["physics"].guarantee == {"cpu": 2}
    cluster.update_queue("physics", parent=None)
    assert cluster.tree["physics"].depth == 0


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda it: it.add_queue("x", parent="sciense"), sl.InputError, "Did you mean 'science'"),
        (lambda it: it.add_queue("x", parent="physics"), sl.StateError, "which has job 'p'"),
        (lambda it: it.add_queue("x", parent="default"), sl.InputError, "default queue has no"),
        (lambda it: it.add_queue("x", guarantee={"cpus": 1}), sl.InputError, "mean 'cpu'"),
        (lambda it: it.add_queue("x", jobs_max=-1), sl.InputError, "jobs_max must be"),
        (lambda it: it.update_queue("default", parent="arts"), sl.InputError, "has no parent"),
        (lambda it: it.update_queue("science", parent="biology"), sl.InputError, "beneath itself"),
        (lambda it: it.remove_queue("science"), sl.StateError, "children"),
        (lambda it: it.submit(sl.Job("j", cpu=1, queue="science")), sl.InputError, "not a leaf"),
        (lambda it: it.set_usage("science", 1), sl.InputError, "not a leaf"),
        (lambda it: it.set_usage("arts", inf), sl.InputError, "finite"),
        (lambda it: it.priority("p"), sl.StateError, "multifactor"),
        (lambda it: sl.Job("j", billing=-1), sl.InputError, "billing must be"),
    ],
)
def test_a_mistake_names_its_cause_and_changes_nothing(call, error, words):
    cluster = university()
    cluster.place(sl.Job("p", cpu=2, queue="physics"))
    before = dict(cluster.tree), cluster.jobs
    with pytest.raises(error, match=words):
        call(cluster)
    assert (dict(cluster.tree), cluster.jobs) == before


def test_a_tree_has_a_greatest_depth():
    cluster = sl.Cluster()
    with pytest.raises(sl.InputError, match="at most 16 deep"):
        for depth in range(20):
            cluster.add_queue(depth, parent=depth - 1 if depth else None)


def test_the_table_indents_and_escapes_names():
    cluster = university()
    cluster.add_queue("<b>\n", parent="arts")
    lines = str(cluster.tree).splitlines()
    assert lines[0].split() == ["queue", "weight", "guarantee", "cap", "jobs", "cost", "share"]
    assert (len(lines), lines[-1].split()[0]) == (7, r"'<b>\n'")
    assert lines[3].startswith("  physics")
    for html in [cluster.tree._repr_html_(), cluster._repr_html_()]:
        assert "&lt;b&gt;" in html and "guarantee" in html


def test_a_long_table_says_what_it_leaves_out():
    cluster = sl.Cluster()
    for name in range(300):
        cluster.add_queue(name)
    assert str(cluster.tree).endswith("\nand 101 more")


def test_a_priority_has_its_terms_and_usage_is_in_seconds():
    cluster = university(order="multifactor", period=60, age_max=600, age_weight=1000)
    cluster.set_usage("physics", 50)
    cluster.submit(sl.Job("running", cpu=8, queue="arts", billing=2), now=0)
    assert started(cluster, 0) == ["running"]
    cluster.submit(sl.Job("waiting", cpu=1, queue="physics", rank=-7), now=0)
    for now in [0, 130]:
        cluster.round(now)
    tree = cluster.tree
    assert (tree["arts"].usage, tree["science"].usage) == (240, 50)
    assert [tree[it].rank for it in ["default", "biology", "physics", "arts"]] == [4, 3, 2, 1]
    assert cluster.priority("waiting") == sl.Priority(total=5207, own=7, age=200, fair_share=5000)
    assert "fair share" in str(tree)


def test_the_smallest_goes_first_until_another_has_waited_for_two_days():
    def first_after(wait):
        cluster = university(order="smallest")
        cluster.place(sl.Job("full", cpu=8))
        cluster.submit(sl.Job("large", cpu=8, time_limit=9000), now=0)
        cluster.submit(sl.Job("small", cpu=8, time_limit=10), now=wait)
        cluster.release("full")
        return started(cluster, wait)

    assert (first_after(86400), first_after(2 * 86400 + 1)) == (["small"], ["large"])


def test_settings_come_back_as_they_were_given():
    cluster = sl.Cluster()
    assert cluster.round_settings == sl.RoundSettings()
    settings = sl.RoundSettings(order="smallest", overtake_limited=True, period=30, period_offset=7)
    cluster.round_settings = settings
    assert cluster.round_settings == settings
    for wrong in [{"period": 0}, {"age_weight": 2**32}, {"age_weight": 3 * 10**9}]:
        with pytest.raises(sl.InputError, match=r"period|weight"):
            cluster.round_settings = replace(settings, **wrong)
    assert cluster.round_settings == settings


def single_cores(count):
    cluster = sl.Cluster(
        score="first_fit", round_settings=sl.RoundSettings(order="multifactor", depth=None)
    )
    for node in range(count):
        cluster.add_node(node, cpu=1)
    return cluster


def test_under_multifactor_a_gang_books_nodes_in_turn():
    cluster = single_cores(4)
    cluster.place(sl.Job("running", cpu=1, members=2, time_limit=100))
    cluster.submit(sl.Job("wide", cpu=1, members=3, time_limit=50))
    cluster.round(0)
    assert cluster.booking("wide").nodes == (0, 1, 2)


def test_under_multifactor_a_job_moves_up_into_a_booking_that_was_taken_over():
    cluster = single_cores(3)
    cluster.place(sl.Job("running", cpu=1, time_limit=100))
    cluster.submit(sl.Job("wide", cpu=1, members=3, time_limit=50, rank=-2))
    cluster.submit(sl.Job("small", cpu=1, time_limit=200, rank=-1))
    assert (started(cluster, 0), cluster.booking("small").start) == ([], 150)
    cluster.submit(sl.Job("urgent", cpu=1, time_limit=500, rank=-9))
    assert started(cluster, 1) == ["urgent", "small"]
