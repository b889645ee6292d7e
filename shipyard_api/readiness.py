"""What stands in the way of serving."""

import sqlalchemy as sa

from deployment_strategies.errors import BackendError
from shipyard_runtime.runtime import Runtime
from shipyard_store import schema

STORE_ERRORS = (sa.exc.DBAPIError, sa.exc.TimeoutError)


def store_trouble(runtime: Runtime) -> str | None:
    try:
        current = schema.is_current(runtime.database)
    except STORE_ERRORS:
        return "The store cannot be reached; check database_url and the database"
    return None if current else "The store's schema is not that of this version; run `shipyard migrate`"


def airflow_trouble(runtime: Runtime) -> str | None:
    try:
        if not runtime.airflow.scheduler_is_healthy():
            return "Airflow's scheduler is not running"
        runtime.airflow.check_dag("deploy_site")  # Unlike its health, this needs our credentials.
    except BackendError as error:
        return str(error)
    return None
