"""A rollout as one web page that loads nothing: live in Airflow's Rollout tab, or a prediction in a file."""

import base64
import functools
import hashlib
import importlib.resources
import json
from pathlib import Path
from string import Template

from deployment_strategies.errors import ShipyardError
from deployment_strategies.report import Report

# Joined in this order into one script, so each file may use the names of those before it.
SCRIPTS = (
    "dom.js",
    "model.js",
    "headline.js",
    "attention.js",
    "graph.js",
    "nodes.js",
    "timeline.js",
    "details.js",
    "feed.js",
    "main.js",
)
STYLES = ("theme.css", "layout.css")


@functools.cache
def _read(*names: str) -> str:
    return "".join((importlib.resources.files(__name__) / name).read_text("utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def content_policy() -> str:
    """Allows the page's own script and style, and nothing else."""
    return (
        f"default-src 'none'; script-src {_digest(_read(*SCRIPTS))}; style-src {_digest(_read(*STYLES))}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _page(head: str, state: Report | None) -> str:
    # With no "<" in it, no name or message can end the element that holds the data.
    data = json.dumps(state, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(head=head, style=_read(*STYLES), data=data, script=_read(*SCRIPTS))


def live_page() -> str:
    """Polls `state`, beside its own address. Its server sends the content policy."""
    return _page("", None)


def write_page(path: Path, report: Report) -> None:
    policy = f'<meta http-equiv="Content-Security-Policy" content="{content_policy()}">'
    try:
        path.write_text(_page(policy, {"steps": [], "rollout": report, "predicted": True}), "utf-8")
    except OSError as error:
        raise ShipyardError(f"cannot write {path}: {error.strerror}") from None
