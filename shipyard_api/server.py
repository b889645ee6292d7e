"""Runs the API under gunicorn."""

import logging.config
import os
import shutil
import ssl
import tempfile
from typing import Any

from gunicorn.app.base import BaseApplication

from deployment_strategies.errors import ShipyardError
from shipyard_api import logs
from shipyard_runtime import reconciler
from shipyard_runtime.runtime import Runtime
from shipyard_runtime.settings import ApiSettings, Settings


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: object, options: dict[str, Any]) -> None:
        self._app, self._options = app, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        return self._app


def serve(settings: Settings) -> None:
    """Runs in the foreground until a signal ends the process. Raises ShipyardError if it cannot start."""
    logging.config.dictConfig(logs.CONFIG)
    # The workers share their counters through files. prometheus_client looks for this when it is first imported.
    counters = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="shipyard-metrics-")
    from shipyard_api.app import create_app
    from shipyard_api.readiness import store_trouble

    master = os.getpid()
    try:
        runtime = Runtime(settings)
        if trouble := store_trouble(runtime):
            raise ShipyardError(trouble)
        runtime.database.engine.dispose()  # A connection must not cross a fork.
        options = {
            "bind": settings.api.bind,
            "worker_class": "gthread",
            "workers": settings.api.workers,
            "threads": settings.api.threads,
            "timeout": 120,
            "forwarder_headers": "",
            "control_socket_disable": True,
            "logconfig_dict": logs.CONFIG,
            "post_worker_init": lambda worker: reconciler.start(runtime),
        }
        _Gunicorn(create_app(runtime), options | _tls_options(settings.api)).run()
    finally:
        if os.getpid() == master:  # A worker that exits comes through here too.
            shutil.rmtree(counters, ignore_errors=True)


def _tls_options(settings: ApiSettings) -> dict[str, Any]:
    if not settings.cert_file:
        if settings.key_file:
            raise ShipyardError("api.key_file needs api.cert_file")
        return {}
    # Gunicorn would start without reading them, and then fail every connection.
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(settings.cert_file, settings.key_file, "")
    except OSError as error:
        raise ShipyardError(f"api.cert_file and api.key_file must be a certificate and its key: {error}") from None
    return {"certfile": str(settings.cert_file), "keyfile": settings.key_file and str(settings.key_file)}
