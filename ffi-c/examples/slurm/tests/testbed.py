"""Jobs on a private cluster, and ways to wait for what becomes of them."""

import re
import tempfile
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from daemons import Daemons, until

Job = namedtuple("Job", "state nodes account reason")

# Notes each start, then runs until its stop file exists. A `linger` file delays its exit.
SCRIPT = """#!/bin/bash
id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
trap 'while [ -e linger ]; do sleep 0.2; done; exit 1' TERM
echo "$id" >> starts
until [ -e "stop-$id" ] || [ -e "stop-$SLURM_JOB_NAME" ]; do sleep 0.5; done
"""


@contextmanager
def cluster(site):
    # munged wants a socket that anyone can reach, and the jobs of several users write here.
    with tempfile.TemporaryDirectory(prefix="slurm-", ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o1777)
        testbed = Testbed(Path(folder), site)
        try:
            testbed.start()
            yield testbed
        finally:
            testbed.kill(*testbed.running)


class Testbed(Daemons):
    __test__ = False
    log_start = 0

    def start(self):
        (self.folder / "job.sh").write_text(SCRIPT)
        (self.folder / "starts").touch()
        (self.folder / "starts").chmod(0o666)
        super().start()
        self.until(lambda: self.idle_nodes() == self.nodes)
        # The database knows of GPUs only once the controller has told it.
        self.manage(*self.site.accounting or [])

    def until(self, condition):
        return until(condition, lambda: f"{self.log()[-3000:]}\n{self.describe_queue()}")

    def describe_queue(self):
        return self.attempt("squeue", "--format=%i %T %N %r").stdout

    def control(self, command):
        return self.run("scontrol", *command.split())

    def reconfigure(self, **changes):
        """Restarts the controller with some settings changed, or else as the site has them."""
        self.stop("slurmctld")
        self.configure(**changes)
        self.start_controller()
        self.until(lambda: not re.search(r"unk|\*", self.run("sinfo", "-h", "--format=%t")))

    def submit(self, options="", user=None):
        return self.run("sbatch", "--parsable", *options.split(), "job.sh", user=user).strip()

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S*)", self.control(f"show job {job}"))[1]

    def evicted(self):
        """The jobs that the plugin has evicted since the test began."""
        return re.findall(r"schedlet: evicted JobId=(\w+)", self.news())

    def news(self):
        return self.log()[self.log_start :]

    def finish(self, *jobs):
        for job in jobs:
            (self.folder / f"stop-{job}").touch()
        self.reach("COMPLETED", *jobs)

    def jobs(self):
        """Every job by its id, finished ones too."""
        lines = self.run("squeue", "-h", "--array", "--states=all", "--format=%i|%T|%N|%a|%r")
        rows = (line.split("|", 4) for line in lines.splitlines())
        return {job: Job(*fields) for job, *fields in rows}

    def having(self, state, jobs):
        known = self.jobs()
        return [job for job in jobs if known[job].state == state]

    def reach(self, state, *jobs):
        self.until(lambda: len(self.having(state, jobs)) == len(jobs))

    def runs(self, *jobs):
        """Waits until the scripts have begun, and returns the first job's nodes."""
        self.until(lambda: set(jobs) <= set(self.starts()))
        self.reach("RUNNING", *jobs)
        return self.jobs()[jobs[0]].nodes

    def waits(self, job, reason):
        self.until(lambda: (now := self.jobs()[job]).state == "PENDING" and reason in now.reason)

    def starts(self):
        return (self.folder / "starts").read_text().split()

    def idle_nodes(self):
        lines = self.run("sinfo", "-h", "--Node", "--partition=all", "--format=%N %T").splitlines()
        return [node for node, state in map(str.split, lines) if state == "idle"]

    def clear(self):
        (self.folder / "linger").unlink(missing_ok=True)
        for state in ["PENDING", "SUSPENDED", "CONFIGURING", "RUNNING"]:
            if jobs := self.run("squeue", "-h", f"--states={state}", "--format=%F").split():
                self.attempt("scancel", *set(jobs))
        self.until(lambda: not self.run("squeue", "-h"))
        # A reserved node does not count as idle.
        for name in re.findall(r"ReservationName=\S+", self.run("scontrol", "show", "reservation")):
            self.run("scontrol", "delete", name)
        self.until(lambda: self.idle_nodes() == self.nodes)
