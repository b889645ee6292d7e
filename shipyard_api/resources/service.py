"""The state of the service and of the site's machines."""

import contextlib

from falcon import Response
from prometheus_client import CONTENT_TYPE_LATEST

from deployment_strategies.errors import BackendError
from shipyard_api import metrics, readiness, views
from shipyard_api.operations import API, OPEN, TEXT, Resource, operation
from shipyard_api.parameters import LIMIT, MARKER, MAX_PAGE, send_page, text
from shipyard_api.request import Request
from shipyard_design.problems import DesignError
from shipyard_runtime import versions
from shipyard_runtime.backends import Backends, Hooks, NotConfigured
from shipyard_runtime.errors import Broken, Invalid, NotReady
from shipyard_runtime.runtime import STRICT

PROVISION, POWER = "nodes-provision-status", "machines-power-state"
FILTERS = text("filters", f"{PROVISION}, {POWER}, or both with a comma between. Default both.")


class Versions(Resource):
    path = "/versions"

    @operation(OPEN, "Versions")
    def on_get(self, req: Request, resp: Response) -> None:
        """The versions of the API."""
        resp.media = {"v1.0": {"path": API, "status": "stable"}}


class Health(Resource):
    path = f"{API}/health"

    @operation(OPEN, status=204)
    def on_get(self, req: Request, resp: Response) -> None:
        """Whether the process answers. It checks nothing else."""


class Readiness(Resource):
    path = f"{API}/readiness"

    @operation(OPEN, status=204)
    def on_get(self, req: Request, resp: Response) -> None:
        """Whether the store, its schema, Airflow's API and its scheduler are in order."""
        if troubles := [
            *filter(None, (readiness.store_trouble(self.runtime), readiness.airflow_trouble(self.runtime)))
        ]:
            raise NotReady("Not ready", ". ".join(troubles))


class Metrics(Resource):
    path = f"{API}/metrics"

    @operation("get_metrics", TEXT)
    def on_get(self, req: Request, resp: Response) -> None:
        """Metrics for Prometheus."""
        resp.data, resp.content_type = metrics.exposition(self.runtime), CONTENT_TYPE_LATEST


class Audit(Resource):
    path = f"{API}/audit"

    @operation("list_audit", "AuditEntries", takes=[LIMIT, MARKER])
    def on_get(self, req: Request, resp: Response) -> None:
        """Who changed what, and who read secrets, newest first. It is always paged."""
        limit = LIMIT.read(req) or MAX_PAGE
        entries = self.runtime.history.audit(limit, MARKER.read(req))
        send_page(req, resp, [views.audit_entry(entry) for entry in entries], limit)


class SiteStatuses(Resource):
    path = f"{API}/site_statuses"

    @operation("get_site_statuses", "SiteStatuses", takes=[FILTERS])
    def on_get(self, req: Request, resp: Response) -> None:
        """Each machine's provision status and power state, asked of the provisioner."""
        wanted = {word.strip() for word in (FILTERS.read(req) or f"{PROVISION},{POWER}").split(",")}
        if not wanted <= {PROVISION, POWER}:
            raise Invalid("Invalid filters parameter", f"The filters are {PROVISION} and {POWER}")
        revision_id, site = versions.current(self.runtime).committed, None
        with contextlib.suppress(DesignError):  # The provisioner knows its machines without one.
            site = self.runtime.site(revision_id, STRICT) if revision_id else None
        backends = Backends(self.runtime, site, revision_id, Hooks(req.context_marker))
        try:
            machines = sorted(backends.provisioner.machines().items())
        except (BackendError, NotConfigured) as error:
            raise Broken(
                "Unable to get site statuses", site.rendered.scrub(str(error)) if site else str(error)
            ) from None
        statuses = {}
        if PROVISION in wanted:
            statuses["nodes_provision_status"] = [{"hostname": name, "status": each.status} for name, each in machines]
        if POWER in wanted:
            statuses["machines_powerstate"] = [{"hostname": name, "power_state": each.power} for name, each in machines]
        resp.media = statuses


RESOURCES = (SiteStatuses, Audit, Metrics, Readiness, Health, Versions)
