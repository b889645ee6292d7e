"""The requests that the simulated site has accepted. They are its whole state: the rest follows from the clock."""

import contextlib
import fcntl
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Request = dict[str, Any]


def frees_at(request: Request) -> float:
    """Work that hangs holds its place in the provisioner until its timeout."""
    return float(request["start"] + request["timeout"] if request["end"] is None else request["end"])


class History:
    """In memory for a prediction; with a path, a file of JSON lines that any number of processes share."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._offset = path, 0
        self.of_subject: defaultdict[str, list[Request]] = defaultdict(list)
        self.subjects: list[str] = []  # of each request, in order
        self.of_job: dict[str, dict[str, Request]] = {}
        self._unfinished: set[str] = set()

    def _index(self, request: Request) -> None:
        self.of_subject[request["node"]].append(request)
        self.subjects.append(request["node"])
        if "job" in request:
            self.of_job.setdefault(request["job"], {})[request["node"]] = request
            self._unfinished.add(request["job"])

    def unfinished_jobs(self, now: float) -> list[list[Request]]:
        jobs = {key: list(self.of_job[key].values()) for key in self._unfinished}
        self._unfinished = {key for key, requests in jobs.items() if max(map(frees_at, requests)) > now}
        return [jobs[key] for key in self._unfinished]

    def refresh(self) -> None:
        if self._path is None or not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._offset)
            # What follows the last line break is being written, or was cut short by a kill.
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            self._offset += len(line) + 1
            self._index(json.loads(line))

    @contextlib.contextmanager
    def accepting(self) -> Iterator[list[Request]]:
        """Alone and up to date, decide which requests to add."""
        accepted: list[Request] = []
        if self._path is None:
            yield accepted
            for request in accepted:
                self._index(request)
            return
        with self._path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.refresh()
            file.truncate(self._offset)
            yield accepted
            file.write("".join(json.dumps(request) + "\n" for request in accepted).encode())
        self.refresh()

    def of(self, subject: str) -> Sequence[Request]:
        return self.of_subject.get(subject, ())
