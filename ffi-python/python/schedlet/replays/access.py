"""Which jobs of a replay may use which advance reservation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.arguments import Name
from schedlet.cluster.windows import WindowSpec
from schedlet.errors import InputError, did_you_mean


def access_codes(
    given: Any, jobs: pd.DataFrame, windows: Iterable[WindowSpec]
) -> tuple[NDArray[np.int64], list[Name]]:
    """Each job's index among the accesses that are given, or -1, and the names of those."""
    if given is None:
        return np.array(-1), []
    values = np.asarray(given, dtype=object)
    if values.shape not in [(), (len(jobs),)]:
        raise InputError(f"access must give a name or None for each of the {len(jobs):,} jobs")
    codes, names = pd.factorize(np.broadcast_to(values, len(jobs)))
    known: dict[object, Name] = {it.access: it.access for it in windows if it.access is not None}
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), map(str, known))
            raise InputError(f"no window has the access {name!r}.{hint}")
    return codes.astype(np.int64), [known[name] for name in names]
