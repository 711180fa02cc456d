"""Turns deliveries into messages. Validators and key functions can fail, hang or crash too."""

from collections.abc import Mapping, Sequence

from snowfence._decide.items.history import FRESH
from snowfence._decide.outcomes import OUT_OF_TIME, SUCCEEDED, Fault
from snowfence._engine.claims import Claims
from snowfence._engine.deadline import Deadline, Run
from snowfence._engine.runtime import Runtime
from snowfence._engine.suspects import Suspects
from snowfence._engine.tickets import Ticket, Tickets
from snowfence._engine.verdicts import Verdicts
from snowfence._run.user_code import UserCode


class Decoding:
    def __init__(
        self,
        runtime: Runtime,
        tickets: Tickets,
        code: UserCode,
        deadline: Deadline,
        suspects: Suspects,
        ledger: Claims,
        verdicts: Verdicts,
    ) -> None:
        self._runtime = runtime
        self._tickets = tickets
        self._code = code
        self._deadline = deadline
        self._suspects = suspects
        self._ledger = ledger
        self._verdicts = verdicts
        self._fetched = 0.0
        """The size of the payloads fetched from S3 so far, as a share of the limit."""

    def decode(self, tickets: Sequence[Ticket]) -> None:
        """Gives each ticket its message and its key, or else an outcome."""
        if watched := self._ledger.remembers and self.to_claim(tickets):
            self._ledger.claim(watched)
        faults: dict[Ticket, tuple[Fault, Run]] = {}
        is_brief = len(tickets) == 1 and not self._code.decoding_runs_user_code
        for ticket in tickets:
            if len(tickets) > 1 and ticket.is_open and self._has_enough_for_a_call():
                self._tickets.conclude(ticket, OUT_OF_TIME)
            if not self._deadline.may_start(ticket, is_call=False):
                continue
            if is_brief:
                # Nothing can hang, so neither the watchdog nor other threads need a turn.
                run, result = None, self._code.decode(ticket.delivery)
            else:
                run = self._deadline.start((ticket,), is_call=False)
                result = self._runtime.blocking(self._code.decode, ticket.delivery)
                self._deadline.end(run, result, is_call=False)
            if isinstance(result, Fault):
                faults[ticket] = result, run or Run((ticket,), self._runtime.now, first=False)
            elif result is None:
                self._tickets.conclude(ticket, SUCCEEDED)
            else:
                ticket.message, ticket.fingerprint = result.message, result.fingerprint
                ticket.tenant, ticket.tenant_limits = result.message.tenant, result.tenant_limits
                ticket.history, ticket.is_decoding = FRESH, False
                self._fetched += result.fetched
                self._ledger.use_key(ticket, result.message.key)
                self._suspects.note_decoded(ticket)
        if faults:
            self.fail(faults)
        if watched or faults:
            self._ledger.record(tickets)

    def to_claim(self, tickets: Sequence[Ticket]) -> list[Ticket]:
        """The tickets that must be claimed while they are decoded, each with its item's id set."""
        watched = [ticket for ticket in tickets if self._suspects.needs_claim_to_decode(ticket)]
        for ticket in watched:
            ticket.is_decoding = True
            self._ledger.use_message_id(ticket)
        return watched

    def fail(self, faults: Mapping[Ticket, tuple[Fault, Run]]) -> None:
        """Concludes tickets whose decoding went wrong.

        The ledger counts those attempts by message id. SQS's receives would not do, since a
        follower in a FIFO group spends them while it waits.
        """
        for ticket in faults:
            ticket.is_decoding = True
        counted = [
            ticket for ticket, (fault, _) in faults.items() if not self._is_final(ticket, fault)
        ]
        for ticket in counted:
            self._ledger.use_message_id(ticket)
        self._ledger.claim([ticket for ticket in counted if not self._ledger.is_claimed(ticket)])
        for ticket, (fault, run) in faults.items():
            self._verdicts.after_run(ticket, fault, run)

    def _is_final(self, ticket: Ticket, fault: Fault) -> bool:
        return fault.kind == "reject" or (
            fault.kind == "invalid" and not self._tickets.may_hold(ticket)
        )

    def _has_enough_for_a_call(self) -> bool:
        """A bulk call needs time for itself, and has all of its payloads in memory at once."""
        budget = self._runtime.budget
        return self._fetched >= 1 or budget.cutoff - self._runtime.now < budget.usable * 2 / 3
