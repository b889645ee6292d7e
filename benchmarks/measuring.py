"""Timing, and the lines of the report."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHIPYARD = Path(sys.executable).parent / "shipyard"
PARSE = "import sys, yaml; list(yaml.load_all(open(sys.argv[1], 'rb'), yaml.CSafeLoader))"
# Linux counts a child's memory from its parent's size at the fork, so a small go-between starts the command.
GO_BETWEEN = (
    "import os, sys, time; began = time.perf_counter();"
    "silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)];"
    "pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence);"
    "_, status, usage = os.wait4(pid, 0); print(time.perf_counter() - began, usage.ru_maxrss); sys.exit(bool(status))"
)


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float | None = None


def command(*words: object, env: dict[str, str] | None = None, repeats: int = 3) -> Cost:
    """The best of a few runs."""
    costs = []
    for _ in range(repeats):
        arguments = [sys.executable, "-S", "-c", GO_BETWEEN, *map(str, words)]
        done = subprocess.run(arguments, env=os.environ | (env or {}), capture_output=True, text=True, timeout=900)
        if done.returncode:
            raise RuntimeError(f"{words} failed: {done.stderr}")
        seconds, kilobytes = map(float, done.stdout.split())
        costs.append(Cost(seconds, kilobytes / 1024))
    return min(costs)


def python(code: str, *arguments: object, repeats: int = 3) -> Cost:
    return command(sys.executable, "-c", code, *arguments, repeats=repeats)


def call(function: Callable[[], object], repeats: int = 1) -> Cost:
    costs = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        costs.append(Cost(time.perf_counter() - began))
    return min(costs)


def heading(title: str) -> None:
    print(
        f"\n## {title}\n\n| Work | Measured | Against | Ratio | Target | Peak MB |\n|---|---|---|---|---|---|",
        flush=True,
    )


def row(work: str, cost: Cost, against: str, baseline: Cost, at_most: float | None = None, unit: str = "s") -> None:
    ratio = cost.seconds / baseline.seconds
    target = "" if at_most is None else f"at most {at_most:g}" + (" MISSED" if ratio > at_most else "")
    memory = f"{cost.megabytes:.0f}" if cost.megabytes else ""
    ours, theirs = (
        f"{each.seconds:{'.3g' if each.seconds < 100 else '.0f'}} {unit}".strip() for each in (cost, baseline)
    )
    print(f"| {work} | {ours} | {against}, {theirs} | {ratio:.2f} | {target} | {memory} |", flush=True)
