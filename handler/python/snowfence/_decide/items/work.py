"""Work: whether a key is done or running, and how its messages have fared."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from snowfence._decide.items.history import FRESH, History
from snowfence._decide.items.step import Step, merged
from snowfence._decide.outcomes import DeadLetter, Failed, Held, Outcome
from snowfence._queue_timing import key_memory_seconds, letter_life_seconds
from snowfence._read.describe import Error
from snowfence._settings import Settings
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

# Keeps an item far below DynamoDB's 400 KB however many messages fail under one key.
_MOST_HISTORIES = 500
# Enough to search the logs by, while the item stays within one write unit.
_MOST_HISTORIES_WHEN_DONE = 3
_CRASH = "The process died, or Lambda's timeout ended it, while this message ran alone."


class Work(NamedTuple):
    done: bool = False
    lease_until: float = 0
    messages: Mapping[str, History] = {}
    fingerprint: str | None = None
    """A hash of the payload that it was done with."""
    done_at: float = 0
    done_by: str | None = None
    steps: Mapping[str, Step] = {}
    """Its latest steps by name, until it is done."""
    step_pages: tuple[str, ...] = ()
    """The names of the items that hold its earlier steps."""
    steps_by: str | None = None
    """The message whose payload its steps belong to."""
    steps_fingerprint: str | None = None
    """Apart from `fingerprint`, which earlier releases take for a sign that the work is done."""
    tenant: str | None = None
    edit: str | None = None
    """A hash of the body that an operator is sending in place of that message."""
    edited_at: float = 0
    kept_until: int = 0
    """Until when a dead letter in the archive may come back with this key."""
    succeeded_from: float = 0
    """For a `coalesce` job, which is never done: when its last run that succeeded began."""
    undone_by: str | None = None
    """The message whose `on_dead_letter` may have undone its steps. No other goes on from them."""

    @property
    def has_steps(self) -> bool:
        return bool(self.steps or self.step_pages)

    @property
    def needs_format_2(self) -> bool:
        """Whether release 0.3.0 would misread it, and so repeat a step or replay a wrong result."""
        return bool(self.step_pages) or any(step.needs_format_2 for step in self.steps.values())

    def is_free(self, now: float) -> bool:
        """Whether the work is still to do, and nobody has a claim on it."""
        return not self.done and self.lease_until <= now


def work_id(queue_name: str, key: str) -> str:
    import hashlib  # It loads OpenSSL, which a handler with no ledger never needs.

    return hashlib.sha256(f"{queue_name}\n{key}".encode(errors="surrogatepass")).hexdigest()


def decoding_id(queue_name: str, message_id: str) -> str:
    """The id of the item that a message claims while it is decoded. No key's hash can spell it."""
    return f"decoding#{work_id(queue_name, message_id)}"


def key_life_seconds(work: Work, settings: Settings, now: float) -> float:
    """How long a key's item is kept after a write."""
    seconds = max(settings.idempotency_ttl_seconds, work.kept_until - now)
    if work.done:
        return seconds
    letter_life = letter_life_seconds(settings.dead_letter_retention_seconds)
    if work.has_steps and letter_life > LONGEST_RETENTION_SECONDS:
        # Its message may wait in the queue, then as a dead letter, and again after a redrive.
        return max(seconds, key_memory_seconds(LONGEST_RETENTION_SECONDS, letter_life))
    # Its counts must last as long as a message can.
    return max(seconds, LONGEST_RETENTION_SECONDS)


def is_decoding_id(item_id: str) -> bool:
    return item_id.startswith("decoding#")


def hash_of_error(error: Error) -> str | None:
    """The same for errors of one type, whose texts tend to hold ids and times."""
    return work_id("", error.type)[:8] if error.type else None


def last_failure(history: History) -> DeadLetter:
    error = Error(history.error_type, _CRASH if history.suspect else None)
    return DeadLetter(history.ending or "exhausted", history.attempts, error)


def if_it_dies(history: History, now: float, retry_at: float | None, part: int) -> History:
    """What a claim writes. A dead process writes nothing, so the death is recorded in advance.

    Only a run alone has a `retry_at`. In company the death may be a neighbour's doing, and is free.
    """
    attempts, since = history.attempts + (retry_at is not None), history.since or now
    return history._replace(
        attempts=attempts,
        not_before=retry_at or 0,
        ending="crashed",
        error_type=None,
        since=since,
        ran_at=now,
        part=part,
        error_hash=None,
        ran_seconds=0,
        cause=None,
        delay_was_asked_for=False,
        between_steps=False,
    )


def after(history: History, outcome: Outcome | None, now: float) -> History:
    """The history of a message whose run has ended in `outcome`."""
    if not isinstance(outcome, Failed | DeadLetter | Held):
        return history
    failure = outcome.failure if isinstance(outcome, Held) else outcome
    history = history._replace(
        ending=failure.reason,
        error_type=failure.error.type,
        error_hash=hash_of_error(failure.error) or history.error_hash,
    )
    if isinstance(outcome, Held):
        # After an outage, rows go together again.
        may_regroup = outcome.reason in ("outage", "unavailable") and failure.reason != "crashed"
        return history._replace(
            attempts=outcome.attempts,
            not_before=now + outcome.delay_seconds if outcome.enforce_delay else 0,
            delay_was_asked_for=outcome.enforce_delay,
            since=history.since if outcome.attempts else 0,
            hold_state=outcome.reason,
            held_since=history.troubled_since,
            part=0 if may_regroup else history.part,
            unavailable_attempts=0 if outcome.reason == "outage" else history.unavailable_attempts,
        )
    return history._replace(
        attempts=outcome.attempt,
        not_before=now + outcome.delay_seconds if isinstance(outcome, Failed) else 0,
        delay_was_asked_for=isinstance(outcome, Failed) and outcome.delay_was_asked_for,
        # Once released, it must not be held again at its last attempt.
        hold_state="released" if history.hold_state == "released" else None,
    )


def finished(
    work: Work, message_id: str, before: History, fingerprint: str | None, now: float
) -> Work:
    """The work, done. It keeps the last few failures, which an operator may ask about."""
    histories = {**work.messages, message_id: before}
    failed = [
        (id_, history)
        for id_, history in histories.items()
        if history.attempts or history.error_type
    ]
    failed.sort(key=lambda pair: pair[1].ran_at)
    kept = {
        id_: History(history.attempts, ending=history.ending, error_type=history.error_type)
        for id_, history in failed[-_MOST_HISTORIES_WHEN_DONE:]
    }
    return Work(True, 0, kept, fingerprint, now, message_id, kept_until=work.kept_until)


def caught_up(work: Work, message_id: str) -> Work:
    """The work of a `coalesce` job after that message's success. It covers those that failed."""
    return Work(succeeded_from=work.messages[message_id].ran_at)


def with_steps(work: Work, steps: Mapping[str, Step]) -> Work:
    """The work with those steps too. One that it has already, and that has got as far, stays."""
    return work._replace(steps=merged([work.steps, steps])) if steps and not work.done else work


def with_holds(work: Work, holds: Mapping[str, Held], now: float) -> Work:
    """The work, with those of its messages held whose failures have been recorded already."""
    for message_id, held in () if work.done else holds.items():
        history = after(work.messages.get(message_id, FRESH), held, now)
        work = with_history(work, message_id, history, work.lease_until)
    return work


def with_given_up(work: Work, message_ids: Iterable[str]) -> Work:
    """The work before those messages' hooks are sent. Only one of them may undo its steps."""
    for message_id in message_ids:
        history = work.messages.get(message_id, FRESH)
        if not (history.is_given_up or work.undone_by):
            history = history._replace(is_given_up=True)
            work = with_history(work, message_id, history, work.lease_until)
            work = work._replace(undone_by=message_id if work.has_steps else None)
    return work


def with_history(work: Work, message_id: str, history: History, lease_until: float) -> Work:
    others = [pair for pair in work.messages.items() if pair[0] != message_id]
    if len(others) >= _MOST_HISTORIES:
        others = _worth_keeping(others)
    return work._replace(lease_until=lease_until, messages=dict([*others, (message_id, history)]))


def _worth_keeping(histories: list[tuple[str, History]]) -> list[tuple[str, History]]:
    """As many of the histories as leave room for one more.

    Half are those nearest their last attempt, so that a flood of failing twins still drains. The
    rest are those that ran last, so that messages which have left never crowd out a new one.
    """

    def progress(pair: tuple[str, History]) -> tuple[bool, int]:
        will_return = bool(pair[1].not_before or pair[1].hold_state)
        return will_return, pair[1].attempts

    half = _MOST_HISTORIES // 2
    ranked = sorted(histories, key=progress, reverse=True)
    latest = sorted(ranked[half:], key=lambda pair: pair[1].ran_at)
    return ranked[:half] + latest[-(half - 1) :]
