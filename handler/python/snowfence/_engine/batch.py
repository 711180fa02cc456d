"""One invocation, from its first message to its response or the end of its process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from snowfence._decide.notes import Warned
from snowfence._decide.outcomes import RETIRING, SUCCEEDED, Fault
from snowfence._edge.backend import Backend
from snowfence._edge.process import Process
from snowfence._engine.claims import Claims
from snowfence._engine.deadline import Deadline, Run
from snowfence._engine.decoding import Decoding
from snowfence._engine.ending import Ending
from snowfence._engine.lanes import Lanes
from snowfence._engine.no_ledger import NoLedger
from snowfence._engine.retirement import Retirement
from snowfence._engine.runtime import Runtime
from snowfence._engine.settlement import Settlement
from snowfence._engine.suspects import Suspects
from snowfence._engine.tickets import Ticket, Tickets
from snowfence._engine.verdicts import Verdicts
from snowfence._errors import StepError
from snowfence._options import Options, Route
from snowfence._read.describe import Error
from snowfence._read.event import Delivery
from snowfence._read.message import Message
from snowfence._run.user_code import Decorated, UserCode
from snowfence._settings import Settings

if TYPE_CHECKING:
    from snowfence._edge.ledger import Store
    from snowfence._engine.breakers import Breakers
    from snowfence._engine.bulk import Bulk
    from snowfence._engine.group_holds import GroupHolds
    from snowfence._engine.limits.limit import Limit
    from snowfence._engine.probes import Probes
    from snowfence._engine.steps import Journal, Steps

_ABANDONED = Fault("interrupted", Error(None, None))


def import_parts(options: Options, route: Route, settings: Settings) -> None:
    """Imports, during init, the parts that the first `Batch` would import on far less of a core."""
    needs = {
        # A failure must be settled within the reserve, which has no time for an import.
        "_decide.policy": settings.queue_url,
        "_read.redaction": settings.queue_url,
        "_engine.ledger": settings.ledger_table,
        "_engine.probes": settings.ledger_table,
        "_engine.group_holds": (settings.queue_url or "").endswith(".fifo"),
        "_engine.bulk": options.bulk,
        "_engine.limits.chosen": route.has_limits,
    }
    for name in filter(needs.get, needs):
        import_module(f"snowfence.{name}")


class Batch:
    """Joins the engine's parts, and calls them in order. Read `run`, and then `process`."""

    _ledger: Claims = NoLedger()
    _breakers: Breakers | None = None
    _probes: Probes | None = None
    _groups: GroupHolds | None = None
    _limits: Sequence[Limit] = ()
    _steps: Steps | None = None
    _bulk: Bulk | None = None

    def __init__(
        self,
        decorated: Decorated,
        deliveries: Sequence[Delivery],
        backend: Backend,
        process: Process,
        context: Any,
    ) -> None:
        code = self._code = UserCode(decorated, backend, context, self._journal_of)
        runtime = self._runtime = Runtime(
            decorated.options, backend, process, decorated.threads, code.observers, deliveries
        )
        tickets = self._tickets = Tickets(deliveries, runtime, code.target_of)
        deadline = self._deadline = Deadline(runtime, tickets)
        suspects = self._suspects = Suspects(runtime, tickets, deadline)
        self._retirement = Retirement(runtime)
        if backend.store:
            self._connect_ledger(backend.store)
        else:
            self._verdicts = Verdicts(runtime, tickets, deadline, suspects, self._retirement, None)
        ledger, verdicts = self._ledger, self._verdicts
        self._decoding = Decoding(runtime, tickets, code, deadline, suspects, ledger, verdicts)
        self._settlement = Settlement(
            runtime,
            tickets,
            deadline,
            backend.sqs,
            self._groups,
            self._limits,
            ledger,
            verdicts,
            code.enqueue_dead_letter_hook,
        )
        self._ending = Ending(
            runtime, tickets, deadline, ledger, self._settlement, self._retirement
        )
        self._lanes = Lanes(
            runtime,
            tickets,
            deadline,
            ledger,
            self.process,
            decoding_runs_user_code=code.decoding_runs_user_code,
        )
        if decorated.options.bulk:
            from snowfence._engine.bulk import Bulk

            self._bulk = Bulk(runtime, tickets, deadline, ledger, self._decoding, self.process)

    def _connect_ledger(self, store: Store) -> None:
        # Imported here, like each part that not every handler needs, for the cold start.
        from snowfence._engine.breakers import Breakers
        from snowfence._engine.items import Items
        from snowfence._engine.ledger import Ledger
        from snowfence._engine.probes import Probes

        runtime, tickets, deadline = self._runtime, self._tickets, self._deadline
        items = Items(runtime, tickets, store)
        breakers = self._breakers = Breakers(runtime, items)
        verdicts = self._verdicts = Verdicts(
            runtime, tickets, deadline, self._suspects, self._retirement, breakers
        )
        self._ledger = Ledger(runtime, tickets, items, verdicts)
        if runtime.settings.hold_seconds:
            self._probes = Probes(runtime, tickets, deadline, breakers)
        if runtime.settings.hold_seconds and any(it.delivery.fifo for it in tickets.all):
            from snowfence._engine.group_holds import GroupHolds

            self._groups = GroupHolds(runtime, tickets, items)
        if routes := {ticket.route for ticket in tickets.all if ticket.route.has_limits}:
            from snowfence._engine.limits.chosen import choose_limits

            self._limits = choose_limits(
                routes, runtime, tickets, deadline, items, breakers, verdicts
            )

    def _journal_of(self, message_id: str) -> Journal:
        """For a message that takes its first step."""
        from snowfence._decide.items.work import work_id
        from snowfence._engine.ledger import Ledger
        from snowfence._engine.steps import Journal, Steps

        if not isinstance(self._ledger, Ledger):
            raise StepError(
                "message.step needs the ledger. Set SNOWFENCE_LEDGER_TABLE to its table's name. In "
                "a test, use snowfence.testing.Queue, which has one."
            )
        ticket = self._tickets.by_id[message_id]
        if ticket.item_id == work_id(ticket.delivery.queue_name, message_id):
            raise StepError(
                "message.step needs a key that survives a redrive. This message's key is its id, "
                'which a redrive changes. Set idempotency_key="order_id" on the handler.'
            )
        self._steps = self._steps or Steps(self._runtime, self._ledger)
        return Journal(self._runtime, self._steps, ticket)

    def respond(self) -> list[str]:
        """Runs the batch. Returns the ids of the messages that stay in the queue."""
        runtime = self._runtime
        seconds = runtime.budget.cutoff - runtime.process.now()
        try:
            self._code.host(lambda: runtime.run_main(self.run), seconds)
        finally:
            runtime.process.stop_waking()
        return self._settlement.staying

    def run(self) -> None:
        """Runs each message that may run, and then settles them all."""
        runtime = self._runtime
        self._ending.watch_the_time(self._code.interrupt, self._conclude_abandoned)
        if self._deadline.interrupted:
            self._tickets.stop(RETIRING)
        else:
            self._ledger.write_unsaved_results()
        if self._groups:
            self._groups.take_requests()
        (self._bulk or self._lanes).run()  # Calls `process` for each message, or each bulk call.
        runtime.join()
        if self._probes:
            for probe in self._probes.choose(self._verdicts.may_probe):
                self.process((probe,))
        if (suspect := self._suspects.chosen) and not suspect.outcome:
            self._settlement.settle(by_api=True)
            self._suspects.bring_back(suspect)
            self.process((suspect,))
        self._report_errors()
        self._ending.close()

    def process(self, tickets: Sequence[Ticket], next_to_claim: Ticket | None = None) -> None:
        """Takes one message, or the rows of one bulk call, through decode, claim, call, record."""
        started_at, first = self._runtime.now, tickets[0]
        self._tickets.take(tickets)
        if not (first.message or first.outcome):
            self._decoding.decode(tickets)
        if first.message:
            if next_to_claim:
                self._decode_ahead(next_to_claim)
            seconds_waited = self._acquire(first) if self._limits else 0
            self._ledger.claim(tickets)
            seconds_waited += self._wait_to_start(tickets) if self._limits else 0
            call = self._call(ready) if (ready := self._ready(tickets)) else None
            self._record(tickets, next_to_claim)
            for limit in self._limits:
                limit.release(first, call and call[1])
            if call:
                self._tell_tenant(*call)
                self._deadline.note_turn(self._runtime.now - started_at - seconds_waited)
        self._tickets.put_down(tickets)
        self._report_errors()

    def _decode_ahead(self, ticket: Ticket) -> None:
        self._tickets.take((ticket,))
        self._decoding.decode((ticket,))
        self._tickets.put_down((ticket,))

    def _ready(self, tickets: Sequence[Ticket]) -> list[Ticket]:
        """Those of the tickets that may be called together now."""
        ready: dict[Ticket, None] = {}
        for ticket in tickets:
            if self._deadline.may_start(ticket, is_call=True) and ticket.has_its_turn(beside=ready):
                ready[ticket] = None
        if ready:
            self._lanes.start_other_workers()
        return list(ready)

    def _acquire(self, ticket: Ticket) -> float:
        """Takes a ticket past its limits and its tenant's breaker. Returns the seconds waited."""
        if ticket.tenant and self._breakers:
            self._breakers.look_up_tenant(ticket)
        asked_at = self._runtime.now
        for limit in self._limits:
            if ticket.is_open:
                limit.acquire(ticket)
        if ticket.is_open and self._tenant_decides(ticket):
            self._ledger.admit_unclaimed(ticket)
        return self._runtime.now - asked_at

    def _tenant_decides(self, ticket: Ticket) -> bool:
        return bool(ticket.tenant and self._breakers and self._breakers.tenant_decides(ticket))

    def _wait_to_start(self, tickets: Sequence[Ticket]) -> float:
        """Returns the seconds that it took."""
        asked_at = self._runtime.now
        for limit in self._limits:
            if ready := self._ready(tickets):
                limit.wait_to_start(ready)
        return self._runtime.now - asked_at

    def _call(self, tickets: Sequence[Ticket]) -> tuple[Run, Fault | None]:
        messages = list(map(self._message, tickets))
        run = self._deadline.start(tickets, is_call=True)
        result = self._runtime.blocking(self._code.call, messages)
        self._deadline.end(run, result, is_call=True)
        self._conclude(run, result)
        return run, result if isinstance(result, Fault) else None

    def _message(self, ticket: Ticket) -> Message[Any]:
        message, attempt = ticket.message, self._ledger.attempt(ticket)
        assert message
        ticket.was_called = True
        return message if message.attempt == attempt else replace(message, attempt=attempt)

    def _conclude(self, run: Run, result: Fault | Mapping[int, Fault]) -> None:
        was_split = self._bulk and self._bulk.split_if_failed(run, result)
        if not isinstance(result, Fault):
            self._conclude_each(run, result)
        elif was_split:
            self._retirement.note_failure(result)
        else:
            for ticket in run.tickets:
                if result.is_the_codes_own and result.kind == "reject":
                    # It is given up with the head of its group, or it would be written again.
                    self._tickets.revise(ticket, None)
                self._verdicts.after_run(ticket, result, run)

    def _conclude_each(self, run: Run, faults: Mapping[int, Fault]) -> None:
        """For a call that has returned, with the faults of the rows that it names."""
        failed_groups: set[str | None] = set()
        for index, ticket in enumerate(run.tickets):
            if ticket.delivery.fifo and ticket.delivery.group_id in failed_groups:
                continue
            if ticket.outcome:
                # With fifo_stop="batch", another group's failure has deferred it, yet it ran.
                self._tickets.revise(ticket, None)
            if index in faults:
                ticket.history = ticket.history._replace(part=0)  # Named rows may go together.
                self._verdicts.after_run(ticket, faults[index], run)
                failed_groups.add(ticket.delivery.group_id)
            else:
                self._verdicts.after_success(ticket, run)

    def _record(self, tickets: Sequence[Ticket], next_to_claim: Ticket | None) -> None:
        if next_to_claim and not self._runs_next(next_to_claim):
            next_to_claim = None
        if not self._ledger.record(tickets, next_to_claim):
            # The next message may kill the process, and nothing would say that these are done.
            self._settlement.delete([ticket for ticket in tickets if ticket.outcome is SUCCEEDED])

    def _runs_next(self, ticket: Ticket) -> bool:
        """Whether the ticket is sure to start now. If not, a claim could make a suspect of it."""
        is_ready = ticket.message and not ticket.outcome and ticket.has_its_turn()
        if not is_ready or self._code.has_errors_to_report or not self._deadline.has_time():
            return False
        if self._tenant_decides(ticket):
            return False
        return all(limit.allows_claim_ahead(ticket) for limit in self._limits)

    def _tell_tenant(self, run: Run, fault: Fault | None) -> None:
        if self._breakers and run.tickets[0].tenant:
            self._breakers.tell_tenant(run.tickets[0], fault, run.started_at)
        elif fault and fault.whole_tenant:
            problem = Error(None, 'Wait(whole_tenant=True) needs tenant="..." on the handler.')
            self._runtime.note(Warned("no_tenant", problem))

    def _conclude_abandoned(self, run: Run) -> None:
        """Gives a timeout to the tickets of code that still runs, in a process about to end."""
        if run.tickets[0].message:
            self._conclude(run, _ABANDONED)
        else:
            self._decoding.fail({run.tickets[0]: (_ABANDONED, run)})

    def _report_errors(self) -> None:
        """Calls `on_error`. The hook may be slow, so this comes after outcomes are recorded."""
        if self._code.has_errors_to_report:
            runtime = self._runtime
            until = runtime.budget.rescue_at
            runtime.blocking(self._code.report_errors, lambda: runtime.process.now() < until)
