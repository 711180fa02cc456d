"""One invocation: runs the lanes, then any suspect, and settles what became of each message."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, NamedTuple

from snowfence._decide.outcomes import DeadLetter, Deferred, Done, Failed
from snowfence._edge.backend import Backend
from snowfence._edge.deadline import Deadline
from snowfence._edge.ledger import Suspect
from snowfence._edge.logs import log_dead_letter, log_outcome, log_trouble, tag_log_lines
from snowfence._edge.metrics import emit_metrics
from snowfence._edge.settling import settle
from snowfence._read.decoding import Decoder
from snowfence._read.event import Delivery, into_lanes
from snowfence._run.attempts import Attempts, Ready
from snowfence._run.calling import Caller
from snowfence._run.schedule import Schedule

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Worker(NamedTuple):
    """A decorated function and its options. It holds nothing about any message."""

    decoder: Decoder
    caller: Caller
    fifo_stop: str
    concurrency: int
    threads: Executor | None


class Invocation:
    def __init__(
        self, worker: Worker, deliveries: Sequence[Delivery], backend: Backend, context: Any
    ) -> None:
        self._worker = worker
        self._deliveries = deliveries
        self._backend = backend
        self._deadline = Deadline(context)
        self._attempts = Attempts(worker.decoder, worker.caller, backend, context, self._deadline)
        lanes = into_lanes(deliveries, fifo_stop=worker.fifo_stop)
        self._schedule = Schedule(lanes, patience_seconds=self._deadline.usable / 10)
        self._settling = threading.Lock()
        self._leaving: set[str] = set()

    def run(self) -> list[str]:
        """The ids that stay in the queue, in batch order."""
        watchdog = threading.Timer(self._deadline.usable + self._deadline.reserve / 4, self._rescue)
        watchdog.start()
        try:
            self._on_workers(self._run_lanes, len(self._deliveries))
            if suspect := self._schedule.suspect:
                self._settle(delete=True)
                self._on_workers(lambda: copy_context().run(self._run, suspect, (), alone=True), 1)
        finally:
            watchdog.cancel()
            watchdog.join()
        self._settle(delete=False)
        return [each.id for each in self._deliveries if each.id not in self._leaving]

    def _on_workers(self, work: Callable[[], object], most: int) -> None:
        if self._worker.threads is None:
            work()
            return
        workers = range(min(most, self._worker.concurrency))
        jobs = [self._worker.threads.submit(copy_context().run, work) for _ in workers]
        # With no timeout: a thread that was frozen by the response would wake in a later batch.
        for error in [job.exception() for job in jobs]:
            if error is not None:
                raise error

    def _run_lanes(self) -> None:
        while lane := self._schedule.next_lane():
            remaining = iter(lane)
            for delivery in remaining:
                started = self._schedule.start(delivery, self._deadline.left())
                # A context of its own, so that log keys do not pass from message to message.
                if not (started and copy_context().run(self._run, delivery, remaining)):
                    break

    def _run(
        self, delivery: Delivery, followers: Iterable[Delivery], *, alone: bool = False
    ) -> bool:
        """Whether the message's lane may go on."""
        tag_log_lines(delivery)
        seconds_left = self._deadline.left()
        step = self._attempts.admit(delivery, alone=alone)
        if isinstance(step, Suspect):
            self._schedule.set_aside(delivery)
            return False
        self._schedule.note_no_suspect()
        outcome = self._attempts.run(step) if isinstance(step, Ready) else step
        if not isinstance(outcome, Deferred):
            # At once, since the next message may kill the process.
            log_outcome(delivery, outcome)
        if isinstance(outcome, Failed | DeadLetter):
            # Thousands of tracebacks would not fit in a small function's memory.
            outcome = outcome._replace(error=outcome.error._replace(traceback=None))
        self._backend.observe(delivery, outcome)
        # Before the ledger is told: if that call stalls, the watchdog still settles the message.
        self._schedule.finish(delivery, outcome, followers)
        if isinstance(step, Ready):
            self._attempts.record(step.claim, outcome)
            self._schedule.note_run(seconds_left - self._deadline.left())
        return isinstance(outcome, Done)

    def _rescue(self) -> None:
        """Code that cannot be interrupted is running into Lambda's timeout. Save the rest."""
        for message_id in list(self._schedule.running):
            log_trouble("message_overdue", message_id=message_id)
        self._settle(delete=True)

    def _settle(self, *, delete: bool) -> None:
        with self._settling:
            results = self._schedule.take_results()
            if not results:
                return
            leaving = settle(results, self._backend, self._deadline, delete=delete)
            self._leaving |= leaving
            in_time = self._deadline.while_time_lasts
            durations_ms, users_metrics = self._attempts.take_measurements()
            queue_name = self._deliveries[0].queue_name
            emit_metrics(
                queue_name, results, leaving, in_time(durations_ms), in_time(users_metrics)
            )
            for delivery, outcome in in_time(results):
                if isinstance(outcome, Deferred):
                    log_outcome(delivery, outcome)
                elif isinstance(outcome, DeadLetter) and delivery.id in leaving:
                    log_dead_letter(delivery, outcome)
