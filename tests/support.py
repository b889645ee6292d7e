"""Starting servers on loopback and waiting for them."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from tests.conftest import absent

PEERS = Path(os.environ.get("SHIPYARD_PEERS", Path.home() / ".cache/shipyard-peers"))


def peer_program(peer, name):
    program = PEERS / peer / "bin" / name
    if not program.exists():
        absent(f"{name} is not installed; run make test-peers")
    return program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(probe, what, timeout=60, interval=0.1):
    """Return the probe's first true value. A connection error counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        with contextlib.suppress(OSError):
            if value := probe():
                return value
        assert time.monotonic() < deadline, f"gave up after {timeout} s waiting for {what}"
        time.sleep(interval)


@contextlib.contextmanager
def running(command, log, **options):
    """Run a server in a process group of its own, and kill that group afterwards."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command], stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
