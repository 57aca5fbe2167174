"""Reads OTLP requests as Prometheus series, named by OpenTelemetry's own Prometheus exporter."""

import math
from collections.abc import Iterable, Iterator

from opentelemetry.exporter.prometheus._mapping import map_unit, sanitize_full_name
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    ExponentialHistogramDataPoint,
    Metric,
    NumberDataPoint,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from system.metrics import Labels, Metrics
from system.receivers import Push

CLASSIC_EDGES = (16, 64, 128, 256, 512, 1024, 4096, math.inf)
Point = NumberDataPoint | ExponentialHistogramDataPoint


def attributes(pairs: Iterable[KeyValue]) -> dict[str, str]:
    return {pair.key: pair.value.string_value for pair in pairs}


def points(*pushes: Push) -> Iterator[tuple[Metric, Point]]:
    for push in pushes:
        (resource,) = push.request.resource_metrics
        (scope,) = resource.scope_metrics
        for metric in scope.metrics:
            for point in getattr(metric, str(metric.WhichOneof("data"))).data_points:
                yield metric, point


def taken(push: Push) -> int:
    """Return the time of the snapshot."""
    (time,) = {point.time_unix_nano for _, point in points(push)}
    return time


def series(*pushes: Push) -> Metrics:
    """Return what a scrape would, with the classic buckets summed from the exponential ones."""
    found: dict[tuple[str, Labels], float] = {}
    for metric, point in points(*pushes):
        name, labels = _translated(metric), frozenset(attributes(point.attributes).items())
        assert (name, labels) not in found
        if isinstance(point, NumberDataPoint):
            found[name, labels] = float(getattr(point, str(point.WhichOneof("value"))))
            continue
        found[f"{name}_count", labels], found[f"{name}_sum", labels] = point.count, point.sum
        buckets = list(enumerate(point.positive.bucket_counts, point.positive.offset))
        for edge in CLASSIC_EDGES:
            below = (n for index, n in buckets if 2 ** ((index + 1) / 2**point.scale) <= edge)
            found[f"{name}_bucket", labels | {("le", str(edge).replace("inf", "+Inf"))}] = sum(
                below
            )
    return Metrics(found)


def _translated(metric: Metric) -> str:
    name, unit = sanitize_full_name(metric.name), map_unit(metric.unit)
    if metric.HasField("sum"):
        assert metric.sum.is_monotonic
        assert metric.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_CUMULATIVE
        return CounterMetricFamily(name, "", value=0, unit=unit).samples[0].name
    if metric.HasField("exponential_histogram"):
        temporality = metric.exponential_histogram.aggregation_temporality
        assert temporality == AGGREGATION_TEMPORALITY_CUMULATIVE
    return GaugeMetricFamily(name, "", unit=unit).name
