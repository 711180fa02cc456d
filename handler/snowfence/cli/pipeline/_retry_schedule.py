"""What happens to a message that keeps failing, in plain words."""

from snowfence.cli._core import backoff_seconds
from snowfence.cli._words import counted, duration
from snowfence.cli.pipeline._model import Consumer, Pipeline
from snowfence.cli.pipeline._settings_rules import settings_of

_MOST_LISTED = 6
_WHOLE_BATCH = "A message reported as failed is deleted. An exception fails the whole batch: "


def retry_schedule(pipeline: Pipeline, consumer: Consumer) -> str:
    queue = pipeline.queue
    receives = queue.max_receive_count if pipeline.dlq else None
    settings = settings_of(consumer)
    if consumer.variables is None:
        return "Not known: you may not decrypt the function's variables."
    if consumer.variables and not settings:
        return "Nothing runs: the SNOWFENCE_* settings are invalid. See `snowfence check`."
    if settings and settings.names_queue(queue.arn) and consumer.reports_failures:
        attempts = min(settings.max_attempts, receives or settings.max_attempts)
        waits = [backoff_seconds(each, settings) for each in range(1, attempts)]
        if settings.dead_letter_queue_url or attempts == receives:
            return _until_dead_letter(waits)
        end = f"until the {receives:,} receives are used" if receives else "until it expires"
        return (
            f"{_attempts(waits)}, then it returns every {duration(queue.visibility_seconds)} {end}."
        )
    lead = "" if consumer.reports_failures else _WHOLE_BATCH
    if receives:
        return lead + _until_dead_letter([queue.visibility_seconds] * (receives - 1))
    return (
        f"{lead}1 attempt every {duration(queue.visibility_seconds)}, "
        f"until it expires after {duration(queue.retention_seconds)} and is lost."
    )


def _until_dead_letter(waits: list[int]) -> str:
    return f"{_attempts(waits)}, then the dead-letter queue."


def _attempts(waits: list[int]) -> str:
    attempts = counted(len(waits) + 1, "attempt")
    if not waits:
        return attempts
    if len(set(waits)) == 1:
        spacing = f"{duration(waits[0])} apart"
    elif len(waits) > _MOST_LISTED:
        spacing = f"waits grow from {duration(waits[0])} to {duration(waits[-1])}"
    else:
        spacing = f"waits of {', '.join(map(duration, waits))}"
    return f"{attempts} over about {duration(sum(waits))} ({spacing})"
