"""What SQS accepts, and how to stay within it."""

from collections.abc import Iterator, Mapping
from typing import Any

MOST_ATTRIBUTES = 10
MOST_ENTRIES = 10
MOST_BYTES = 1024 * 1024
LONGEST_RETENTION_SECONDS = 14 * 24 * 3600
# SQS allows 12 hours from the receive, of which the batch window and the run have used some.
LONGEST_VISIBILITY_SECONDS = 12 * 3600 - 1800

Entries = dict[str, dict[str, Any]]
"""Batch entries, without their Ids, by message id."""


def size_in_bytes(entry: Mapping[str, Any]) -> int:
    """As SQS counts it: the body, and each attribute's name, type and value."""
    parts = [entry.get("MessageBody", "")]
    for name, fields in entry.get("MessageAttributes", {}).items():
        parts += [name, *fields.values()]
    return sum(len(part.encode() if isinstance(part, str) else part) for part in parts)


def into_batches(entries: Entries) -> Iterator[Entries]:
    batch: Entries = {}
    batch_bytes = 0
    for message_id, entry in entries.items():
        size = size_in_bytes(entry)
        if batch and (len(batch) == MOST_ENTRIES or batch_bytes + size > MOST_BYTES):
            yield batch
            batch, batch_bytes = {}, 0
        batch[message_id] = entry
        batch_bytes += size
    if batch:
        yield batch
