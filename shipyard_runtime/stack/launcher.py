"""Starts one of Airflow's two servers, doing first whatever that server needs."""

import contextlib
import gc
import hashlib
import importlib
import importlib.metadata
import importlib.resources
import os
import sqlite3
import sys
import time
import urllib.request
from pathlib import Path


def loopback() -> str:
    """Airflow's name for this host."""
    return "127.0.0.1"


def run_airflow(*words: str) -> None:
    # In this process: each `airflow` command would spend seconds importing it again.
    from airflow.cli import cli_parser

    arguments = cli_parser.get_parser().parse_args(words)
    arguments.func(arguments)


def migrate_and_load_dags() -> None:
    run_airflow("db", "migrate")
    run_airflow("dags", "reserialize")
    run_airflow("dags", "list-import-errors")  # Unlike reserialize, it exits if a DAG is broken.


def _fingerprint() -> str:
    digest = hashlib.sha256(importlib.metadata.version("apache-airflow").encode())
    for package in "dags", "operators":
        for file in sorted(Path(str(importlib.resources.files(package))).glob("*.py")):
            digest.update(bytes(file) + file.read_bytes())
    return digest.hexdigest()


def api_server(home: Path) -> None:
    stamp, fingerprint = home / "prepared", _fingerprint()
    if not stamp.exists():
        # A first migration that was killed half-way cannot be resumed, and holds nothing yet.
        for file in home.glob("airflow.db*"):
            file.unlink()
    if not stamp.exists() or stamp.read_text() != fingerprint:
        migrate_and_load_dags()
        stamp.write_text(fingerprint)
    run_airflow("api-server")


def scheduler(home: Path) -> None:
    # Tasks are forked from here, so what is imported now is imported for every one of them.
    for module in "airflow.jobs.scheduler_job_runner", "operators.tasks", "shipyard_runtime.steps.runner":
        importlib.import_module(module)
    if (home.parent / "simulator").exists():
        for module in "home", "cluster", "gates", "software":
            importlib.import_module(f"shipyard_backends.simulator.{module}")
    # Tasks that started before the execution API answers would only fail.
    while not _answers(os.environ["AIRFLOW__API__BASE_URL"] + "/execution/health"):
        time.sleep(0.1)
    # The supervisor has killed every earlier scheduler. Saying so frees their tasks now, not after a heartbeat timeout.
    with contextlib.closing(sqlite3.connect(home / "airflow.db", timeout=30)) as database, database:
        database.execute("UPDATE job SET state = 'failed' WHERE state = 'running'")
    run_airflow("scheduler", "--skip-serve-logs")


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=60):
            return True
    except OSError:
        return False


if __name__ == "__main__":
    # Importing Airflow makes millions of objects that live for ever; collecting among them is wasted time.
    gc.set_threshold(50_000, 20, 100)
    {"airflow-api": api_server, "scheduler": scheduler}[sys.argv[1]](Path(os.environ["AIRFLOW_HOME"]))
