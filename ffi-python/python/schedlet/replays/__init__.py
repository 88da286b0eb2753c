"""What would have happened? Replays of a log under other policies, weights or hardware."""

from schedlet.replays.comparison import Comparison
from schedlet.replays.generated import generate_log
from schedlet.replays.grids import grid
from schedlet.replays.present import ClusterState, Jobs
from schedlet.replays.result import Replay
from schedlet.replays.running import compare, replay
from schedlet.replays.scenario import Failure, Scenario
from schedlet.replays.stepped import SteppedReplay
from schedlet.replays.windows import Window

__all__ = [
    "ClusterState",
    "Comparison",
    "Failure",
    "Jobs",
    "Replay",
    "Scenario",
    "SteppedReplay",
    "Window",
    "compare",
    "generate_log",
    "grid",
    "replay",
]
