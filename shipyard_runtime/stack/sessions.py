"""Ends the stack's processes. Run as a program, it does so when the supervisor that feeds it dies."""

import contextlib
import os
import sys
from collections.abc import Collection
from pathlib import Path

import psutil


def kill_sessions(ids: Collection[int], folder: Path) -> None:
    """Each server leads a session, and its tasks stay in it. The working folder proves that an id was not reused.

    SIGKILL does no harm to an engine that is safe to kill, and on SIGTERM a scheduler would wait hours for its tasks.
    """
    while members := [process for process in psutil.process_iter() if _belongs(process, ids, folder)]:
        for process in members:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _belongs(process: psutil.Process, ids: Collection[int], folder: Path) -> bool:
    try:
        return os.getsid(process.pid) in ids and Path(process.cwd()).is_relative_to(folder)
    except (OSError, psutil.Error):
        return False


if __name__ == "__main__":
    kill_sessions([int(line) for line in sys.stdin], Path(sys.argv[1]))
