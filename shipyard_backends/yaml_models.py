"""Reads an operator's own YAML file, such as a scenario or the settings, into a typed model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from deployment_strategies.errors import ShipyardError

M = TypeVar("M")


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            parts = [part for part in yaml.load_all(stream, yaml.CSafeLoader) if part is not None]
    except OSError as error:
        raise ShipyardError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # The C loader gives the place but not the line's text, which may hold a password.
        raise ShipyardError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if len(parts) > 1 or (parts and not isinstance(parts[0], dict)):
        raise ShipyardError(f"{path}: expected one YAML map")
    return {str(key): value for key, value in parts[0].items() if value is not None} if parts else {}


def build(model: Callable[..., M], values: dict[str, Any], place: object) -> M:
    try:
        return model(**values)
    except pydantic.ValidationError as error:
        causes = (
            (
                ".".join(map(str, problem["loc"])),
                "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"],
            )
            for problem in error.errors()
        )
        raise ShipyardError("\n".join(": ".join(filter(None, (str(place), *cause))) for cause in causes)) from None
