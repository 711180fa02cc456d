"""Reads a worker's queues and logs, and changes nothing in them."""

import json
import time
from collections.abc import Iterator
from typing import Any

from dev.emulator import Emulator

# Several times what anything here needs, since a busy machine is no fault of the worker's.
PATIENCE_SECONDS = 180


def polls() -> Iterator[None]:
    """Yields once a second, until patience runs out."""
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < give_up_at:
        yield
        time.sleep(1)


def depth(emulator: Emulator, queue_url: str) -> int:
    """How many messages the queue holds, hidden ones included."""
    counts = emulator.sqs.get_queue_attributes(
        QueueUrl=queue_url,
        AttributeNames=["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"],
    )["Attributes"]
    return int(counts["ApproximateNumberOfMessages"]) + int(
        counts["ApproximateNumberOfMessagesNotVisible"]
    )


def log_lines(emulator: Emulator, log_group_name: str) -> list[dict[str, Any]]:
    """The JSON lines, without Lambda's own."""
    pages = emulator.logs.get_paginator("filter_log_events").paginate(logGroupName=log_group_name)
    lines = (event["message"] for page in pages for event in page["events"])
    return [json.loads(line) for line in lines if line.startswith("{")]


def dead_letters(emulator: Emulator, queue_url: str) -> list[dict[str, Any]]:
    """Up to ten, each as its body and the fields of its `snowfence.failure`, if it has one."""
    reply = emulator.sqs.receive_message(
        QueueUrl=queue_url,
        MaxNumberOfMessages=10,
        VisibilityTimeout=0,
        MessageAttributeNames=["All"],
    )
    letters = []
    for message in reply.get("Messages", []):
        attribute = message.get("MessageAttributes", {}).get("snowfence.failure")
        failure = json.loads(attribute["StringValue"]) if attribute else {}
        # One that SQS itself moved has no reason, and keeps its id.
        letters.append({"message_id": message["MessageId"], "body": message["Body"], **failure})
    return letters
