"""Shipyard's DAGs, for an Airflow whose settings cannot know where the package is installed."""

import importlib.resources
from typing import Any

from airflow.dag_processing.bundles.local import LocalDagBundle


class ShipyardBundle(LocalDagBundle):
    def __init__(self, **options: Any) -> None:
        super().__init__(path=str(importlib.resources.files("dags")), **options)
