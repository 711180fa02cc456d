"""A batch's CloudWatch metrics, as EMF on stdout. Nothing here raises."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence, Set

from aws_lambda_powertools.metrics import EphemeralMetrics

from snowfence._decide.outcomes import Deferred, Done, Outcome
from snowfence._edge.logs import log_trouble
from snowfence._read.event import Delivery
from snowfence._read.message import Metric

NAMESPACE = "Snowfence"
COUNTERS = ("Succeeded", "Failed", "DeadLettered", "Duplicates", "Deferred")
_RESERVED_NAMES = {*COUNTERS, "Duration", "queue", "_aws"}


def emit_metrics(
    queue_name: str,
    results: Sequence[tuple[Delivery, Outcome]],
    leaving: Set[str],
    durations_ms: Iterable[float],
    users_metrics: Iterable[Metric],
) -> None:
    counts = Counter(_counter(outcome, each.id in leaving) for each, outcome in results)
    try:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        # POWERTOOLS_SERVICE_NAME would add a dimension, and the alarms would match nothing.
        metrics.service = ""
        metrics.add_dimension("queue", queue_name or "unknown")
        for name in COUNTERS:
            metrics.add_metric(name, "Count", counts[name])
        for metric in users_metrics:
            _add_users_metric(metrics, metric)
        for milliseconds in durations_ms:
            metrics.add_metric("Duration", "Milliseconds", milliseconds)
        if metrics.metric_set:
            metrics.flush_metrics()
        sys.stdout.flush()
    except Exception as error:
        log_trouble("metric_dropped", error)


def _add_users_metric(metrics: EphemeralMetrics, metric: Metric) -> None:
    try:
        if metric.name.strip() in _RESERVED_NAMES:
            raise ValueError(f"snowfence uses the name {metric.name}. Choose another.")
        metrics.add_metric(metric.name, metric.unit, metric.value)
    except Exception as error:
        log_trouble("metric_dropped", error)


def _counter(outcome: Outcome, leaving: bool) -> str:
    match outcome:
        case Done(duplicate):
            return "Duplicates" if duplicate else "Succeeded"
        case Deferred():
            return "Deferred"
        case _:
            return "DeadLettered" if leaving else "Failed"
