"""Actions seen as Airflow's runs. They too are read from the store."""

from datetime import UTC, datetime, timedelta

from falcon import Response

from shipyard_api import views
from shipyard_api.operations import API, Resource, operation
from shipyard_api.parameters import LIMIT, MARKER, send_page, text
from shipyard_api.request import Request
from shipyard_runtime.errors import Invalid, NotFound

SINCE = text("since", "An ISO 8601 time. Absent or unreadable, it is 30 days ago.")


def _moment(given: str) -> datetime | None:
    try:
        # An unescaped + arrives as a space.
        moment = datetime.fromisoformat(given.replace(" ", "+") if "T" in given else given)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


class Workflows(Resource):
    path = f"{API}/workflows"

    @operation("list_workflows", "Workflows", takes=[SINCE, LIMIT, MARKER])
    def on_get(self, req: Request, resp: Response) -> None:
        """The run of each action, newest first."""
        since = _moment(SINCE.read(req) or "") or datetime.now(UTC) - timedelta(days=30)
        limit = LIMIT.read(req)
        page = self.runtime.history.actions(limit, MARKER.read(req), since)
        send_page(req, resp, [views.workflow(action) | {"dag_run_id": action.id} for action in page], limit)


class Workflow(Resource):
    path = f"{API}/workflows/{{workflow_id}}"

    @operation("get_workflow", "WorkflowDetail")
    def on_get(self, req: Request, resp: Response, workflow_id: str) -> None:
        """One run, with its steps."""
        name, separator, time = workflow_id.rpartition("__")
        if not (separator and (moment := _moment(time))):
            raise Invalid("Invalid Workflow ID specified", "A workflow's id is <action>__YYYY-MM-DDTHH:MM:SS.ffffff")
        if not (action := self.runtime.history.created_at(name, moment)):
            raise NotFound("Workflow not found", f"Unknown workflow {workflow_id}")
        steps = [views.step(action, step) for step in action.steps]
        resp.media = views.workflow(action) | {"steps": steps, "sub_dags": []}


RESOURCES = (Workflows, Workflow)
