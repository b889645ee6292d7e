"""What the threads of one call share: the right to go on, the log, and a way to run programs."""

import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from deployment_strategies.errors import BackendError, Refused, Superseded, Unavailable
from shipyard_backends.replies import shorten

T = TypeVar("T")
R = TypeVar("R")

POLL_S = 2.0
STOP_GRACE_S = 10
END_LENGTH = 400
# Helm and git exit alike whatever went wrong, so only their words tell an outage from a refusal.
_OUTAGE = re.compile(
    "cluster unreachable|connection (refused|reset|timed out|lost)|no route to host|network is unreachable"
    "|i/o timeout|handshake timeout|unexpected EOF|early EOF|could not resolve host|failed to connect"
    "|etcdserver: (request timed out|leader changed|no leader)|currently unable to handle|too many requests"
    r"|Unauthorized|provide credentials|returned error: (5\d\d|429)|another operation .* is in progress",
    re.IGNORECASE,
)


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def left_s(self) -> float:
        return max(0, self._end - time.monotonic())

    def at_most(self, seconds: float) -> "Deadline":
        return Deadline(min(seconds, self.left_s))


class Control:
    def __init__(
        self, before_change: Callable[[], None], log: Callable[[str], None], scrub: Callable[[str], str]
    ) -> None:
        self._before_change, self._log, self._scrub = before_change, log, scrub
        self._lock = threading.Lock()  # the callbacks need not be safe for threads
        self._stopping = threading.Event()

    def log(self, line: str) -> None:
        with self._lock:
            self._log(line)

    def confirm(self) -> None:
        """Raises Superseded if this copy must stop."""
        if self._stopping.is_set():
            raise Superseded("stopped together with the rest of its group")
        with self._lock:
            self._before_change()

    def pause(self, deadline: Deadline) -> None:
        self._stopping.wait(min(POLL_S, deadline.left_s))
        self.confirm()

    def in_parallel(self, work: Callable[[T], R], items: Sequence[T], width: int) -> list[R]:
        """Backend errors let the others finish, and are raised together. Anything else stops them all."""
        with ThreadPoolExecutor(max(width, 1)) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                for future in as_completed(futures):
                    if not isinstance(future.exception(), BackendError):
                        future.result()
            except BaseException:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
        if errors := [error for future in futures if (error := future.exception())]:
            kind = Refused if any(isinstance(error, Refused) for error in errors) else Unavailable
            raise kind("\n".join(map(str, errors)))
        return [future.result() for future in futures]

    def run(
        self, what: str, command: Sequence[str], environment: Mapping[str, str], deadline: Deadline, stdin: str = ""
    ) -> str:
        """Returns the program's output."""
        # Files and not pipes, so that the program can finish its work if this process is killed.
        with (
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile("w+", errors="replace") as output,
            tempfile.TemporaryFile("w+", errors="replace") as errors,
        ):
            source.write(stdin.encode())
            source.seek(0)
            try:
                process = subprocess.Popen(command, stdin=source, stdout=output, stderr=errors, env=environment)
            except OSError as error:
                raise Refused(f"{what}: cannot run {command[0]}: {error.strerror}") from None
            if not self._finishes(process, deadline):
                raise Unavailable(f"{what} did not end within {deadline.seconds:.0f} s")
            output.seek(0)
            errors.seek(0)
            if process.returncode == 0:
                return output.read()
            words = errors.read()
        # Helm's warnings come before its error, and may be long enough to crowd it out.
        words = words[found.start() :] if (found := re.search("^Error: ", words, re.MULTILINE)) else words
        kind = Unavailable if process.returncode < 0 or _OUTAGE.search(words) else Refused
        raise kind(f"{what} failed: {self.quote(words) or f'exit status {process.returncode}'}")

    def quote(self, words: str) -> str:
        """Another program's words, which may repeat a chart's values."""
        text = self._scrub(words)
        # Kubernetes quotes a whole rejected object, and gives its reason last.
        if len(text) > 2 * END_LENGTH:
            text = f"{text[:END_LENGTH]} ... {text[-END_LENGTH:]}"
        return shorten(text)

    def _finishes(self, process: subprocess.Popen[bytes], deadline: Deadline) -> bool:
        try:
            while not _ends_within(process, min(POLL_S, deadline.left_s)):
                if not deadline.left_s:
                    return False
                self.confirm()
            return True
        finally:
            process.terminate()  # Helm then records its release as failed, where a kill would leave it pending
            if not _ends_within(process, STOP_GRACE_S):
                process.kill()
                process.wait()


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
