"""Calls user code so that nothing it raises escapes, and interrupts it where Python can."""

import signal
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any, NamedTuple, Protocol, TypeVar

from snowfence._edge.deadline import Deadline
from snowfence._read.message import Message

T = TypeVar("T")


class Call(NamedTuple):
    seconds_allowed: float
    interrupted: bool = False
    exception: BaseException | None = None
    value: Any = None


class Caller(Protocol):
    """All that differs between a `def` and an `async def`."""

    def host(self, engine: Callable[[], T]) -> T:
        """Run one invocation's engine."""

    def call(self, message: Message[Any], deadline: Deadline) -> Call:
        """Run the handler on one message, and return only when it has stopped."""


class SyncCaller:
    def __init__(self, function: Callable[[Message[Any]], object]) -> None:
        self._function = function

    def host(self, engine: Callable[[], T]) -> T:
        return engine()

    def call(self, message: Message[Any], deadline: Deadline) -> Call:
        return guarded(lambda: refuse_unfinished(self._function(message)), deadline)


class Interrupted(BaseException):
    """Not an Exception, so that `except Exception` in user code lets it through."""


def refuse_unfinished(result: object) -> None:
    """The work that such a result stands for has not happened."""
    if result is None:
        return
    future = type(result).__module__.startswith("concurrent.futures")
    if future or isinstance(result, Awaitable | Generator | AsyncGenerator):
        for stop in ("cancel", "close"):
            if callable(getattr(result, stop, None)):
                getattr(result, stop)()
        raise TypeError(
            f"The handler returned a {type(result).__name__} that nobody awaited or iterated. "
            "Make it an `async def` that awaits its work, and do not use yield."
        )


def guarded(work: Callable[[], object], deadline: Deadline) -> Call:
    seconds = deadline.left()
    if seconds <= 0:
        return Call(seconds, interrupted=True)
    alarm = _Alarm(seconds, deadline)
    try:
        try:
            alarm.arm()
            value = work()
        finally:
            alarm.armed = False
    except BaseException as exception:
        return Call(seconds, alarm.rang, exception)
    finally:
        alarm.restore()
    # Code that swallowed the interruption may have skipped half of its work.
    return Call(seconds, alarm.rang, value=value)


def can_interrupt() -> bool:
    """A timer signal reaches only the main thread, and Windows has none."""
    return hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()


class _Alarm:
    def __init__(self, seconds: float, deadline: Deadline) -> None:
        self._seconds = seconds
        self._deadline = deadline
        self._due = time.monotonic() + seconds
        self._usable = can_interrupt()
        self._their_handler: Any = None
        self._their_timer = (0.0, 0.0)
        self.armed = False
        self.rang = False

    def arm(self) -> None:
        if self._usable:
            self._their_handler = signal.signal(signal.SIGALRM, self._ring)
            self.armed = True
            self._their_timer = signal.setitimer(signal.ITIMER_REAL, self._seconds)

    def restore(self) -> None:
        if self._usable:
            signal.setitimer(signal.ITIMER_REAL, *self._their_timer)
            signal.signal(signal.SIGALRM, self._their_handler or signal.SIG_DFL)

    def _ring(self, number: int, frame: object) -> None:
        early = time.monotonic() < self._due and self._deadline.left() > 0
        if early and callable(self._their_handler):
            # User code set the timer for a timeout of its own.
            self._their_handler(number, frame)
        elif self.armed:
            self.armed, self.rang = False, True
            raise Interrupted
