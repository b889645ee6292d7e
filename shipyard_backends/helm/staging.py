"""Putting a chart together with its subcharts, in a folder of our own. Sources are never changed."""

import hashlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import yaml

from deployment_strategies.errors import Refused
from shipyard_design.charts import Package, Source


def stage(package: Package, roots: Mapping[Source, Path], parent: Path) -> Path:
    """Returns the chart's folder in `parent`, named as its Chart.yaml says."""
    what = f"chart {package.document}"
    try:
        root = roots[package.source].resolve()
        origin = _inside(root, root / package.subpath)
        folder = parent / _name(origin)
        if folder.exists():
            raise ValueError(f"another subchart of the same chart is also called {folder.name}")
        folder.mkdir(parents=True)
        left_out = (".git",) if package.subcharts is None else (".git", "charts")
        for entry in origin.iterdir():
            if entry.name not in left_out:
                _copy(root, entry, folder / entry.name, (origin,))
    except (OSError, RuntimeError, ValueError, yaml.YAMLError) as error:  # RuntimeError: a loop of links
        raise Refused(f"{what}: {error}") from None
    for subchart in package.subcharts or ():
        stage(subchart, roots, folder / "charts")
    return folder


def digest(folder: Path) -> str:
    summary = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        summary.update(bytes(path.relative_to(folder)) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return summary.hexdigest()


def _name(origin: Path) -> str:
    if not (origin / "Chart.yaml").is_file():
        raise ValueError("there is no Chart.yaml at its source's location and subpath")
    with (origin / "Chart.yaml").open("rb") as stream:
        description = yaml.load(stream, yaml.CSafeLoader)
    name = description.get("name") if isinstance(description, dict) else None
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
        raise ValueError("its Chart.yaml gives no valid name")
    return name


def _inside(root: Path, path: Path) -> Path:
    """Helm follows links, and would store whatever file of this host they lead to in the release."""
    target = path.resolve()
    if not target.is_relative_to(root):
        raise ValueError(f"{path.name} leads out of the chart's source")
    return target


def _copy(root: Path, path: Path, destination: Path, ancestors: tuple[Path, ...]) -> None:
    target = _inside(root, path)
    if target in ancestors:
        raise ValueError(f"{path.name} links to a folder that holds it")
    if target.is_dir():
        destination.mkdir()
        for entry in target.iterdir():
            _copy(root, entry, destination / entry.name, (*ancestors, target))
    else:
        shutil.copyfile(target, destination)
