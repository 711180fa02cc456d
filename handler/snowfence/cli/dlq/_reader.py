"""Reads each dead letter once. SQS has no peek, so what is read is hidden until the end."""

import math
import time
from collections.abc import Iterable, Iterator
from types import TracebackType
from typing import Any, Self

from snowfence.cli._batches import call_batches
from snowfence.cli._core import LONGEST_VISIBILITY_SECONDS, MOST_ENTRIES
from snowfence.cli._errors import AWS_ERRORS, explain
from snowfence.cli._interrupts import uninterrupted
from snowfence.cli._queues import Queue
from snowfence.cli._terminal import warn
from snowfence.cli._words import counted, duration
from snowfence.cli.dlq._letters import Letter, read_letter

_SHORTEST_HOLD_SECONDS = 120
# Even a long poll can come back empty while messages remain, so each try waits longer.
_POLL_SECONDS = (1, 2, 3)
_MOST_POLLS_OF_NEWCOMERS = 100


class Reader:
    """Yields what `queue` held when it was looked up, and keeps no body."""

    def __init__(self, sqs: Any, queue: Queue) -> None:
        self._sqs = sqs
        self._queue = queue
        self._handles: dict[str, str] = {}
        self._started_at = self._renew_at = self._hidden_until = time.monotonic()
        self._finished = False
        self.seen = 0
        self.newcomers = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with uninterrupted():
            why = ""
            try:
                self._release()
            except AWS_ERRORS as problem:
                why = f" {explain(problem)}"
            if self._handles and (seconds := self._hidden_until - time.monotonic()) > 0:
                hidden = counted(len(self._handles), "dead letter")
                warn(f"{hidden} may stay hidden for {duration(seconds)}. None is lost.{why}")

    @property
    def unseen(self) -> int:
        """About how many SQS never showed. 0 if the caller stopped reading first."""
        return max(0, self._queue.messages - self.seen) if self._finished else 0

    def batches(self) -> Iterator[list[Letter]]:
        empty_polls = newcomer_polls = 0
        while empty_polls < len(_POLL_SECONDS) and newcomer_polls < self._patience():
            letters, repeats = self._receive(_POLL_SECONDS[empty_polls])
            # By SQS's clock, not this machine's. It is what makes a redrive end.
            due = [each for each in letters if each.sent_at < self._queue.read_at + 1]
            self.seen += len(due)
            self.newcomers += len(letters) - len(due)
            if due:
                empty_polls = newcomer_polls = 0
                yield due
            elif letters:
                newcomer_polls += 1
            elif not repeats:
                if self.seen >= self._queue.messages and not self._any_visible():
                    break
                empty_polls += 1
        self._finished = True

    def keep_hidden(self) -> None:
        """Call it at least once a minute."""
        now = time.monotonic()
        if now < self._renew_at:
            return
        # Renewing all takes about as long as reading them did, so holds grow with the run.
        elapsed = now - self._started_at
        seconds = min(2 * elapsed, LONGEST_VISIBILITY_SECONDS - elapsed)
        seconds = max(seconds, _SHORTEST_HOLD_SECONDS)
        self._hidden_until, self._renew_at = now + seconds, now + seconds / 3
        # One that is refused comes round again, and is known by its id.
        list(self._hide(math.ceil(seconds)))

    def delete(self, ids: Iterable[str]) -> dict[str, str]:
        """Returns those that SQS refused, and why."""
        entries = {each: {"ReceiptHandle": self._handles[each]} for each in ids}
        refused: dict[str, str] = {}
        for reply in call_batches(self._sqs.delete_message_batch, self._queue.url, entries):
            refused |= reply.refused
            for each in reply.confirmed:
                del self._handles[each]
        return refused

    def _patience(self) -> int:
        return _MOST_POLLS_OF_NEWCOMERS if self.seen < self._queue.messages else len(_POLL_SECONDS)

    def _receive(self, wait_seconds: int) -> tuple[list[Letter], int]:
        """The letters that are new to this reader, and how many others came."""
        self.keep_hidden()
        # Stopped half-way, SQS would hide messages whose handles never got here.
        with uninterrupted():
            messages = self._sqs.receive_message(
                QueueUrl=self._queue.url,
                MaxNumberOfMessages=MOST_ENTRIES,
                WaitTimeSeconds=wait_seconds,
                VisibilityTimeout=max(1, math.ceil(self._hidden_until - time.monotonic())),
                MessageAttributeNames=["All"],
                MessageSystemAttributeNames=["All"],
            ).get("Messages", [])
            by_id = {each["MessageId"]: each for each in messages}
            new = [each for key, each in by_id.items() if key not in self._handles]
            self._handles.update((key, each["ReceiptHandle"]) for key, each in by_id.items())
        return [read_letter(each) for each in new], len(by_id) - len(new)

    def _any_visible(self) -> bool:
        name = "ApproximateNumberOfMessages"
        reply = self._sqs.get_queue_attributes(QueueUrl=self._queue.url, AttributeNames=[name])
        return int(reply["Attributes"][name]) > 0

    def _release(self) -> None:
        for each in self._hide(0):
            del self._handles[each]

    def _hide(self, seconds: int) -> Iterator[str]:
        """Yields the ids that SQS confirmed."""
        entries = {
            key: {"ReceiptHandle": handle, "VisibilityTimeout": seconds}
            for key, handle in self._handles.items()
        }
        method = self._sqs.change_message_visibility_batch
        for reply in call_batches(method, self._queue.url, entries):
            yield from reply.confirmed
