"""Takes one message through its steps: decode, claim, call, record."""

from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from snowfence._decide.describe import describe
from snowfence._decide.ledger_rules import History
from snowfence._decide.outcomes import LEDGER_UNREACHABLE, OUT_OF_TIME, DeadLetter, Done, Outcome
from snowfence._decide.retries import after_exception, after_timeout
from snowfence._edge.backend import Backend
from snowfence._edge.deadline import Deadline
from snowfence._edge.ledger import Claim, Ledger, Suspect
from snowfence._edge.logs import log_trouble
from snowfence._errors import InvalidMessage, Retry
from snowfence._read.decoding import Decoded, Decoder
from snowfence._read.event import Delivery
from snowfence._read.message import Message, Metric
from snowfence._run.calling import Call, Caller, guarded

T = TypeVar("T")


class Ready(NamedTuple):
    message: Message[Any]
    claim: Claim | None


class Attempts:
    """The attempts of one invocation. Any thread may call it."""

    def __init__(
        self, decoder: Decoder, caller: Caller, backend: Backend, context: Any, deadline: Deadline
    ) -> None:
        self._decoder = decoder
        self._caller = caller
        self._backend = backend
        self._context = context
        self._deadline = deadline
        store = backend.store
        self._ledger = (
            Ledger(store, backend.settings, backend.now, backend.jitter) if store else None
        )
        self._any_started = False
        self._durations_ms: list[float] = []
        self._users_metrics: list[Metric] = []

    def admit(self, delivery: Delivery, *, alone: bool) -> Ready | Suspect | Outcome:
        # A suspect's death will be counted, so it needs a fair share of the time.
        if alone and not self._is_fair(self._deadline.left()):
            return OUT_OF_TIME
        # A validator or key function that kills the process does so before there is a key to
        # claim. So a message that keeps coming back is claimed by its id while it is decoded.
        watch = None
        if delivery.receive_count > self._backend.settings.max_attempts:
            watch = self._claim(delivery, f"\0decoding {delivery.id}", alone=alone)
        if not isinstance(watch, Claim | None):
            return watch
        decoded = self._decode(delivery)
        self.record(watch and watch._replace(before=History()), OUT_OF_TIME)
        if not isinstance(decoded, Decoded):
            return decoded
        claim = self._claim(delivery, decoded.key, alone=alone)
        if not isinstance(claim, Claim | None):
            return claim
        attempt = claim.before.attempts + 1 if claim else delivery.receive_count
        return Ready(replace(decoded.message, attempt=attempt), claim)

    def run(self, ready: Ready) -> Outcome:
        first = not self._any_started
        self._any_started = True
        started = self._backend.now()
        call = self._caller.call(ready.message, self._deadline)
        self._durations_ms.append(round((self._backend.now() - started) * 1000, 3))
        return self._judge(call, ready.message.attempt, first=first)

    def record(self, claim: Claim | None, outcome: Outcome) -> None:
        """The outcome stands whether or not it can be recorded."""
        try:
            if self._ledger and claim and not self._ledger.record(claim, outcome):
                log_trouble("ledger_call_failed", code="LeaseLost")
        except Exception as error:
            log_trouble("ledger_call_failed", error)

    def take_measurements(self) -> tuple[list[float], list[Metric]]:
        """Durations and the user's metrics since the last call."""
        return _drain(self._durations_ms), _drain(self._users_metrics)

    def _claim(
        self, delivery: Delivery, key: str, *, alone: bool
    ) -> Claim | Suspect | Outcome | None:
        if self._ledger is None:
            return None
        try:
            return self._ledger.claim(delivery, key, self._deadline.remaining(), alone=alone)
        except Exception as error:
            log_trouble("ledger_call_failed", error)
            return LEDGER_UNREACHABLE

    def _is_fair(self, seconds: float) -> bool:
        return self._deadline.is_fair(seconds, first=not self._any_started)

    def _decode(self, delivery: Delivery) -> Decoded | Outcome:
        # Guarded like the handler, since validators and key functions are user code too.
        call = guarded(
            lambda: self._decoder.decode(delivery, self._context, self._users_metrics),
            self._deadline,
        )
        problem = call.exception
        if call.interrupted:
            if not self._is_fair(call.seconds_allowed):
                return OUT_OF_TIME
            problem = InvalidMessage("A validator or the key function did not finish in time.")
        if isinstance(problem, Retry):
            # With no key yet, SQS's count has to do.
            settings, jitter = self._backend.settings, self._backend.jitter()
            return after_exception(problem, delivery.receive_count, settings, jitter)
        if problem is not None:
            attempt = 1 if self._ledger else delivery.receive_count
            return DeadLetter("rejected", attempt, describe(problem))
        decoded: Decoded | None = call.value
        return decoded or Done()

    def _judge(self, call: Call, attempt: int, *, first: bool) -> Outcome:
        settings, jitter = self._backend.settings, self._backend.jitter
        if call.interrupted:
            if not self._deadline.is_fair(call.seconds_allowed, first=first):
                return OUT_OF_TIME
            where = None if call.exception is None else describe(call.exception).traceback
            return after_timeout(call.seconds_allowed, where, attempt, settings, jitter())
        if call.exception is not None:
            return after_exception(call.exception, attempt, settings, jitter())
        return Done()


def _drain(items: list[T]) -> list[T]:
    """Keeps whatever a running message appends meanwhile."""
    taken = items[:]
    del items[: len(taken)]
    return taken
