"""The deployment-status ConfigMap, in Airship's form."""

import yaml

from deployment_strategies.errors import ShipyardError
from shipyard_runtime.backends import Backends
from shipyard_runtime.runtime import SETTLED, Runtime
from shipyard_store.records import Action


def publish(runtime: Runtime, action: Action, results: str) -> str | None:
    """It only reports, so trouble with it fails no action. Returns the trouble."""
    if not action.applies_revision or action.revision_id is None:
        return None
    deployment = {
        "status": "running" if results == "pending" else "completed",
        "results": results,
        "action": action.id,
        "context-marker": action.context_marker,
        "user": action.user_name,
        "date": f"{action.created_at:%Y-%m-%d %H:%M:%S.%f}",
        "document_url": runtime.design_ref(action.revision_id),
    }
    try:
        site = runtime.site(action.revision_id, SETTLED)
        if cluster := Backends(runtime, site, action.revision_id).cluster:
            cluster.publish_status(yaml.safe_dump({**site.version, "deployment": deployment}))
    except ShipyardError as error:
        return f"The deployment-status ConfigMap was not written: {error}"
    return None
