"""Where a function's SNOWFENCE_* settings can disagree with its queue."""

import re
from collections.abc import Iterator

from snowfence import ConfigurationError
from snowfence.cli._core import DEFAULTS, Settings, backoff_seconds, read_settings
from snowfence.cli._queues import Queue
from snowfence.cli._words import duration
from snowfence.cli.pipeline._findings import Finding, Fixes
from snowfence.cli.pipeline._model import Consumer

_MOST_RECEIVES = 1000


def settings_of(consumer: Consumer) -> Settings | None:
    """None if there are none, or none that the handler would accept."""
    try:
        return read_settings(consumer.variables) if consumer.variables else None
    except ConfigurationError:
        return None


def longest_backoff_seconds(settings: Settings) -> int:
    return sum(backoff_seconds(each, settings, 1) for each in range(1, settings.max_attempts))


def validity(
    queue: Queue, dlq: Queue | None, consumer: Consumer, fixes: Fixes
) -> Iterator[Finding]:
    try:
        read_settings(consumer.variables or {})
    except ConfigurationError as error:
        found, _, advice = str(error).rpartition(". ")
        names = re.findall(r"SNOWFENCE_\w+", found)
        name = "SNOWFENCE_QUEUE_URL" if "QUEUE_URL is not set" in found else names[0]
        value = {
            "SNOWFENCE_QUEUE_URL": queue.url,
            "SNOWFENCE_DEAD_LETTER_QUEUE_URL": dlq.url if dlq else "",
            "SNOWFENCE_LEDGER_TABLE": "YOUR_TABLE",
        }.get(name, getattr(DEFAULTS, name.removeprefix("SNOWFENCE_").lower(), ""))
        yield Finding(
            level="fault",
            check="settings",
            problem="The handler refuses its settings, so every invocation fails.",
            found=found,
            advised=advice,
            fix=fixes.variable(consumer, name, value),
        )


def queue_url(
    queue: Queue, consumer: Consumer, settings: Settings, fixes: Fixes
) -> Iterator[Finding]:
    if not settings.names_queue(queue.arn):
        yield Finding(
            level="fault" if settings.queue_url else "advice",
            check="settings",
            problem="This queue's messages get no backoff, and their dead letters no reason.",
            found=f"SNOWFENCE_QUEUE_URL is {settings.queue_url or 'not set'}",
            advised=queue.url,
            fix=fixes.variable(consumer, "SNOWFENCE_QUEUE_URL", queue.url),
        )


def dead_letter_url(
    dlq: Queue, consumer: Consumer, settings: Settings, fixes: Fixes
) -> Iterator[Finding]:
    url = settings.dead_letter_queue_url
    if settings.queue_url and not settings._replace(queue_url=url).names_queue(dlq.arn):
        yield Finding(
            level="fault" if url else "advice",
            check="settings",
            problem="The handler and SQS put dead letters into different queues."
            if url
            else "Dead letters carry no reason, and a rejected message is retried.",
            found=f"SNOWFENCE_DEAD_LETTER_QUEUE_URL is {url or 'not set'}",
            advised=dlq.url,
            fix=fixes.variable(consumer, "SNOWFENCE_DEAD_LETTER_QUEUE_URL", dlq.url),
        )


def receives(
    queue: Queue, dlq: Queue, consumer: Consumer, settings: Settings, fixes: Fixes
) -> Iterator[Finding]:
    """The module's rule, in modules/queue/timing.tf, gives at least this."""
    attempts = needed = advised = settings.max_attempts
    if settings.ledger_table:
        # A crash takes two receives besides its attempts, and bad neighbours take more.
        needed = min(attempts + 2, _MOST_RECEIVES)
        in_time = queue.retention_seconds // 2 // max(1, queue.visibility_seconds)
        advised = max(needed, min(attempts * consumer.batch_size, in_time, _MOST_RECEIVES))
    found = queue.max_receive_count or 0
    if found < advised:
        yield Finding(
            level="fault" if found < needed else "advice",
            check="settings",
            problem="SQS may dead-letter a message, with no reason, before its last attempt.",
            found=f"maxReceiveCount is {found}, and SNOWFENCE_MAX_ATTEMPTS is {attempts}",
            advised=f"maxReceiveCount of {advised} or more",
            fix=fixes.redrive_policy(queue, dlq.arn, advised),
        )


def idempotency_ttl(
    queue: Queue, consumer: Consumer, settings: Settings, fixes: Fixes
) -> Iterator[Finding]:
    name = "SNOWFENCE_IDEMPOTENCY_TTL_SECONDS"
    if settings.ledger_table and settings.idempotency_ttl_seconds < queue.retention_seconds:
        yield Finding(
            level="advice",
            check="settings",
            problem="A duplicate that waits in a backlog may outlast its record, and run again.",
            found=f"{name} is {settings.idempotency_ttl_seconds}",
            advised=f"{queue.retention_seconds} or more "
            f"(the queue's retention of {duration(queue.retention_seconds)})",
            fix=fixes.variable(consumer, name, queue.retention_seconds),
        )
