"""Prometheus metrics. Requests are summed over the workers of this server; the rest is read from the store."""

import json
import os
from collections import Counter
from collections.abc import Iterator

import falcon
import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from deployment_strategies.progress import GateState, GroupStage, Stage
from shipyard_runtime import rollouts
from shipyard_runtime.runtime import Runtime

LIFECYCLES = ("Processing", "Paused", "Complete", "Failed")
REQUESTS = prometheus.Counter("shipyard_http_requests", "Requests answered.", ["method", "route", "status"])
LATENCY = prometheus.Histogram("shipyard_http_request_duration_seconds", "Time to answer.", ["method", "route"])


def count_request(method: str, route: str | None, status: int, seconds: float) -> None:
    # No label takes a caller's text, which would let the series grow without bound.
    labels = method if method in falcon.HTTP_METHODS else "other", route or "unknown"
    REQUESTS.labels(*labels, status).inc()
    LATENCY.labels(*labels).observe(seconds)


class _Site(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def collect(self) -> Iterator[Metric]:
        yield _gauge("actions", "Stored actions.", "lifecycle", self._runtime.history.count_lifecycles(), LIFECYCLES)
        running = self._runtime.history.lock_holder()
        rollout = json.loads(rollouts.rollout_json(self._runtime, running)) if running else {}
        for part, stages in (("nodes", tuple(Stage)), ("groups", tuple(GroupStage))):
            counts = Counter(each["stage"] for each in rollout.get(part, {}).values())
            yield _gauge(f"rollout_{part}", f"The {part} of the running action.", "stage", counts, stages)
        counts = Counter(gate["state"] for gate in rollout.get("gates", ()))
        yield _gauge("rollout_gates", "The gates of the running action.", "state", counts, tuple(GateState))


def _gauge(name: str, description: str, label: str, counts: Counter[str], always: tuple[str, ...]) -> Metric:
    gauge = GaugeMetricFamily(f"shipyard_{name}", description, labels=[label])
    for value in dict.fromkeys((*always, *counts)):
        gauge.add_metric([str(value)], counts[value])
    return gauge


def exposition(runtime: Runtime) -> bytes:
    registry = prometheus.CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REQUESTS)
        registry.register(LATENCY)
    registry.register(_Site(runtime))
    return prometheus.generate_latest(registry)
