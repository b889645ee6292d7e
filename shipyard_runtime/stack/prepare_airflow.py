"""Readies Airflow for the chart's pods: its tables, Shipyard's DAGs and two users. Safe to run again."""

import os
import sys
from collections.abc import Mapping
from urllib.parse import parse_qs

from shipyard_runtime.stack.launcher import migrate_and_load_dags, run_airflow

DATABASE = "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"
SCHEME = "postgresql+psycopg2://"
# Given an empty key, each of Airflow's processes would make up its own, and refuse the others' tokens.
MIN_LENGTHS = {
    "AIRFLOW__API_AUTH__JWT_SECRET": 64,
    "AIRFLOW__API__SECRET_KEY": 32,
    "AIRFLOW__CORE__FERNET_KEY": 44,
    "AIRFLOW_ADMIN_PASSWORD": 8,
    "SHIPYARD_AIRFLOW__PASSWORD": 8,
}


def problems(environment: Mapping[str, str]) -> list[str]:
    """Mistakes in the Secret that would otherwise show only when the first task runs."""
    found = [
        f"{name} needs at least {length} characters"
        for name, length in MIN_LENGTHS.items()
        if len(environment.get(name, "")) < length
    ]
    url = environment.get(DATABASE, "")
    if not url.startswith(SCHEME):
        found.append(f"{DATABASE} must begin with {SCHEME}")
    # Airflow hands the same URL to asyncpg, which takes these only from the environment.
    if any(option.startswith("ssl") for option in parse_qs(url.partition("?")[2])):
        found.append(f"{DATABASE} cannot hold TLS options; set PGSSLMODE and PGSSLROOTCERT")
    return found


def _add_user(name: str, role: str, password: str) -> None:
    """Leaves an existing user as it is. The password is on no process's command line."""
    details = f"--firstname={name}", "--lastname=Shipyard", f"--email={name}@shipyard.invalid"
    run_airflow("users", "create", f"--username={name}", f"--role={role}", f"--password={password}", *details)


def main() -> None:
    if found := problems(os.environ):
        sys.exit("\n".join(f"Error: {problem}" for problem in found))
    migrate_and_load_dags()
    _add_user("admin", "Admin", os.environ["AIRFLOW_ADMIN_PASSWORD"].rstrip("\r\n"))
    name, password = os.environ["SHIPYARD_AIRFLOW__USERNAME"], os.environ["SHIPYARD_AIRFLOW__PASSWORD"]
    _add_user(name, "Shipyard", password)
    # The API logs in with what the Secret holds now.
    run_airflow("users", "reset-password", f"--username={name}", f"--password={password}")


if __name__ == "__main__":
    main()
