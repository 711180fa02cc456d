"""What can become of a message in one invocation."""

from typing import Literal, NamedTuple

Reason = Literal["rejected", "exhausted", "timed_out", "crashed"]


class Error(NamedTuple):
    """A failure in words that are safe to log and to send to SQS."""

    type: str | None
    text: str | None
    traceback: str | None = None


class Done(NamedTuple):
    duplicate: bool = False


class Failed(NamedTuple):
    """It ran, and that counts against it."""

    reason: Reason
    """What its dead letter would have said, had this been the last attempt."""
    attempt: int
    error: Error
    delay_seconds: int


class DeadLetter(NamedTuple):
    reason: Reason
    attempt: int
    error: Error


class Deferred(NamedTuple):
    """It goes back through no fault of its own, and keeps its attempts."""

    reason: Literal["out_of_time", "behind_failure", "key_busy", "early", "ledger_unreachable"]
    delay_seconds: int | None = 1
    """None leaves the queue's visibility timeout in force."""


Outcome = Done | Failed | DeadLetter | Deferred

OUT_OF_TIME = Deferred("out_of_time")
BEHIND_FAILURE = Deferred("behind_failure")
LEDGER_UNREACHABLE = Deferred("ledger_unreachable", delay_seconds=None)
