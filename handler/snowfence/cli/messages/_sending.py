"""Turns inputs into entries that SQS will take, or says why one cannot be sent."""

import re
import uuid
from typing import Any

from snowfence.cli._core import ILLEGAL_CHARACTER, read_attributes, read_event, size_in_bytes
from snowfence.cli._errors import CommandError
from snowfence.cli._queues import Queue
from snowfence.cli.messages._inputs import Input

_GROUP = re.compile("[!-~]{1,128}")


def entry_for(message: Input, queue: Queue, group: str | None) -> dict[str, Any]:
    """A SendMessageBatch entry, without its Id."""
    (delivery,) = read_event({"Records": [message.record]})
    body = delivery.raw_body
    group = delivery.group_id if group is None else group
    given = read_attributes(delivery.record.get("messageAttributes"))
    attributes = {name: each.for_sqs() for name, each in given.items()}
    entry: dict[str, Any] = {"MessageBody": body, "MessageAttributes": attributes}
    if not body:
        problem = "is empty, which SQS does not allow. Give it a body"
    elif illegal := re.search(ILLEGAL_CHARACTER, body):
        problem = f"holds U+{ord(illegal[0]):04X}, which SQS does not allow. Remove or escape it"
    elif (size := size_in_bytes(entry)) > queue.most_bytes:
        problem = f"has {size:,} bytes, and {queue.name} takes {queue.most_bytes:,}. Shorten it"
    elif group is None and queue.fifo:
        problem = f"needs a group, since {queue.name} is a FIFO queue. Pass --group NAME"
    elif group is not None and not _GROUP.fullmatch(group):
        problem = f"has the group {group!r}. Use 1 to 128 ASCII characters, with no spaces"
    else:
        if group:
            entry["MessageGroupId"] = group
        if queue.fifo:
            # Else SQS would silently drop the same body sent twice in five minutes.
            entry["MessageDeduplicationId"] = str(uuid.uuid4())
        return entry
    raise CommandError(f"Nothing was sent: {message.label} {problem}.")
