"""How close replayed waits are to logged ones. For each measure, 1 is perfect."""

from math import isnan, log
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# Waits that differ by less than about this count as alike.
_MINUTE = 60


class Closeness(NamedTuple):
    ratio: float
    """The mean replayed wait over the mean logged one; NaN if nothing waited in the log."""
    distance: float
    """The typical factor between matching quantiles."""
    rank: float
    """Spearman's correlation, job by job; NaN if either side's waits are all the same."""

    @classmethod
    def of(cls, replayed: NDArray[Any], logged: NDArray[Any]) -> Self:
        ours, theirs = (np.log(_MINUTE + np.sort(it).clip(0)) for it in (replayed, logged))
        ranks = [pd.Series(it).rank().to_numpy() for it in (replayed, logged)]
        return cls(
            float(replayed.mean() / logged.mean()) if logged.any() else np.nan,
            float(np.exp(np.abs(ours - theirs).mean())),
            float(np.corrcoef(np.array(ranks))[0, 1]) if all(map(np.ptp, ranks)) else np.nan,
        )

    @property
    def misfit(self) -> float:
        """All three in one figure. Lower is better."""
        rank = 0 if isnan(self.rank) else self.rank
        return abs(log(max(self.ratio, 1e-9))) / 2 + log(self.distance) - rank


def factor_off(mean_wait: float, mean_logged_wait: float) -> float:
    """The factor between two mean waits, in either direction. Within a minute, it is 1."""
    low, high = sorted([mean_wait, mean_logged_wait])
    return 1.0 if high - low <= _MINUTE else high / low if low > 0 else np.inf
