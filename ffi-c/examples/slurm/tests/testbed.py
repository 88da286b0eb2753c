"""A private Slurm cluster in a folder: munged, slurmctld with the plugin, and 8 slurmd."""

import os
import re
import socket
import subprocess
import time
from collections import namedtuple
from pathlib import Path

NODES = [f"n{number}" for number in range(1, 9)]
PLUGIN = Path(os.environ["SCHEDLET_SLURM_PLUGIN"])
# Long, because it only matters when a test fails.
PATIENCE_SECONDS = 90

Job = namedtuple("Job", "state nodes account reason")

# Notes each start, then runs until its stop file exists. A `linger` file delays its exit.
SCRIPT = """#!/bin/bash
id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
trap 'while [ -e linger ]; do sleep 0.2; done; exit 1' TERM
echo "$id" >> starts
until [ -e "stop-$id" ] || [ -e "stop-$SLURM_JOB_NAME" ]; do sleep 0.5; done
"""


def until(condition, describe=lambda: ""):
    """Waits for a condition, and returns its value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{describe()}"
        time.sleep(0.2)
    return value


class Testbed:
    def __init__(self, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "use `make test-slurm`"
        self.folder = folder
        self.environment = {**os.environ, "SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {}
        (folder / "job.sh").write_text(SCRIPT)
        (folder / "starts").touch()
        self.configure()

    def configure(self, old="", new=""):
        """Writes the configuration, with one piece of text replaced."""
        (stock_plugins,) = Path("/usr/lib").glob("*/slurm-wlm")
        for name in ("slurm.conf", "gres.conf"):
            template = Path(__file__).with_name(name).read_text().replace(old, new)
            text = template.format(folder=self.folder, plugins=f"{stock_plugins}:{PLUGIN.parent}")
            (self.folder / name).write_text(text)

    def start(self):
        self.run("mungekey", "--create", "--keyfile=munge.key")
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        address = [f"--socket={self.folder}/munge.socket", "--origin=127.0.0.1"]
        self.spawn("munged", "munged", "--foreground", *address, *files)
        until((self.folder / "munge.socket").exists)
        self.start_controller()
        for node in NODES:
            self.start_node(node)
        self.until(lambda: self.idle_nodes() == NODES)

    def start_controller(self):
        self.spawn("slurmctld", "slurmctld", "-D")
        self.until(lambda: "is UP" in self.attempt("scontrol", "ping").stdout)

    def start_node(self, node):
        self.spawn(node, "slurmd", "-D", "-N", node)

    def spawn(self, name, *command):
        with (self.folder / f"{name}.out").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )

    def stop(self, *names):
        for name in names:
            self.daemons[name].terminate()
        for name in names:
            self.daemons.pop(name).wait(PATIENCE_SECONDS)

    def attempt(self, *command):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def run(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def log(self):
        return (self.folder / "slurmctld.out").read_text()

    def until(self, condition):
        return until(condition, lambda: f"{self.log()[-3000:]}\n{self.describe_queue()}")

    def describe_queue(self):
        return self.attempt("squeue", "--format=%i %T %N %r").stdout

    def submit(self, options=""):
        return self.run("sbatch", "--parsable", *options.split(), "job.sh").strip()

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
        self.run("scancel", "--me", "--state=PENDING")
        self.run("scancel", "--me")
        self.until(lambda: not self.run("squeue", "-h"))
        # A reserved node does not count as idle.
        for name in re.findall(r"ReservationName=\S+", self.run("scontrol", "show", "reservation")):
            self.run("scontrol", "delete", name)
        self.until(lambda: self.idle_nodes() == NODES)
