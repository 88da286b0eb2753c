"""The stretch of time of which a log gives a whole account."""

import numpy as np

from schedlet.readers.rows import Integers

_JOBS_MIN = 10


def own_span(submit: Integers, end: Integers) -> tuple[int, int]:
    """From the first arrival to the last end, without the thin edges of a log cut from a longer.

    An export of one month also lists the few long jobs that reach into it. Before its first end,
    it then has far fewer arrivals than its usual rate, and after its last arrival far fewer ends.
    """
    first, opens, closes, last = (
        int(it) for it in (submit.min(), end.min(), submit.max(), end.max())
    )
    inside = np.count_nonzero((submit >= opens) & (end <= closes))
    if closes <= opens or inside < max(_JOBS_MIN, len(submit) / 2):
        return first, last

    def is_thin(seen: int, seconds: int) -> bool:
        return bool(inside * seconds / (closes - opens) > 4 * seen + _JOBS_MIN)

    return (
        opens if is_thin(int(np.count_nonzero(submit < opens)), opens - first) else first,
        closes if is_thin(int(np.count_nonzero(end > closes)), last - closes) else last,
    )
