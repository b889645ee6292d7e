"""Reads an operator's own YAML file, such as a scenario or the settings, into a typed model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from deployment_strategies.errors import ShipyardError

M = TypeVar("M")


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value} is given twice", problem_mark=key.start_mark
                    )
                keys.add(key.value)
        return super().construct_mapping(node, deep)


def read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            parts = [part for part in yaml.load_all(stream, _Loader) if part is not None]
    except OSError as error:
        raise ShipyardError(f"{path}: {error.strerror}") from None
    except yaml.constructor.ConstructorError as error:
        # Its own text quotes the tag, which may be a password that begins with "!".
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ShipyardError(f"{path}:{line}: this value cannot be read; put it in quotes") from None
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
