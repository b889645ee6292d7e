"""Adds the Rollout tab to a run's page. Every task loads plugins too, so the web app is imported on first use."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin

if TYPE_CHECKING:
    from starlette.types import Receive, Scope, Send

PREFIX = "shipyard/rollout"


class LazyApp:
    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        # In a thread: this event loop also takes the tasks' heartbeats.
        module = await asyncio.to_thread(importlib.import_module, "operators.rollout_tab")
        await module.app(scope, receive, send)


class ShipyardPlugin(AirflowPlugin):
    name = "shipyard"
    fastapi_apps = [{"name": "Shipyard", "app": LazyApp(), "url_prefix": f"/{PREFIX}"}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        # Relative to the UI's base, so that it holds when Airflow is served under a path.
        {"name": "Rollout", "href": PREFIX + "/{DAG_ID}/{RUN_ID}/", "destination": "dag_run", "url_route": "rollout"}
    ]
