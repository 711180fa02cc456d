"""Gathers the facts for the policy, and carries its verdicts out.

The policy is imported where it is asked, since a healthy batch with no ledger never asks it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from snowfence._decide.facts import BatchEnd, Facts, Ran, Verdict
from snowfence._decide.items.history import FRESH
from snowfence._decide.outcomes import (
    COLD_START,
    RETIRING,
    SUCCEEDED,
    DeadLetter,
    Deferred,
    Done,
    Fault,
    Held,
)
from snowfence._engine.deadline import Deadline, Run
from snowfence._engine.retirement import Retirement
from snowfence._engine.runtime import Runtime
from snowfence._engine.suspects import Suspects
from snowfence._engine.tickets import Ticket, Tickets

if TYPE_CHECKING:
    from snowfence._decide.items.breaker import Scope
    from snowfence._decide.items.ownership import Claimant
    from snowfence._decide.items.work import Work
    from snowfence._engine.breakers import Breakers


class Verdicts:
    """Has a method for each of the policy's moments. It decides nothing by itself."""

    def __init__(
        self,
        runtime: Runtime,
        tickets: Tickets,
        deadline: Deadline,
        suspects: Suspects,
        retirement: Retirement,
        breakers: Breakers | None,
    ) -> None:
        self._runtime = runtime
        self._tickets = tickets
        self._deadline = deadline
        self._suspects = suspects
        self._retirement = retirement
        self._breakers = breakers
        self._has_failed_slowly = False
        self.may_probe: dict[Ticket, Sequence[Scope]] = {}
        """The tickets that have rested behind open breakers, with the scopes of those."""
        self._unsaved_holds: dict[Ticket, None] = {}
        self._failed_for_good: set[Ticket] = set()

    def before_run(self, ticket: Ticket, work: Work, claimant: Claimant) -> None:
        """Gives the ticket its history from `work`. If it may not run now, it is no longer open."""
        from snowfence._decide import policy

        history = work.messages.get(ticket.delivery.id, FRESH)
        if self._breakers and history != FRESH and work.is_free(self._runtime.now):
            self._breakers.refresh(ticket)
        verdict = policy.before_run(history, work, self.facts(ticket), claimant)
        self._take(ticket, verdict)
        if self._breakers and verdict.evidence:
            self._breakers.note_failure(ticket, verdict.evidence, is_first=True, unavailable=False)
        outcome = (
            verdict.outcome
            or (COLD_START if self._deadline.is_too_cold_for(ticket) else None)
            or self._suspects.isolate(ticket)
        )
        if outcome:
            self._tickets.conclude(ticket, outcome)

    def after_run(self, ticket: Ticket, fault: Fault, run: Run) -> None:
        """Gives the ticket the outcome of its fault, unless an earlier failure stopped its lane."""
        from snowfence._decide import policy, resting

        self._retirement.note_failure(fault)
        ticket.may_still_run = fault.may_still_run
        if not ticket.is_open:
            return
        if fault.kind == "interrupted":
            fault = fault._replace(error=self._deadline.timeout_error(run, fault))
        if fault.is_final:
            self._failed_for_good.add(ticket)
        was_held = bool(ticket.history.hold_state)
        verdict = policy.after_run(
            ticket.history, fault, self._ran(ticket, run), self.facts(ticket)
        )
        self._take(ticket, verdict)
        if self._breakers and verdict.evidence:
            is_first = not verdict.history.attempts
            self._breakers.note_failure(
                ticket, verdict.evidence, is_first=is_first, unavailable=fault.unavailable
            )
        if verdict.outcome is RETIRING:
            self._retirement.take_the_blame()
        if was_held and isinstance(verdict.outcome, Held):
            self._has_failed_slowly |= verdict.history.ran_seconds >= resting.SLOW_SECONDS
        assert verdict.outcome
        self._tickets.conclude(ticket, verdict.outcome)

    def after_batch(self, tickets: Sequence[Ticket]) -> list[Ticket]:
        """Gives the tickets their final outcomes. Returns those whose holds are yet to be saved."""
        unfinished = [ticket for ticket in tickets if not isinstance(ticket.outcome, Done)]
        if self._breakers:
            at_their_end = list(filter(self._may_be_saved_by_outage, unfinished))
            self._breakers.save(tickets, needing_latest=at_their_end)
        for ticket in unfinished:
            from snowfence._decide import policy

            outcome = ticket.outcome
            assert outcome
            verdict = policy.after_batch(
                ticket.history, outcome, self._end(ticket), self.facts(ticket)
            )
            self._take(ticket, verdict)
            if isinstance(outcome, Deferred) and isinstance(verdict.outcome, DeadLetter):
                # Nothing has been logged of a failure yet.
                self._tickets.conclude(ticket, verdict.outcome)
            else:
                self._tickets.revise(ticket, verdict.outcome)
        unsaved, self._unsaved_holds = list(self._unsaved_holds), {}
        return unsaved

    def after_success(self, ticket: Ticket, run: Run) -> None:
        self._tickets.conclude(ticket, SUCCEEDED)
        self._retirement.note_success()
        if self._breakers:
            recovery = bool(ticket.history.hold_state) and self._shows_recovery(ticket)
            self._breakers.note_success(ticket, run.started_at, shows_recovery=recovery)

    def facts(self, ticket: Ticket) -> Facts:
        runtime = self._runtime
        breakers = self._breakers.of(ticket) if self._breakers else ()
        return Facts(
            ticket.delivery,
            ticket.settings,
            runtime.now,
            self._tickets.life(ticket),
            runtime.options,
            ticket.route,
            runtime.shared_jitter,
            [breaker.state for breaker in breakers],
            retry_requested=ticket.retry_requested,
            is_probe=ticket.is_probe,
            is_decoding=ticket.is_decoding,
            due_at=ticket.due_at,
            reloaded_at=runtime.reloaded_at,
            has_slow_neighbour=self._has_failed_slowly,
        )

    def _ran(self, ticket: Ticket, run: Run) -> Ran:
        return Ran(
            run.started_at,
            self._runtime.jitter(),
            had_fair_time=self._deadline.is_to_blame(ticket, run),
            finished_a_step=ticket.finished_a_step,
            was_first_in_process=run.first and self._runtime.invocation.cold,
            was_interrupted_with_others=self._deadline.several_interrupted,
            process_succeeded_at=self._retirement.succeeded_at,
        )

    def _end(self, ticket: Ticket) -> BatchEnd:
        budget = self._runtime.budget
        return BatchEnd(
            budget.usable + budget.reserve,
            breakers_are_known=not self._breakers or self._breakers.are_up_to_date(ticket),
            skipped=ticket.skipped,
            has_earlier_in_group=ticket.has_earlier_in_group,
            finished_a_step=ticket.finished_a_step,
            failure_is_final=ticket in self._failed_for_good,
            batch_size=self._runtime.batch_size,
        )

    def _may_be_saved_by_outage(self, ticket: Ticket) -> bool:
        from snowfence._decide import policy

        outcome = ticket.outcome
        return isinstance(outcome, DeadLetter) and policy.may_become_hold(
            ticket.history, outcome, self._end(ticket), self.facts(ticket)
        )

    def _shows_recovery(self, ticket: Ticket) -> bool:
        from snowfence._decide import policy

        return policy.shows_recovery(ticket.history, self.facts(ticket))

    def _take(self, ticket: Ticket, verdict: Verdict) -> None:
        ticket.history = verdict.history
        if verdict.may_probe:
            self.may_probe[ticket] = verdict.may_probe
        if verdict.hold_is_unsaved:
            self._unsaved_holds[ticket] = None
