"""Prometheus metrics of the whole instance, whichever process is asked."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, product

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from curvesmith import __version__
from curvesmith.execution.dispatch import BYTES, Dispatcher
from curvesmith.execution.tally import Tally
from curvesmith.operations.routes import ROUTES

OTHER = "other"  # a path that a client made up must not become a label
PROBES = ("/healthz", "/readyz", "/metrics")
ROUTE_LABELS = (*ROUTES, *PROBES, "/", "/docs", "/openapi.json", OTHER)
STATUSES = range(200, 600)
ROLES = ("server", "main_worker", "quick_worker")
BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
BUCKET_LABELS = (*(str(float(bound)) for bound in BUCKET_SECONDS), "+Inf")


class Metrics(Collector):
    def __init__(self, dispatcher: Dispatcher, processes: int) -> None:
        self._dispatcher = dispatcher
        self.history = Tally(
            [
                *product(ROUTE_LABELS, (*STATUSES, *BUCKET_LABELS, "microseconds")),
                *product(["restarts"], ROLES),
            ],
            processes,
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self.history.add((route, status))
        self.history.add((route, BUCKET_LABELS[bisect_left(BUCKET_SECONDS, seconds)]))
        self.history.add((route, "microseconds"), round(seconds * 1e6))

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._workers()
        bytes_in_flight = self._dispatcher.load.total(BYTES)
        yield GaugeMetricFamily("curvesmith_bytes_in_flight", "Bytes of large bodies held.", bytes_in_flight)
        build = GaugeMetricFamily("curvesmith_build_info", "The running release.", labels=["version"])
        build.add_metric([__version__], 1)
        yield build

    def _requests(self) -> Iterator[Metric]:
        total = self.history.total
        requests = CounterMetricFamily(
            "curvesmith_requests", "Requests answered.", labels=["route", "status"]
        )
        durations = HistogramMetricFamily(
            "curvesmith_request_duration_seconds", "From the headers to the last byte sent.", labels=["route"]
        )
        for route in ROUTE_LABELS:
            counts = list(accumulate(total((route, bucket)) for bucket in BUCKET_LABELS))
            if not counts[-1]:
                continue
            buckets = list(zip(BUCKET_LABELS, counts, strict=True))
            durations.add_metric([route], buckets, total((route, "microseconds")) / 1e6)
            for status in STATUSES:
                if count := total((route, status)):
                    requests.add_metric([route, str(status)], count)
        yield from (requests, durations)

    def _workers(self) -> Iterator[Metric]:
        workers = GaugeMetricFamily("curvesmith_workers", "Worker processes.", labels=["lane"])
        busy = GaugeMetricFamily("curvesmith_workers_busy", "Workers with a job.", labels=["lane"])
        queued = GaugeMetricFamily("curvesmith_queue_length", "Jobs waiting for a worker.", labels=["lane"])
        for lane in (self._dispatcher.main, self._dispatcher.quick):
            jobs = lane.jobs()
            workers.add_metric([lane.name], lane.workers)
            busy.add_metric([lane.name], min(jobs, lane.workers))
            queued.add_metric([lane.name], max(0, jobs - lane.workers))
        restarts = CounterMetricFamily("curvesmith_process_restarts", "Processes replaced.", labels=["role"])
        for role in ROLES:
            restarts.add_metric([role], self.history.total(("restarts", role)))
        yield from (workers, busy, queued, restarts)
