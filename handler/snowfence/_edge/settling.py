"""Carries outcomes out on SQS. A call that fails only leaves its messages in the queue."""

from collections.abc import Iterable, Sequence
from typing import Any

from snowfence._decide.dead_letters import dead_letter_entry
from snowfence._decide.outcomes import DeadLetter, Deferred, Done, Failed, Outcome
from snowfence._edge.backend import Backend
from snowfence._edge.deadline import Deadline
from snowfence._edge.logs import log_trouble
from snowfence._read.event import Delivery
from snowfence._sqs_limits import (
    LONGEST_VISIBILITY_SECONDS,
    MOST_BYTES,
    Entries,
    call_batch,
    into_batches,
    size_in_bytes,
)

_PARALLEL_CALLS = 8


def settle(
    results: Sequence[tuple[Delivery, Outcome]],
    backend: Backend,
    deadline: Deadline,
    *,
    delete: bool,
) -> set[str]:
    """Returns the ids that may leave the queue.

    The response deletes those. Set `delete` where the process may not live to give one.
    """
    settings = backend.settings
    # A record of another queue must not land in this queue's DLQ.
    ours = [each for each in results if settings.names_queue(each[0].queue_arn)]
    if settings.queue_url and len(ours) < len(results):
        log_trouble("foreign_queue", error="Records are not from SNOWFENCE_QUEUE_URL.")

    def call(action: str, url: str | None, entries: Entries) -> set[str]:
        return _call(action, url, entries, backend, deadline) if url and entries else set()

    leaving = {delivery.id for delivery, outcome in results if isinstance(outcome, Done)}
    if settings.dead_letter_queue_url:
        copies = _copies(ours, backend.now())
        leaving |= call("send_message_batch", settings.dead_letter_queue_url, copies)
    if delete:
        handles = {each.id: _handle(each) for each, _ in ours if each.id in leaving}
        call("delete_message_batch", settings.queue_url, handles)
    # Last, because a message that is visible again may start elsewhere at once.
    delays = {
        delivery.id: _handle(delivery)
        | {"VisibilityTimeout": min(outcome.delay_seconds, LONGEST_VISIBILITY_SECONDS)}
        for delivery, outcome in ours
        if isinstance(outcome, Failed | Deferred) and outcome.delay_seconds is not None
    }
    call("change_message_visibility_batch", settings.queue_url, delays)
    return leaving


def _handle(delivery: Delivery) -> dict[str, Any]:
    return {"ReceiptHandle": str(delivery.record.get("receiptHandle"))}


def _copies(results: Iterable[tuple[Delivery, Outcome]], now: float) -> Entries:
    copies: Entries = {}
    for delivery, outcome in results:
        if isinstance(outcome, DeadLetter):
            try:
                entry = dead_letter_entry(delivery, outcome, now)
                # SQS would refuse the whole call, and the neighbours' copies with it.
                if not entry["MessageBody"] or size_in_bytes(entry) > MOST_BYTES:
                    raise ValueError("SQS takes no message that is empty or over 1 MiB.")
                copies[delivery.id] = entry
            except Exception as error:
                log_trouble("sqs_call_failed", error, message_id=delivery.id)
    return copies


def _call(
    action: str, url: str, entries: Entries, backend: Backend, deadline: Deadline
) -> set[str]:
    """The ids whose entries SQS confirmed."""
    from concurrent.futures import ThreadPoolExecutor, wait

    def send(batch: Entries) -> list[str]:
        try:
            confirmed, refused = call_batch(method, url, batch)
            for id_, refusal in refused.items():
                log_trouble("sqs_call_failed", action=action, message_id=id_, code=refusal["Code"])
            return list(confirmed)
        except Exception as error:
            log_trouble("sqs_call_failed", error, action=action)
            return []

    # On threads, so that a stalled call or a huge batch cannot use up the time to respond.
    pool = ThreadPoolExecutor(_PARALLEL_CALLS)
    try:
        method = getattr(backend.sqs and backend.sqs(), action)
        calls = [pool.submit(send, batch) for batch in into_batches(entries)]
        answered, unanswered = wait(calls, timeout=deadline.remaining() / 2)
        if unanswered:
            log_trouble("sqs_call_failed", action=action, code="OutOfTime")
        return {message_id for each in answered for message_id in each.result()}
    except Exception as error:
        log_trouble("sqs_call_failed", error, action=action)
        return set()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
