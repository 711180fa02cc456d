"""A Lambda process on virtual time: it can be slow, time out and die, all at no cost."""

import signal
import threading
import time
from typing import Any

from snowfence._edge.deadline import Deadline
from snowfence.testing._events import Context


class Died(BaseException):
    """Unwinds code that a real process would simply have stopped running."""


class VirtualClock:
    """Runs with real time, and jumps over the waits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def advance(self, seconds: float) -> None:
        with self._lock:
            self._offset += max(0, seconds)


class Process(Context):
    """The context of one invocation. With no time left it is dead, and nothing it does counts."""

    def __init__(self, timeout_seconds: float, clock: VirtualClock) -> None:
        super().__init__(timeout_seconds, now=clock.now)
        self._clock = clock
        self._deadline = Deadline(self)

    @property
    def alive(self) -> bool:
        return self.get_remaining_time_in_millis() > 0

    def crash(self) -> None:
        self._ends_at = self._clock.now()
        raise Died

    def sleep(self, seconds: float) -> None:
        wake_at = self._clock.now() + seconds
        if seconds >= self._deadline.left() and _alarm_is_set():
            self._clock.advance(self._deadline.left())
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
    return (
        hasattr(signal, "getitimer")
        and threading.current_thread() is threading.main_thread()
        and getattr(signal.getsignal(signal.SIGALRM), "__module__", "") == "snowfence._run.calling"
    )
