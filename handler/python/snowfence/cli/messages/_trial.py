"""Tries messages on the test kit's queue, and tells each one's fate as soon as it is known."""

import faulthandler
import time
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from snowfence._decide.facts import Facts, Ran
from snowfence._decide.items.breaker import Breaker
from snowfence._decide.items.history import History
from snowfence._decide.notes import Concluded, Counted, Settled
from snowfence._decide.outcomes import DeadLetter, Done, Failed, Fault, Held
from snowfence._decide.pacing import Life
from snowfence._decide.policy import after_run
from snowfence._edge.observing import Raised
from snowfence._options import Route
from snowfence._read.describe import Error
from snowfence._read.event import Delivery
from snowfence._settings import with_attempts
from snowfence.cli.messages._loading import failed_ids
from snowfence.testing import Queue
from snowfence.testing._simulation import Call

_LOST = "It is not done, but the response does not list it. Return snowfence's response as it is."
_REPORTED = "The handler reported it as failed."


class Trial(Queue):
    """The kit skips every wait. Those for a rate are made real, as the provider's limit is."""

    def __init__(
        self,
        handler: Callable[[Any, Any], Any],
        tell: Callable[..., None],
        *,
        interval: float,
        just_called: bool,
        **options: Any,
    ) -> None:
        # No holds: three messages that fail here are no outage. Real calls need the real time.
        super().__init__(self._call, hold_seconds=0, patch_clock=False, **options)
        self.simulation.observers.append(self._note)
        self.simulation.interceptors.append(self._really_pause)
        self._children: Counter[str] = Counter()
        self.simulation.catcher.on_caught.append(lambda _, job: self._children.update([job.job]))
        self._tried = handler
        self._deployed = Queue(handler, **options).simulation.settings
        self._max_attempts = options["max_attempts"]
        self._interval = interval
        self._just_called = just_called
        self._slots_end_at = 0.0
        """In real time, when the rate of every job and tenant allows another call."""
        self._tell = tell
        self._open: dict[str, tuple[int, list[str]]] = {}
        """By id: the index and the errors of each message that has no fate yet."""
        self._seen_by_engine: set[str] = set()
        self._faults: dict[Error, Fault] = {}
        """What the code has raised in this invocation."""

    def run(self, records: Mapping[int, object]) -> None:
        for index, record in records.items():
            (sent,) = self.send_event({"Records": [record]})
            self._open[sent.id] = index, []
        while len(self):
            skipped = self.simulation.source.next_available_at() - self.simulation.clock.now()
            time.sleep(max(0, min(skipped, self._slots_end_at - time.monotonic())))
            self.sleep(skipped)
            if self._just_called and self._open:
                self._just_called = False
                time.sleep(self._interval)
                self.sleep(self._interval)
            self.poll()
        for job, count in self._children.items():
            print(f"Enqueued {count:,} x {job}. `snowfence run` neither sends nor runs those.")
        self._children.clear()

    def _really_pause(self, call: Call) -> Any:
        if call.service == "clock":
            time.sleep(max(0, call.arguments[0] - self.simulation.clock.now()))
        elif call.action == "swap" and isinstance(owner := call.arguments[0].item.value, Breaker):
            ahead = owner.next_slot - self.simulation.clock.now()
            self._slots_end_at = max(self._slots_end_at, time.monotonic() + ahead)
        return call.proceed()

    def _call(self, event: Any, context: Any) -> Any:
        given = {record["messageId"]: record for record in event["Records"]}
        records = {key: record for key, record in given.items() if key in self._open}
        self._seen_by_engine, self._faults = set(), {}
        failures = self._failures(records, context) if records else {}
        for key in records.keys() & self._open.keys():
            errors = self._open[key][1]
            if key in self._seen_by_engine:
                if key not in failures:
                    errors.append(_LOST)
                    self._end(key, "lost")
            # The rest have a handler without snowfence, whose attempts nothing else counts.
            elif key not in failures:
                self._end(key, "succeeded")
            else:
                errors.append(failures[key])
                if len(errors) >= self._max_attempts:
                    self._end(key, "dead_lettered")
        return {"batchItemFailures": [{"itemIdentifier": id_} for id_ in self._open]}

    def _failures(self, records: Mapping[str, object], context: Any) -> dict[str, str]:
        # As Lambda would, end what snowfence cannot interrupt. It prints where the code stood.
        seconds = context.get_remaining_time_in_millis() / 1000 + 1
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            response = self._tried({"Records": list(records.values())}, context)
            failed = set(failed_ids(response))
        except Exception as error:
            traceback.print_exc()
            return dict.fromkeys(records, f"{type(error).__name__}: {error}")
        finally:
            faulthandler.cancel_dump_traceback_later()
        # To Lambda, one unknown id fails them all.
        return dict.fromkeys(failed if failed <= records.keys() else records, _REPORTED)

    def _note(self, note: object) -> None:
        match note:
            case Counted(durations=[_, *_]):
                self._just_called = True
            case Raised(_, fault):
                self._faults[fault.error] = fault
            case Settled(delivery):
                self._seen_by_engine.add(delivery.id)
            case Concluded(delivery, Done(duplicate=duplicate)) if delivery.id in self._open:
                self._end(delivery.id, "duplicate" if duplicate else "succeeded")
            case Concluded(delivery, Failed() | DeadLetter() as end, route) if (
                delivery.id in self._open
            ):
                words = (end.error.type, end.error.text)
                self._open[delivery.id][1].append(": ".join(filter(None, words)))
                if self._would_be_held(delivery, route, end):
                    self._end(delivery.id, "waiting")
                elif isinstance(end, DeadLetter):
                    self._end(delivery.id, "dead_lettered")

    def _would_be_held(self, delivery: Delivery, route: Route, end: Failed | DeadLetter) -> bool:
        """Whether a deployed worker, which has holds, would keep the message waiting."""
        if (fault := self._faults.get(end.error)) is None:
            return False
        settings, now = (
            with_attempts(self._deployed, route.max_attempts),
            self.simulation.clock.now(),
        )
        facts = Facts(delivery, settings, now, Life(settings, age=0, receives=1), route=route)
        verdict = after_run(History(attempts=end.attempt - 1), fault, Ran(now), facts)
        return isinstance(verdict.outcome, Held)

    def _end(self, message_id: str, fate: str) -> None:
        index, errors = self._open.pop(message_id)
        self._tell(index=index, fate=fate, errors=errors)
