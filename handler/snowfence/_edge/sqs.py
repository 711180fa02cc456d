"""SQS's batch calls. Nothing here raises."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from snowfence._decide.commands import CallSqs, Warned
from snowfence._edge.process import Process
from snowfence._read.describe import summarize
from snowfence._sqs_limits import Entries, call_batch, into_batches


class Sqs(Protocol):
    """The part of boto3's SQS client that a worker uses."""

    def send_message_batch(self, **request: Any) -> Mapping[str, Any]: ...
    def delete_message_batch(self, **request: Any) -> Mapping[str, Any]: ...
    def change_message_visibility_batch(self, **request: Any) -> Mapping[str, Any]: ...


def call_sqs(
    request: CallSqs, sqs: Callable[[], Sqs], process: Process, warn: Callable[[Warned], None]
) -> set[str]:
    """The ids whose entries SQS confirmed."""

    def failed(error: Exception | None = None, **fields: object) -> list[str]:
        described = None if error is None else summarize(error)
        warn(Warned("sqs_call_failed", described, {"action": request.action, **fields}))
        return []

    def send(batch: Entries) -> list[str]:
        try:
            confirmed, refused = call_batch(method, request.url, batch)
        except Exception as error:
            return failed(error)
        for message_id, refusal in refused.items():
            failed(message_id=message_id, code=refusal.get("Code"))
        return list(confirmed)

    try:
        method = getattr(sqs(), request.action)
        calls = [partial(send, batch) for batch in into_batches(request.entries)]
        answers = process.within(request.within_seconds, calls)
    except Exception as error:
        return set(failed(error))
    if None in answers:
        failed(code="OutOfTime")
    return {message_id for each in answers for message_id in each or ()}
