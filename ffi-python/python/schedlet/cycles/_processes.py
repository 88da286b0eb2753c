"""Workers that are processes on this machine.

Each is a fresh interpreter. Unlike a fork it inherits no threads or locks, and unlike
multiprocessing's spawn it does not run the main script again.
"""

import itertools
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Hashable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple

from schedlet.cycles._pool import Died, Reply
from schedlet.cycles._worker import Order, Worker

# Ctrl-C reaches the whole process group, and it is for the master to act on.
_BOOTSTRAP = """
import signal, sys
signal.signal(signal.SIGINT, lambda *_: None)
name, descriptor, *sys.path[:] = sys.argv[1:]
del sys.argv[1:]
from schedlet.cycles._processes import serve
serve(int(name), int(descriptor))
"""
# How long a process that has been told to exit may take before it is killed.
_GRACE_SECONDS = 5.0


def serve(name: int, descriptor: int) -> None:
    """A worker's main loop. It ends when the master hangs up or dies."""
    connection = Connection(descriptor)
    # A step's own child that held the socket open would hide this process's death.
    os.set_inheritable(descriptor, False)
    os.register_at_fork(after_in_child=connection.close)
    worker = Worker(name)
    with suppress(EOFError, OSError):
        while True:
            connection.send(worker.serve(connection.recv()))


class _Child(NamedTuple):
    process: subprocess.Popen[bytes]
    connection: Connection


class ProcessPool:
    def __init__(self) -> None:
        self._children: dict[int, _Child] = {}
        self._busy: set[int] = set()
        self._exiting: list[subprocess.Popen[bytes]] = []
        self._selector = selectors.PollSelector()

    def start(self) -> int:
        name = next(name for name in itertools.count() if name not in self._children)
        ours, theirs = Pipe()
        with theirs:
            arguments = map(str, [name, theirs.fileno(), *sys.path])
            command = [sys.executable, "-c", _BOOTSTRAP, *arguments]
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
            )
        self._selector.register(ours, selectors.EVENT_READ, name)
        self._children[name] = _Child(process, ours)
        return name

    def send(self, worker: int, batch: list[Order]) -> None:
        self._busy.add(worker)
        # If the worker is dead, `receive` will say so.
        with suppress(ConnectionError):
            self._children[worker].connection.send(batch)

    def receive(self, timeout: float | None) -> list[tuple[Hashable, Reply]]:
        return [(key.data, self._read(key.data)) for key, _ in self._selector.select(timeout)]

    def stop(self, worker: int) -> None:
        process, connection = self._children.pop(worker)
        self._selector.unregister(connection)
        # A copy of the socket in a fork of the master would keep a mere close from being noticed.
        with suppress(OSError), socket.socket(fileno=os.dup(connection.fileno())) as channel:
            channel.shutdown(socket.SHUT_RDWR)
        connection.close()
        self._busy.discard(worker)
        self._exiting = [other for other in (*self._exiting, process) if other.poll() is None]

    def stop_all(self) -> None:
        for worker, child in list(self._children.items()):
            if worker in self._busy:
                child.process.terminate()
            self.stop(worker)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._exiting:
            _reap(self._exiting.pop(), deadline - time.monotonic())

    def _read(self, worker: int) -> Reply:
        process, connection = self._children[worker]
        try:
            reply: Reply = connection.recv()
        except (EOFError, OSError):
            self.stop(worker)
            status = _reap(process, _GRACE_SECONDS)
            if status < 0:
                return Died(f"was ended by signal {-status} ({signal.strsignal(-status)})")
            return Died(f"exited with status {status}")
        self._busy.discard(worker)
        return reply


def _reap(process: subprocess.Popen[bytes], patience: float) -> int:
    try:
        return process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
