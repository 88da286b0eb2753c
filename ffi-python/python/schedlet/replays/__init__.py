"""What would have happened? Replays of a log under other policies, weights or hardware."""

from schedlet.replays.comparison import Comparison
from schedlet.replays.generated import generate_log
from schedlet.replays.result import Replay
from schedlet.replays.running import compare, replay
from schedlet.replays.scenario import Failure, Scenario
from schedlet.replays.windows import Window

__all__ = [
    "Comparison",
    "Failure",
    "Replay",
    "Scenario",
    "Window",
    "compare",
    "generate_log",
    "replay",
]
