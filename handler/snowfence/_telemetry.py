"""Log lines and metrics. Nothing here raises, and nothing here sees a body."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics

from snowfence._describe import describe
from snowfence._event import Delivery
from snowfence._message import Metric
from snowfence._outcomes import DeadLetter, Deferred, Done, Error, Failed, Outcome

NAMESPACE = "Snowfence"
COUNTERS = ("Succeeded", "Failed", "DeadLettered", "Duplicates", "Deferred")
_RESERVED_NAMES = {*COUNTERS, "Duration", "queue", "_aws"}


class _Stdout(logging.Handler):
    """Looks sys.stdout up for each line, since test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        sys.stdout.write(self.format(record) + "\n")
        sys.stdout.flush()


# A service name of its own keeps this from configuring the user's Logger.
_logger = Logger(service="snowfence", logger_handler=_Stdout(), location=None)


def tag_log_lines(delivery: Delivery) -> None:
    """Adds the message id to every Powertools log line of the current context."""
    _logger.thread_safe_append_keys(message_id=delivery.id)


def log_outcome(delivery: Delivery, outcome: Outcome) -> None:
    match outcome:
        case Done(duplicate=True):
            _log(logging.INFO, "message_duplicate", **_about(delivery))
        case Deferred(reason, delay):
            _log(
                logging.INFO,
                "message_deferred",
                **_about(delivery),
                reason=reason,
                delay_seconds=delay,
            )
        case Failed(_, attempt, error, delay):
            level = logging.INFO if error.type == "Retry" else logging.ERROR
            fields = _about(delivery) | _error_fields(error)
            _log(level, "message_failed", **fields, attempt=attempt, delay_seconds=delay)
        case DeadLetter(reason, attempt, error):
            fields = _about(delivery) | _error_fields(error)
            _log(logging.ERROR, "message_failed", **fields, attempt=attempt, reason=reason)


def log_dead_letter(delivery: Delivery, outcome: DeadLetter) -> None:
    fields = _about(delivery) | _error_fields(outcome.error)
    _log(
        logging.ERROR,
        "message_dead_lettered",
        **fields,
        attempt=outcome.attempt,
        reason=outcome.reason,
    )


def log_trouble(event: str, exception: BaseException | None = None, **fields: object) -> None:
    """For what goes wrong around a message rather than in it."""
    if exception is not None:
        fields |= _error_fields(describe(exception)._replace(traceback=None))
    _log(logging.WARNING, event, **fields)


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


def _about(delivery: Delivery) -> dict[str, object]:
    return {"message_id": delivery.id, "receive_count": delivery.receive_count}


def _error_fields(error: Error) -> dict[str, object]:
    return {"error_type": error.type, "error": error.text, "traceback": error.traceback}


def _log(level: int, event: str, /, **fields: object) -> None:
    with suppress(Exception):
        logging.getLogger(_logger.name).log(level, event, extra=fields)
