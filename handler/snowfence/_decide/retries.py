"""Decides what a failure costs: another attempt after a delay, or the dead-letter queue."""

import math

from snowfence._decide.describe import describe
from snowfence._decide.outcomes import DeadLetter, Error, Failed, Reason
from snowfence._errors import Reject, Retry
from snowfence._settings import Settings
from snowfence._sqs_limits import LONGEST_VISIBILITY_SECONDS

_MOST_JITTER = 0.25


def backoff_seconds(attempt: int, settings: Settings, jitter: float = 0) -> int:
    """The wait after `attempt`. With `jitter` (0 to 1) at 0, the waits add up to the window."""
    waits = settings.max_attempts - 1
    if attempt > waits:
        return 0
    # Cubic weights: a blip is retried soon, and an outage gets most of the window.
    total_weight = (waits * (waits + 1) // 2) ** 2
    seconds = settings.retry_window_seconds * attempt**3 / total_weight
    return math.ceil(seconds * (1 + _MOST_JITTER * jitter))


def after_exception(
    exception: BaseException, attempt: int, settings: Settings, jitter: float
) -> Failed | DeadLetter:
    # A TaskGroup wraps even a lone Retry, or nothing but Rejects.
    while isinstance(exception, BaseExceptionGroup) and (
        len(exception.exceptions) == 1 or exception.split(Reject)[1] is None
    ):
        exception = exception.exceptions[0]
    error = describe(exception)
    if isinstance(exception, Reject):
        return DeadLetter("rejected", attempt, error)
    asked = getattr(exception, "after_seconds", None) if isinstance(exception, Retry) else None
    if isinstance(asked, int | float):
        delay = math.ceil(min(max(0, asked), LONGEST_VISIBILITY_SECONDS))
    else:
        delay = backoff_seconds(attempt, settings, jitter)
    return _counted("exhausted", error, attempt, settings, delay)


def after_timeout(
    seconds: float, traceback: str | None, attempt: int, settings: Settings, jitter: float
) -> Failed | DeadLetter:
    text = f"Still running after {seconds:.1f} s, when the invocation's time ran out."
    delay = backoff_seconds(attempt, settings, jitter)
    return _counted("timed_out", Error("TimeoutError", text, traceback), attempt, settings, delay)


def _counted(
    reason: Reason, error: Error, attempt: int, settings: Settings, delay_seconds: int
) -> Failed | DeadLetter:
    if attempt >= settings.max_attempts:
        return DeadLetter(reason, attempt, error)
    return Failed(reason, attempt, error, delay_seconds)
