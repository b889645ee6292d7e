"""Checks an installation, changing nothing, and says what to fix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from deployment_strategies.configuration import Configuration
from deployment_strategies.errors import Refused, ShipyardError, Unavailable
from shipyard_design.problems import DesignError
from shipyard_design.site import Site
from shipyard_runtime.backends import Backends, NotConfigured
from shipyard_runtime.catalog import ACTIONS, Need
from shipyard_runtime.design_checks import unknown_engine_nodes
from shipyard_runtime.runtime import STRICT, Runtime
from shipyard_store import revisions, schema


@dataclass(frozen=True)
class Diagnosis:
    name: str
    text: str
    advice: str | None = None  # None: all is well


def examine(runtime: Runtime, site: Site | None) -> Iterator[Diagnosis]:
    settings = runtime.settings
    yield Diagnosis("settings", "they name the simulator" if settings.simulator else "they are well formed")
    try:
        if not schema.is_current(runtime.database):
            yield Diagnosis("store", "its tables are missing or out of date", "run `shipyard migrate`")
        else:
            site = _committed_site(runtime) if site is None else site
            yield Diagnosis("store", f"{runtime.database.engine.name}, up to date")
    except sa.exc.DBAPIError as error:
        yield Diagnosis("store", str(error.orig).strip(), "check `database_url`, and that the database is running")
    except DesignError as error:
        yield Diagnosis("committed design", str(error), "upload and commit documents that pass `shipyard validate`")
    except ShipyardError as error:
        yield Diagnosis("store", str(error), "add the missing key to `encryption_keys`")
    if site and (unknown := unknown_engine_nodes(settings, site)):
        yield Diagnosis("engine nodes", unknown, "correct it; until then every redeploy is refused")
    yield _try("airflow", lambda: _check_airflow(runtime), "airflow")
    if settings.provisioner == "drydock" or settings.software == "armada":
        yield _check_design_route(runtime)
    backends = Backends(runtime, site, None)
    timeout_s = (site.configuration if site else Configuration()).armada.get_status_timeout
    # Without a site there is no telling what it will need, so whatever is configured is checked.
    needs = backends.needed(set(Need)) if site else set(Need)
    for need in (need for need in Need if need in needs):
        try:
            checks = backends.checks([need], timeout_s)
        except NotConfigured as error:
            if site or need is Need.PROVISIONER:
                yield Diagnosis(need, "not configured", str(error))
            continue
        sections = {Need.PROVISIONER.value: settings.provisioner, Need.SOFTWARE.value: settings.software}
        yield from (_try(name, check, sections.get(name) or name.split()[0]) for name, check in checks.items())


def _try(name: str, check: Callable[[], str], section: str) -> Diagnosis:
    try:
        return Diagnosis(name, check())
    except Unavailable as error:
        return Diagnosis(name, str(error), f"check that it is running, and its address and CA under `{section}`")
    except Refused as error:
        return Diagnosis(
            name, str(error), f"check the credentials, their rights and the other values under `{section}`"
        )


def _committed_site(runtime: Runtime) -> Site | None:
    with revisions.reading(runtime.database) as view:
        revision_id = view.newest_tagged(revisions.Tag.COMMITTED)
    return runtime.site(revision_id, STRICT) if revision_id else None


def _check_airflow(runtime: Runtime) -> str:
    for name in ACTIONS:
        runtime.airflow.check_dag(name)
    if not runtime.airflow.scheduler_is_healthy():
        raise Unavailable("Airflow's scheduler is not running")
    return f"it has all {len(ACTIONS)} DAGs, and its scheduler runs"


def _check_design_route(runtime: Runtime) -> Diagnosis:
    reference = runtime.design_ref(1)
    if not reference.startswith("deckhand+http:"):
        return Diagnosis("design reference", reference, "Airship's services need plain HTTP here; set `internal_url`")
    if runtime.settings.auth.mode != "keystone":
        advice = "Airship's services fetch the design with Keystone tokens; set `auth.mode` to keystone"
        return Diagnosis("design reference", reference, advice)
    return Diagnosis("design reference", reference)
