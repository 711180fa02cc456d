"""SQS's batch calls, with each entry's result checked."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from snowfence.cli._core import Entries, call_batch, into_batches


class Reply(NamedTuple):
    confirmed: dict[str, str]
    """By the caller's key: the new message's id, if the call makes one."""
    refused: dict[str, str]
    """By the caller's key: why."""


def call_batches(method: Callable[..., Any], url: str, entries: Entries) -> Iterator[Reply]:
    for batch in into_batches(entries):
        successful, failed = call_batch(method, url, batch)
        confirmed = {key: each.get("MessageId", "") for key, each in successful.items()}
        why = {
            key: ": ".join(filter(None, (each["Code"], each.get("Message"))))
            for key, each in failed.items()
        }
        unconfirmed = [key for key in batch if key not in confirmed]
        yield Reply(confirmed, {key: why.get(key, "not confirmed") for key in unconfirmed})


def send_in_order(sqs: Any, url: str, entries: Entries, *, fifo: bool) -> Iterator[Reply]:
    """On FIFO, what follows a refused message in its group is not sent, and is in no reply."""
    waiting = dict(entries)
    while waiting:
        # One of a group at a time: within a call, SQS may refuse one entry and take the next.
        wave = _group_heads(waiting) if fifo else waiting
        stopped = set()
        for reply in call_batches(sqs.send_message_batch, url, wave):
            stopped |= {wave[key].get("MessageGroupId") for key in reply.refused}
            yield reply
        waiting = {
            key: entry
            for key, entry in waiting.items()
            if key not in wave and entry["MessageGroupId"] not in stopped
        }


def _group_heads(entries: Entries) -> Entries:
    heads: dict[str, str] = {}
    for key, entry in entries.items():
        heads.setdefault(entry["MessageGroupId"], key)
    return {key: entries[key] for key in heads.values()}
