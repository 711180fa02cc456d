"""The copy of a message that goes to the dead-letter queue, and the reason that it carries."""

import json
from datetime import UTC, datetime
from typing import Any

from snowfence._decide.outcomes import DeadLetter
from snowfence._read.attributes import Attribute, read_attributes
from snowfence._read.event import Delivery
from snowfence._sqs_limits import MOST_ATTRIBUTES, MOST_BYTES, size_in_bytes

FAILURE_ATTRIBUTE = "snowfence.failure"


def dead_letter_entry(delivery: Delivery, outcome: DeadLetter, now: float) -> dict[str, Any]:
    """A SendMessageBatch entry, without its Id."""
    attributes = read_attributes(delivery.record.get("messageAttributes"))
    # SQS's own redrive brings the last reason back along with the message.
    attributes.pop(FAILURE_ATTRIBUTE, None)
    entry: dict[str, Any] = {
        "MessageBody": delivery.raw_body,
        "MessageAttributes": {name: each.for_sqs() for name, each in attributes.items()},
    }
    if trace_header := delivery.system_attribute("AWSTraceHeader"):
        header = Attribute("String", trace_header).for_sqs()
        entry["MessageSystemAttributes"] = {"AWSTraceHeader": header}
    if delivery.group_id:
        entry["MessageGroupId"] = delivery.group_id
    if delivery.fifo:
        entry["MessageDeduplicationId"] = delivery.id

    failure = Attribute("String", _failure_json(delivery, outcome, now)).for_sqs()
    explained = entry | {
        "MessageAttributes": entry["MessageAttributes"] | {FAILURE_ATTRIBUTE: failure}
    }
    fits = len(attributes) < MOST_ATTRIBUTES and size_in_bytes(explained) <= MOST_BYTES
    return explained if fits else entry


def _failure_json(delivery: Delivery, outcome: DeadLetter, now: float) -> str:
    failure = {
        "reason": outcome.reason,
        "error_type": outcome.error.type,
        "error": outcome.error.text,
        "attempts": outcome.attempt,
        "message_id": delivery.id,
        "failed_at": datetime.fromtimestamp(now, UTC).isoformat(timespec="seconds"),
    }
    return json.dumps(failure, separators=(",", ":"))
