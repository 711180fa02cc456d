"""What the ledger holds for one key, and the pure rules that read and change it."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from snowfence._decide.outcomes import DeadLetter, Deferred, Done, Error, Failed, Outcome, Reason

# Keeps an item far below DynamoDB's 400 KB however many messages fail under one key.
_MOST_HISTORIES = 500
_CRASH = "The process died, or Lambda's timeout ended it, while this message ran alone."


class History(NamedTuple):
    """One message's runs under a key."""

    attempts: int = 0
    not_before: float = 0
    ending: Reason | None = None
    """How its last run ended. "crashed" makes it a suspect."""
    error_type: str | None = None


class Entry(NamedTuple):
    token: str = ""
    """New on every write. A write names the token that it expects to replace."""
    expires_at: int = 0
    done: bool = False
    lease_until: float = 0
    histories: Mapping[str, History] = MappingProxyType({})


def admit(entry: Entry, message_id: str, now: float, max_attempts: int) -> Outcome | History:
    """The message's history if it may run now, and otherwise its outcome."""
    history = entry.histories.get(message_id, History())
    if entry.done:
        return Done(duplicate=True)
    if entry.lease_until > now:
        return Deferred("key_busy", math.ceil(entry.lease_until - now))
    if history.attempts >= max_attempts:
        error = Error(history.error_type, _CRASH if history.ending == "crashed" else None)
        return DeadLetter(history.ending or "exhausted", history.attempts, error)
    if history.not_before > now:
        return Deferred("early", math.ceil(history.not_before - now))
    return history


def if_it_dies(history: History, *, alone: bool, retry_at: float) -> History:
    """What a claim writes. A dead process writes nothing, so the death is recorded in advance.

    In company, the death may be a neighbour's doing, and costs no attempt.
    """
    if alone:
        return History(history.attempts + 1, retry_at, "crashed")
    return History(history.attempts, ending="crashed")


def leased(entry: Entry, message_id: str, history: History, until: float) -> Entry:
    others = [each for each in entry.histories.items() if each[0] != message_id]
    # Those nearest their last attempt are kept, so that a flood of them still drains.
    others.sort(key=lambda each: each[1].attempts, reverse=True)
    histories = dict([*others[: _MOST_HISTORIES - 1], (message_id, history)])
    return entry._replace(lease_until=until, histories=histories)


def recorded(entry: Entry, message_id: str, before: History, outcome: Outcome, now: float) -> Entry:
    match outcome:
        case Done():
            return Entry(done=True)
        case Failed(reason, attempt, error, delay_seconds):
            history = History(attempt, now + delay_seconds, reason, error.type)
        case DeadLetter(reason, attempt, error):
            history = History(attempt, 0, reason, error.type)
        case Deferred():
            history = before
    return entry._replace(lease_until=0, histories={**entry.histories, message_id: history})
