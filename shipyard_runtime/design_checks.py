"""Holds a design against the back ends and the settings."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from deployment_strategies.protocols.validator import Finding
from deployment_strategies.wording import listing
from shipyard_design.site import Site
from shipyard_runtime.backends import Backends
from shipyard_runtime.catalog import Need
from shipyard_runtime.settings import Settings


def ask_backends(backends: Backends, site: Site, needs: Collection[Need] = tuple(Need)) -> list[Finding]:
    """All at once. Raises BackendError if one gives no answer."""
    timeout_s = site.configuration.armada.validate_design_timeout
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda validator: validator.validate_design(timeout_s), backends.validators(needs)))
    scrub = site.rendered.scrub
    return [
        replace(finding, message=scrub(finding.message), diagnostic=finding.diagnostic and scrub(finding.diagnostic))
        for findings in answers
        for finding in findings
    ]


def unknown_engine_nodes(settings: Settings, site: Site) -> str | None:
    """A misspelt name would protect nothing."""
    unknown = [name for name in settings.engine_nodes if name not in site.nodes and name != site.genesis_host]
    return f"the setting engine_nodes names {listing(unknown)}, which the site does not have" if unknown else None
