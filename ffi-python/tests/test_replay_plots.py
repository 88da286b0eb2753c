"""The plots show the right numbers, and take any names."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import schedlet as sl

PLOTS = ["schedule", "utilisation", "shares", "fragmentation", "waits"]


@pytest.fixture(scope="module")
def comparison():
    """Two nodes of two GPUs. One job holds 1 GPU for an hour, and another 0.25 for two."""
    queues = [r"$\bad{$", "_hidden"]
    jobs = pd.DataFrame({"submit": 0, "run_time": [3600, 7200], "gpu": [1, 0.25], "queue": queues})
    nodes = pd.DataFrame({"node": ["$a^$", "b"], "gpu": 2})
    return sl.compare(sl.read_log(jobs, nodes=nodes), {"$x_$": "fair"}, score="first_fit")


@pytest.fixture(scope="module")
def result(comparison):
    return comparison["$x_$"]


def ends_of_steps(axes):
    return np.array([patch.get_data().values[[0, -1]] for patch in axes.patches])


def test_every_plot_is_drawn_whatever_the_names(comparison, result):
    for figure in [comparison.plot(), *(getattr(result, f"plot_{it}")() for it in PLOTS)]:
        assert figure._repr_png_().startswith(b"\x89PNG")
    texts = result.plot_schedule().axes[0].get_legend().get_texts()
    assert "_hidden" in [text.get_text() for text in texts]


def test_the_schedule_fills_what_is_held(result):
    image = result.plot_schedule().axes[0].images[0].get_array()
    filled = (image < 1).any(axis=2).mean(axis=0)
    assert filled[[0, -1]].tolist() == [1.25 / 4, 0.25 / 4]


def test_timelines(result):
    used = ends_of_steps(result.plot_utilisation().axes[0])
    assert used == pytest.approx(np.array([[1.25, 0.25]]) / 4)
    idle = ends_of_steps(result.plot_fragmentation().axes[0])
    assert idle == pytest.approx(np.array([[2.75, 3.75], [0.75, 1.75], [0.75, 0.75]]) / 4)
    use_and_share = ends_of_steps(result.plot_shares(days=(0, 0.05)).axes[0])
    assert use_and_share == pytest.approx(np.array([[0.25, 0], [0.25, 0]]))


def test_many_jobs_on_one_node_are_drawn_by_queue():
    jobs = pd.DataFrame({"submit": range(30_000), "run_time": 1, "cpu": 3})
    result = sl.replay(jobs, nodes=pd.DataFrame({"node": ["all"], "cpu": 4}))
    figure = result.plot_schedule()
    assert ends_of_steps(figure.axes[0])[-1] == pytest.approx([3, 3])
    figure.savefig(BytesIO(), format="svg")


@pytest.mark.parametrize(
    ("plot", "keywords", "message"),
    [
        ("schedule", {"resource": "gpus"}, "Did you mean 'gpu'"),
        ("shares", {"queues": ["hidden"]}, "Did you mean '_hidden'"),
        ("fragmentation", {"device_type": "fpga"}, "no node has a fpga"),
        ("utilisation", {"days": (3, 4)}, "within 0 to 0.08333"),
    ],
)
def test_a_bad_argument_is_named(result, plot, keywords, message):
    with pytest.raises(sl.InputError, match=message):
        getattr(result, f"plot_{plot}")(**keywords)


def test_jobs_that_never_ran_are_in_the_picture():
    jobs = pd.DataFrame({"submit": 0, "run_time": 60, "cpu": [1, 8]})
    comparison = sl.compare(sl.read_log(jobs, nodes=pd.DataFrame({"cpu": [4]})), ["easy"])
    bars, *_, curves = comparison.plot().axes
    assert bars.get_yticklabels()[0].get_text() == "easy\n1 unfinished"
    assert curves.lines[0].get_ydata().max() == 0.5
    assert comparison["easy"].plot_waits().axes[0].lines[0].get_ydata().max() == 0.5
