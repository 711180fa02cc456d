"""A Lambda process on virtual time: it can be slow, time out and die, all at no cost."""

import signal
import threading
import time
from typing import Any

from snowfence._edge.deadline import Deadline
from snowfence._run.calling import can_interrupt
from snowfence.testing._events import Context


class Died(BaseException):
    """Unwinds code that a real process would simply have stopped running."""


class VirtualClock:
    """Moves only when told to, so that a test takes the same course on every run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._now = float(int(time.time()))

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._now += max(0, seconds)


class Process(Context):
    """The context of one invocation. With no time left it is dead, and nothing it does counts."""

    def __init__(self, timeout_seconds: float, clock: VirtualClock) -> None:
        super().__init__(timeout_seconds, now=clock.now)
        self._clock = clock
        self._deadline = Deadline(self)

    @property
    def alive(self) -> bool:
        # The deadline heeds real time too, for a handler that really waits.
        return self._deadline.remaining() > 0

    def crash(self) -> None:
        self._ends_at = self._clock.now()
        raise Died

    def sleep(self, seconds: float) -> None:
        wake_at = self._clock.now() + seconds
        alarm_at = self._ends_at - self._deadline.reserve
        if wake_at >= alarm_at and _alarm_is_set():
            self._clock.advance(alarm_at - self._clock.now())
            signal.raise_signal(signal.SIGALRM)
        self._clock.advance(min(wake_at, self._ends_at) - self._clock.now())
        if not self.alive:
            raise Died

    def connected_to(self, service: object) -> Any:
        return _Connection(self, service)


class _Connection:
    def __init__(self, process: Process, service: object) -> None:
        self._process = process
        self._service = service

    def __getattr__(self, name: str) -> Any:
        if not self._process.alive:
            raise ConnectionError("The simulated process is dead.")
        return getattr(self._service, name)


def _alarm_is_set() -> bool:
    handler = signal.getsignal(signal.SIGALRM) if can_interrupt() else None
    return getattr(handler, "__module__", None) == can_interrupt.__module__
