"""Pictures of replays. Their cost follows their size in pixels, not the number of jobs."""

from importlib.util import find_spec

from schedlet.errors import SchedletError

if find_spec("matplotlib") is None:
    raise SchedletError("plots need matplotlib: pip install 'schedlet[plot]'")
