"""Starts the embedded stack's servers, restarts any that dies, and leaves none behind."""

import contextlib
import errno
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import requests

from deployment_strategies.errors import ShipyardError
from shipyard_backends.simulator.home import open_clock
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import Settings
from shipyard_runtime.stack.home import ADMIN, LOOPBACK, Home, State, airflow_url
from shipyard_runtime.stack.sessions import kill_sessions

READY_TIMEOUT_S = 300
SERVERS = {
    "airflow-api": ("shipyard_runtime.stack.launcher", "airflow-api"),
    "scheduler": ("shipyard_runtime.stack.launcher", "scheduler"),
    "api": ("shipyard_api",),
}


@dataclass(frozen=True)
class Stack:
    url: str
    token: str
    airflow_url: str
    settings: Settings


class Servers:
    def __init__(self, home: Home, environment: dict[str, str]) -> None:
        self._home, self._environment = home, environment
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._log_starts: dict[str, int] = {}
        self._stopping, self._turn = threading.Event(), threading.Lock()
        # It outlives a supervisor that is killed, and then ends the servers.
        self._janitor = subprocess.Popen(
            [sys.executable, "-P", "-m", "shipyard_runtime.stack.sessions", home.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def start(self, name: str) -> None:
        with (self._home.logs / f"{name}.log").open("ab") as log:
            self._log_starts[name] = log.tell()
            process = self._processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", *SERVERS[name]],
                cwd=self._home.folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                umask=0o077,
            )
        draft = self._home.run / "servers.new"
        draft.write_text(json.dumps({name: each.pid for name, each in self._processes.items()}))
        draft.replace(self._home.run / "servers.json")
        with contextlib.suppress(BrokenPipeError):
            assert self._janitor.stdin is not None
            self._janitor.stdin.write(b"%d\n" % process.pid)
            self._janitor.stdin.flush()

    def output(self, name: str) -> str:
        """Since its latest start."""
        return (self._home.logs / f"{name}.log").read_bytes()[self._log_starts[name] :].decode(errors="replace")

    def dead(self) -> list[str]:
        return [name for name, process in self._processes.items() if process.poll() is not None]

    def keep_alive(self) -> None:
        while not self._stopping.wait(1):
            with self._turn:
                for name in () if self._stopping.is_set() else self.dead():
                    print(f"{name} stopped, and is being restarted; see {self._home.logs / name}.log", file=sys.stderr)
                    kill_sessions([self._processes[name].pid], self._home.folder)
                    self.start(name)

    def stop(self) -> None:
        self._stopping.set()
        with self._turn:
            kill_sessions([process.pid for process in self._processes.values()], self._home.folder)
            for process in *self._processes.values(), self._janitor:
                process.kill()
                process.communicate()


@contextlib.contextmanager
def running(
    folder: Path, port: int, simulate: bool, scenario: Path | None, speed: float | None, airflow_port: int | None = None
) -> Iterator[Stack]:
    """A scenario or speed that is not given stays as it was in this folder. Port 0 is any free one."""
    home = Home(folder)
    with _interruptible(), _exclusive(home), contextlib.ExitStack() as cleanup:
        if (left := home.run / "servers.json").exists():
            kill_sessions(list(json.loads(left.read_bytes()).values()), home.folder)
        home.env_file.unlink(missing_ok=True)
        state = home.state_for(simulate)
        state.speed = speed or state.speed
        _choose_ports(state, port, airflow_port)
        settings = home.settings(state)
        home.save(state, scenario)
        if simulate:
            open_clock(home.scenario.parent, state.speed)
        servers = Servers(home, home.environment(state))
        cleanup.callback(servers.stop)
        servers.start("airflow-api")
        servers.start("scheduler")
        token = _prepare_store(Runtime(settings), state)
        servers.start("api")
        url = f"http://{LOOPBACK}:{state.port}/api/v1.0"
        _wait_until_ready(home, servers, url)
        threading.Thread(target=servers.keep_alive, daemon=True).start()
        home.write_env_file(state, token)
        yield Stack(url, token, airflow_url(state), settings)


@contextlib.contextmanager
def temporary(scenario: Path | None, speed: float) -> Iterator[Stack]:
    """A simulated stack that leaves nothing behind."""
    with (
        tempfile.TemporaryDirectory(prefix="shipyard-") as folder,
        running(Path(folder), 0, True, scenario, speed) as stack,
    ):
        yield stack


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """These signals all unwind as Ctrl-C does. A shell starts background jobs with SIGINT ignored."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    kept = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if number != signal.SIGHUP or kept[number] != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in kept.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _exclusive(home: Home) -> Iterator[None]:
    try:
        home.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.run.mkdir(mode=0o700, exist_ok=True)
        lock = (home.run / "lock").open("w")
    except OSError as error:
        raise ShipyardError(f"cannot use {home.folder}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ShipyardError(f"another stack is running from {home.folder}") from None
        yield


def _choose_ports(state: State, port: int, airflow_port: int | None) -> None:
    with _listen(port, "--port") as first:
        state.port = first.getsockname()[1]
        try:
            second = _listen(airflow_port or state.airflow_port, "--airflow-port")
        except ShipyardError:
            if airflow_port:
                raise
            second = _listen(0, "--airflow-port")
        with second:
            state.airflow_port = second.getsockname()[1]


def _listen(port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = (
            "is already in use"
            if error.errno == errno.EADDRINUSE
            else f"cannot be used ({os.strerror(error.errno or 0)})"
        )
        raise ShipyardError(f"port {port} {cause}; choose another with {option}") from None


def _prepare_store(runtime: Runtime, state: State) -> str:
    """Returns a token for the administrator."""
    from shipyard_store.accounts import Accounts
    from shipyard_store.schema import migrate

    migrate(runtime.database)
    accounts = Accounts(runtime.database)
    if not accounts.exists(ADMIN):
        accounts.create(ADMIN, state.admin_password, ["admin"])
    token = accounts.issue_token(ADMIN, runtime.settings.auth.token_lifetime_s)
    runtime.database.engine.dispose()
    return token


def _wait_until_ready(home: Home, servers: Servers, url: str) -> None:
    deadline = time.monotonic() + READY_TIMEOUT_S
    session = requests.Session()
    session.trust_env = False  # No proxy stands between loopback and itself.
    while not (dead := servers.dead()) and time.monotonic() < deadline:
        with contextlib.suppress(requests.RequestException):
            if session.get(f"{url}/readiness", timeout=30).ok:
                return
        time.sleep(0.2)
    name = dead[0] if dead else "scheduler"
    last_words = servers.output(name).splitlines()[-15:]
    what = f"{name} stopped while starting" if dead else f"the stack was not ready after {READY_TIMEOUT_S} s"
    raise ShipyardError("\n".join([f"{what}. The end of {home.logs / name}.log:", *last_words]))
