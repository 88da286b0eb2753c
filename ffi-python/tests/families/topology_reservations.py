"""The start that a round gives or promises a gang."""

from families._topology import cluster_of, job_of


def answer(case, folder):
    cluster = cluster_of(case)
    cluster.submit(job_of(case), now=0)
    if cluster.round(0).starts:
        return {"feasible": True, "start": 0}
    booking = cluster.booking("gang")
    if booking is None or booking.start is None:
        return {"feasible": False}
    return {"feasible": True, "start": round(booking.start)}
