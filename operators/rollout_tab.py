"""The Rollout tab's page and its data, read from the store. The handlers are not async, so they run in threads."""

import functools
import json
import logging
from typing import Annotated

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Header, HTTPException, Response
from fastapi.responses import HTMLResponse
from sqlalchemy.exc import SQLAlchemyError

from deployment_strategies.errors import ShipyardError
from shipyard_runtime import view
from shipyard_runtime.rollouts import rollout_json
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import load_settings

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

log = logging.getLogger(__name__)
app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.RUN))])


@functools.cache
def _runtime() -> Runtime:
    return Runtime(load_settings())


@app.get("/{dag_id}/{run_id}/")
def page() -> Response:
    policy = f"{view.content_policy()}; connect-src 'self'; frame-ancestors 'self'"
    return HTMLResponse(view.live_page(), headers=HEADERS | {"Content-Security-Policy": policy})


@app.get("/{dag_id}/{run_id}/state")
def state(dag_id: str, run_id: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    try:
        return _read_state(_runtime(), dag_id, run_id, if_none_match)
    except (ShipyardError, SQLAlchemyError) as error:
        log.warning("The Rollout tab cannot read Shipyard's store: %s", error)
        raise HTTPException(503, "Shipyard's store cannot be read. The log of Airflow's API server says why.") from None


def _read_state(runtime: Runtime, dag_id: str, run_id: str, known_version: str) -> Response:
    action = runtime.history.action(run_id)
    # The permission was checked for the DAG in the path, so it must not open another DAG's action.
    if action is None or action.name != dag_id:
        raise HTTPException(404, "This run is not a Shipyard action. Start actions with the shipyard command or API.")
    headers = HEADERS | {"ETag": f'"{action.progress_version}"'}
    # A proxy that compresses the reply weakens its tag.
    if known_version.removeprefix("W/") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    steps = [{"name": step.name, "state": step.state, "failure": step.failure} for step in action.steps]
    # The rollout comes already encoded: at 10,000 nodes it is megabytes, which all its readers share.
    head = json.dumps({"id": action.id, "steps": steps}).encode()
    body = head[:-1] + b',"rollout":' + rollout_json(runtime, action) + b"}"
    return Response(body, media_type="application/json", headers=headers)
