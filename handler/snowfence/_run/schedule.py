"""Tracks which messages of a batch wait, run or have an outcome. Any thread may call it."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence

from snowfence._decide.outcomes import (
    BEHIND_FAILURE,
    LEDGER_UNREACHABLE,
    OUT_OF_TIME,
    Deferred,
    Done,
    Outcome,
)
from snowfence._read.event import Delivery


class Schedule:
    def __init__(self, lanes: Sequence[Sequence[Delivery]], patience_seconds: float) -> None:
        self._lock = threading.Lock()
        self._lanes = deque(lanes)
        self._waiting = {delivery.id: delivery for lane in self._lanes for delivery in lane}
        self._results: list[tuple[Delivery, Outcome]] = []
        # Once set, nothing more starts, and this is the outcome of whatever still waits.
        self._halt: Deferred | None = None
        # A first message that has been here before may be a suspect, which would never be alone
        # if other workers raced ahead. They wait until that is known.
        self._first = lanes[0][0] if lanes and lanes[0][0].receive_count > 1 else None
        self._first_is_known = threading.Event()
        self._patience_seconds = patience_seconds
        self._runs = 0
        self._seconds_run = 0.0
        self.running: set[str] = set()
        self.suspect: Delivery | None = None

    def next_lane(self) -> Sequence[Delivery] | None:
        with self._lock:
            return self._lanes.popleft() if self._lanes and not self._halt else None

    def start(self, delivery: Delivery, seconds_left: float) -> bool:
        if self._first and delivery is not self._first:
            self._first_is_known.wait(self._patience_seconds)
            self._first = None
        with self._lock:
            mean_seconds = self._seconds_run / self._runs if self._runs else 0
            if seconds_left <= mean_seconds:
                self._halt = self._halt or OUT_OF_TIME
            if self._halt:
                return False
            del self._waiting[delivery.id]
            self.running.add(delivery.id)
            return True

    def note_no_suspect(self) -> None:
        if self._first:
            self._first_is_known.set()

    def note_run(self, seconds: float) -> None:
        with self._lock:
            self._runs += 1
            self._seconds_run += seconds

    def set_aside(self, suspect: Delivery) -> None:
        """Halts the batch, so that the first suspect found can run alone."""
        with self._lock:
            self._halt = self._halt or OUT_OF_TIME
            if self.suspect is None:
                self.suspect = suspect
            else:
                self.running.remove(suspect.id)
                self._results.append((suspect, OUT_OF_TIME))
        self._first_is_known.set()

    def finish(self, delivery: Delivery, outcome: Outcome, followers: Iterable[Delivery]) -> None:
        with self._lock:
            self.running.remove(delivery.id)
            self._results.append((delivery, outcome))
            if outcome is OUT_OF_TIME or outcome is LEDGER_UNREACHABLE:
                self._halt = self._halt or outcome
            elif not isinstance(outcome, Done):
                held = [each for each in followers if self._waiting.pop(each.id, None)]
                self._results += [(each, BEHIND_FAILURE) for each in held]

    def take_results(self) -> list[tuple[Delivery, Outcome]]:
        """Halts the batch, and hands over, once, the outcome of all that is not running."""
        with self._lock:
            self._halt = self._halt or OUT_OF_TIME
            results = self._results + [(each, self._halt) for each in self._waiting.values()]
            self._results, self._waiting = [], {}
            return results
