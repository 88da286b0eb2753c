"""A private Slurm in a folder: munged, slurmctld, a slurmd for each node, and accounting."""

import os
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

PLUGIN = Path(os.environ["SCHEDLET_SLURM_PLUGIN"])
# Long, because it only matters when a test fails.
PATIENCE_SECONDS = 180
# Slurm wants a device file for each GPU. Nothing opens these.
DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"]


@dataclass
class Site:
    nodes: list[str]
    """The options of n1, n2 and so on. Each has 4 CPUs and 4000 MB unless these say otherwise."""
    partitions: dict[str, str] = field(default_factory=dict)
    """Besides the default one, `all`."""
    settings: dict[str, str] = field(default_factory=dict)
    accounting: list[str] | None = None
    """Commands for sacctmgr. With None there is no slurmdbd."""
    switches: str = ""
    """The text of topology.conf."""


def until(condition, describe=lambda: ""):
    """Waits for a condition, and returns its value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{describe()}"
        time.sleep(0.25)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Daemons:
    def __init__(self, folder, site):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "use `make test-slurm`"
        self.folder, self.site = folder, site
        self.nodes = [f"n{number}" for number in range(1, len(site.nodes) + 1)]
        self.environment = {**os.environ, "SLURM_CONF": str(folder / "slurm.conf")}
        self.environment["SLURM_TIME_FORMAT"] = "%s"
        self.running = {}
        self.configure()

    def configure(self, **changes):
        """Writes the site's configuration, with some settings changed."""
        (stock,) = Path("/usr/lib").glob("*/slurm-wlm")
        lines = self._template("slurm.conf", plugins=f"{stock}:{PLUGIN.parent}").splitlines()
        settings = dict(line.split("=", 1) for line in lines if line and line[0] != "#")
        if self.site.accounting is not None:
            settings |= {
                "AccountingStorageType": "accounting_storage/slurmdbd",
                "AccountingStorageHost": "127.0.0.1",
                "AccountingStoragePass": f"{self.folder}/munge.socket",
                "AccountingStorageEnforce": "associations,limits,qos",
                "AccountingStorageTRES": "gres/gpu",
            }
        lines = [f"{name}={it}" for name, it in (settings | self.site.settings | changes).items()]
        lines += ["NodeName=DEFAULT CPUs=4 RealMemory=4000"]
        devices = []
        for port, (node, options) in enumerate(
            zip(self.nodes, self.site.nodes, strict=True), 17001
        ):
            address = f"NodeHostname=localhost NodeAddr=127.0.0.1 Port={port}"
            lines += [f"NodeName={node} {address} {options}"]
            if "Gres=gpu:" in options:
                model, count = options.split("Gres=gpu:")[1].split()[0].split(":")
                files = DEVICES[: int(count)]
                devices += [f"NodeName={node} Name=gpu Type={model} File={it}" for it in files]
        partitions = {"all": "Nodes=ALL Default=YES"} | self.site.partitions
        lines += [f"PartitionName={name} {options}" for name, options in partitions.items()]

        (self.folder / "slurm.conf").write_text("\n".join([*lines, ""]))
        (self.folder / "gres.conf").write_text("\n".join([*devices, ""]))
        (self.folder / "topology.conf").write_text(self.site.switches)
        # Later releases would ask systemd for a scope.
        if self.release() != "22.05":
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")

    def _template(self, name, **words):
        return Path(__file__).with_name(name).read_text().format(folder=self.folder, **words)

    def release(self):
        return self.run("slurmd", "-V").split()[1][:5]

    def start(self):
        self.run("mungekey", "--create", "--keyfile=munge.key")
        files = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        address = [f"--socket={self.folder}/munge.socket", "--origin=127.0.0.1"]
        self.spawn("munged", "munged", "--foreground", *address, *files)
        until((self.folder / "munge.socket").exists)
        if self.site.accounting is not None:
            self._start_accounting()
        self.start_controller()
        for node in self.nodes:
            self.start_node(node)

    def _start_accounting(self):
        data = self.folder / "database"
        (data / "tmp").mkdir(parents=True)
        options = ["--no-defaults", f"--datadir={data}/tables", f"--tmpdir={data}/tmp"]
        options += ["--user=root", "--innodb-log-file-size=8M", "--debug-no-sync"]
        # Making a key for TLS can take a minute on a busy machine.
        options += ["--innodb-flush-log-at-trx-commit=0", "--skip-ssl"]
        self.run("mariadb-install-db", *options, "--skip-test-db")
        address = [f"--socket={data}/socket", "--bind-address=127.0.0.1"]
        self.spawn("mariadbd", "mariadbd", *options, *address)
        grant = "create user slurm@localhost; grant all on slurm_acct_db.* to slurm@localhost"
        # With Debian 13's MariaDB, slurmdbd fails if it has to make the database itself.
        grant += "; create database slurm_acct_db"
        client = ["mariadb", "--no-defaults", "--skip-ssl", address[0], "--execute", grant]
        until(lambda: self.attempt(*client).returncode == 0, lambda: self.log("mariadbd"))

        (self.folder / "slurmdbd.conf").write_text(self._template("slurmdbd.conf"))
        (self.folder / "slurmdbd.conf").chmod(0o600)
        self.spawn("slurmdbd", "slurmdbd", "-D")
        until(lambda: is_listening(6819), lambda: self.log("slurmdbd"))
        self.manage("add cluster test")

    def manage(self, *commands):
        for command in commands:
            self.run("sacctmgr", "--immediate", *command.split())

    def start_controller(self, timed_thread=None):
        """With `timed_thread`, `lock_holds` says how that thread uses the controller's locks."""
        variables = {}
        if timed_thread:
            (self.folder / "holds").write_text("")
            variables = {"TIMED_THREAD": timed_thread, "HOLDS_FILE": f"{self.folder}/holds"}
            variables["LD_PRELOAD"] = str(PLUGIN.with_name("lock_timer.so"))
        self.spawn("slurmctld", "slurmctld", "-D", **variables)
        until(lambda: is_listening(6817) and self.attempt("sinfo").returncode == 0, self.log)

    def start_node(self, node):
        self.spawn(node, "slurmd", "-D", "-N", node)

    def spawn(self, name, *command, **variables):
        with (self.folder / f"{name}.out").open("a") as log:
            self.running[name] = subprocess.Popen(
                command, cwd=self.folder, env=self.environment | variables, stdout=log, stderr=log
            )

    def stop(self, *names):
        for name in names:
            self.running[name].terminate()
        for name in names:
            self.running.pop(name).wait(PATIENCE_SECONDS)

    def kill(self, *names):
        for name in names:
            self.running[name].kill()
            self.running.pop(name).wait()

    def attempt(self, *command, user=None):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            user=user,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def run(self, *command, user=None):
        done = self.attempt(*command, user=user)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def log(self, name="slurmctld"):
        return (self.folder / f"{name}.out").read_text()

    def lock_holds(self):
        """The seconds of each hold, and whether it was for writing."""
        rows = map(str.split, (self.folder / "holds").read_text().splitlines())
        return [(int(microseconds) / 1e6, writes == "1") for microseconds, writes in rows]

    def thread_seconds(self, name):
        """The processor time of the controller's thread with this name."""
        for task in Path(f"/proc/{self.running['slurmctld'].pid}/task").iterdir():
            try:
                if (task / "comm").read_text().strip() == name:
                    return int((task / "schedstat").read_text().split()[0]) / 1e9
            except (FileNotFoundError, ProcessLookupError):
                continue
        raise LookupError(f"the controller has no thread {name}")
