"""Log lines as JSON, each with the request that caused it."""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from deployment_strategies.errors import ShipyardError

request_fields: ContextVar[dict[str, str]] = ContextVar("request_fields")
# A token, or the signature in a signal's URL, even one that was cut short.
_CREDENTIAL = re.compile(r"[0-9a-f]{40,}")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **request_fields.get({}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # The text of any other exception may quote a secret.
            line["error"] = str(error) if isinstance(error, ShipyardError) else type(error).__name__
            line["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        texts = {key: _CREDENTIAL.sub("<redacted>", value) for key, value in line.items() if isinstance(value, str)}
        return json.dumps(line | texts)


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"level": "WARNING", "handlers": ["stderr"]},
    "loggers": {
        "shipyard_api": {"level": "INFO"},
        "shipyard_runtime": {"level": "INFO"},
        "gunicorn.error": {"level": "INFO", "propagate": True},
        "gunicorn.access": {"level": "WARNING"},
    },
}
