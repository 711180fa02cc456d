"""Claims a message's key before user code runs, and records what came of the run."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from snowfence._decide.items.history import FRESH
from snowfence._decide.items.letter import Letter, letter_id
from snowfence._decide.items.ownership import Claimant, as_claimed_by, with_owner
from snowfence._decide.items.step import Step
from snowfence._decide.items.stored import Item, LedgerError, Swap
from snowfence._decide.items.work import (
    Work,
    after,
    caught_up,
    decoding_id,
    finished,
    if_it_dies,
    key_life_seconds,
    with_given_up,
    with_history,
    with_holds,
    with_steps,
    work_id,
)
from snowfence._decide.notes import Warned
from snowfence._decide.outcomes import Deferred, Done, Held
from snowfence._decide.retries import after_ledger_error, backoff_seconds
from snowfence._edge.ledger import Answer
from snowfence._engine.items import Items
from snowfence._engine.runtime import Runtime
from snowfence._engine.tickets import Ticket, Tickets
from snowfence._engine.verdicts import Verdicts
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

if TYPE_CHECKING:
    from snowfence._engine.stored_steps import StoredSteps

_MOST_SWAPS = 3
_MOST_FAILED_CALLS_IN_A_ROW = 3
_PAUSES_BEFORE_RECORDING = (0, 0.05, 0.25)
_NEW = Work()


class _Unsaved(dict[str, Swap]):
    """The results that this process has not been able to write yet, by the id of their item."""


class Ledger:
    """The ledger's items of work, one for each key. `Claims` describes the methods."""

    remembers = True

    def __init__(
        self, runtime: Runtime, tickets: Tickets, items: Items, verdicts: Verdicts
    ) -> None:
        self._runtime = runtime
        self._tickets = tickets
        self._items = items
        self._verdicts = verdicts
        self._claims: dict[Ticket, Swap] = {}
        self._unsaved = runtime.memory.of(_Unsaved)

    @property
    def has_unsaved_results(self) -> bool:
        return bool(self._unsaved)

    @cached_property
    def steps(self) -> "StoredSteps":
        from snowfence._engine.stored_steps import StoredSteps

        return StoredSteps(self._runtime, self._tickets, self._items)

    def use_key(self, ticket: Ticket, key: str) -> None:
        ticket.item_id = work_id(ticket.delivery.queue_name, key)

    def use_message_id(self, ticket: Ticket) -> None:
        ticket.item_id = decoding_id(ticket.delivery.queue_name, ticket.delivery.id)

    def attempt(self, ticket: Ticket) -> int:
        return ticket.history.attempts + 1

    def is_claimed(self, ticket: Ticket) -> bool:
        return ticket in self._claims

    def has_nothing_to_undo(self, ticket: Ticket) -> bool:
        work = self._known_work(ticket) or _NEW
        return work.done or work.undone_by not in (None, ticket.delivery.id)

    def look_ahead(self, tickets: Sequence[Ticket]) -> None:
        returning = [ticket for ticket in tickets if ticket.delivery.receive_count > 1]
        # If this fails, their claims bring the same news, only after they have been grouped.
        self._items.read([ticket.item_id for ticket in returning], Work)
        self._admit(returning)

    def admit_unclaimed(self, ticket: Ticket) -> None:
        if ticket.delivery.receive_count > 1:
            self._items.read([ticket.item_id], Work)
        # A key that was claimed ahead was new.
        work = None if ticket in self._claims else self._known_work(ticket)
        self._verdicts.before_run(ticket, work or _NEW, _claimant(ticket))

    def dismiss_duplicates(self, tickets: Sequence[Ticket]) -> None:
        now = self._runtime.now
        self._admit(
            [ticket for ticket in tickets if not (self._known_work(ticket) or _NEW).is_free(now)]
        )

    def claim(self, tickets: Sequence[Ticket]) -> None:
        call_size = len(tickets) if self._runtime.options.bulk else 0
        tickets = [ticket for ticket in tickets if ticket not in self._claims]
        for _ in range(_MOST_SWAPS):
            self._admit(tickets)
            leases = {
                ticket: self._lease(ticket, call_size) for ticket in tickets if ticket.is_open
            }
            answers = self._items.write(list(leases.values()))
            tickets = []
            for (ticket, lease), answer in zip(leases.items(), answers, strict=True):
                if isinstance(answer, Item):
                    tickets.append(ticket)
                    continue
                if answer:
                    self._give_up(ticket, answer)
                # A write that failed may have landed, and would count as a death when alone.
                if not answer or ticket.runs_alone:
                    self._claims[ticket] = lease
                if not answer and lease.item.value.has_steps:
                    self._open_steps(ticket, lease.item.value)
            if not tickets:
                return
        for ticket in tickets:
            self._tickets.conclude(ticket, Deferred("key_busy"))

    def record(self, tickets: Sequence[Ticket], next_to_claim: Ticket | None = None) -> bool:
        runtime, items = self._runtime, self._items
        claims = {ticket: self._claims[ticket] for ticket in tickets if ticket in self._claims}
        swaps = list(map(self._result, claims))
        # A key that has been seen needs admitting first, which its own turn does.
        if next_to_claim and not self._work_to_admit(next_to_claim):
            next_to_claim.busy, lease = True, self._lease(next_to_claim, 0)
            *answers, refusal = items.write([*swaps, lease])
            if not refusal:
                self._claims[next_to_claim] = lease
            swaps = self._to_repeat(swaps, answers)
        for pause in _PAUSES_BEFORE_RECORDING:
            if not swaps or (pause and runtime.now + pause > runtime.budget.cutoff):
                break
            if pause:
                runtime.pause(runtime.now + pause)
            swaps = self._to_repeat(swaps, items.write(swaps))
        # An earlier result for the same item is no success, or this run would not have started.
        self._unsaved.update((swap.id, swap) for swap in swaps)
        for ticket, claim in claims.items():
            if claim.item.value.has_steps and isinstance(ticket.outcome, Done):
                self.steps.close(ticket, claim.item.value, is_recorded=not swaps)
        return not swaps

    def record_steps(self, ticket: Ticket, steps: Mapping[str, Step]) -> bool:
        """Adds steps under the ticket's claim. Returns whether that has been written."""
        runtime, claim = self._runtime, self._claims[ticket]
        for name, step in steps.items():
            self.steps.of(ticket).add(name, step)
        before = with_owner(claim.item.value, _claimant(ticket))
        work = with_steps(before, steps)
        keep_seconds = self._keep_seconds(work)
        # Whatever becomes of these writes, the record of the run has the steps.
        self._claims[ticket] = claim._replace(item=claim.item._replace(value=work))
        work = with_steps(self.steps.with_room(claim.id, before, keep_seconds), steps)
        swap = self._items.swap(claim.id, work, keep_seconds, over=claim.item)
        # To give up is to risk doing the step's work again, so it goes on while there is time.
        for tries in itertools.count():
            [answer] = self._items.write([swap])
            if answer is None and ticket in self._claims:
                self._claims[ticket] = swap
            pause = min(0.05 * 2**tries, 2)
            if not isinstance(answer, LedgerError) or runtime.now + pause > runtime.budget.cutoff:
                break
            runtime.pause(runtime.now + pause)
        return answer is None

    def write_unsaved_results(self) -> None:
        # Until its result is written, a finished run reads as a death. So never stop trying.
        for _ in range(_MOST_SWAPS):
            if self._unsaved and not self._items.failed_calls_in_a_row:
                swaps = list(self._unsaved.values())
                left = self._to_repeat(swaps, self._items.write(swaps))
                self._unsaved.clear()
                self._unsaved.update((swap.id, swap) for swap in left)

    def save_holds(self, tickets: Sequence[Ticket]) -> None:
        by_item: dict[str, dict[str, Held]] = {}
        for ticket in tickets:
            if isinstance(ticket.outcome, Held):
                by_item.setdefault(ticket.item_id, {})[ticket.delivery.id] = ticket.outcome

        def rule(holds: dict[str, Held], work: Work) -> Work:
            # While a claim lasts, only its holder may change the item, or its record is refused.
            now = self._runtime.now
            return with_holds(work, holds, now) if work.is_free(now) else work

        if by_item:
            rules = {item_id: partial(rule, holds) for item_id, holds in by_item.items()}
            self._items.change(rules, _NEW, self._keep_seconds)

    def save_given_up(self, tickets: Sequence[Ticket]) -> set[Ticket]:
        by_item: dict[str, list[Ticket]] = {}
        for ticket in tickets:
            if ticket.item_id:
                by_item.setdefault(ticket.item_id, []).append(ticket)

        def rule(given_up: list[Ticket], work: Work) -> Work:
            # Code that could not be stopped has kept its claim, so this process may still write.
            is_mine = not work.done and any(ticket.may_still_run for ticket in given_up)
            ids = [ticket.delivery.id for ticket in given_up]
            return with_given_up(work, ids) if is_mine or work.is_free(self._runtime.now) else work

        def is_saved(ticket: Ticket) -> bool:
            work = self._items.last_seen(ticket.item_id, _NEW)
            return work.messages.get(ticket.delivery.id, FRESH).is_given_up

        if by_item:
            rules = {item_id: partial(rule, given_up) for item_id, given_up in by_item.items()}
            self._items.change(rules, _NEW, self._keep_seconds)
        return set(itertools.filterfalse(is_saved, tickets))

    def save_failures(self, failures: Mapping[str, str]) -> None:
        letters = {letter_id(id_): Letter(failure) for id_, failure in failures.items()}
        swaps = [self._items.swap(*letter, LONGEST_RETENTION_SECONDS) for letter in letters.items()]
        answers = self._items.write(swaps)
        # As with a result, the process keeps trying.
        failed = (
            swap
            for swap, answer in zip(swaps, answers, strict=True)
            if isinstance(answer, LedgerError)
        )
        self._unsaved.update((swap.id, swap) for swap in failed)

    def _known_work(self, ticket: Ticket) -> Work | None:
        """None for a key that has not been seen, which nothing stands in the way of."""
        if (unsaved := self._unsaved.get(ticket.item_id)) and unsaved.item.value.done:
            work: Work = unsaved.item.value
            return work
        return self._items.last_seen(ticket.item_id, None)

    def _work_to_admit(self, ticket: Ticket) -> Work | None:
        """None where the policy need not be asked. A new `coalesce` job may have to wait."""
        return self._known_work(ticket) or (_NEW if ticket.route.coalesce else None)

    def _admit(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            if ticket.is_open and (work := self._work_to_admit(ticket)):
                self._verdicts.before_run(ticket, work, _claimant(ticket))

    def _lease(self, ticket: Ticket, call_size: int) -> Swap:
        runtime, retry_at = self._runtime, None
        if ticket.runs_alone and not ticket.is_probe:
            wait = backoff_seconds(ticket.history.attempts + 1, ticket.settings, runtime.jitter())
            retry_at = runtime.now + wait
        death = if_it_dies(ticket.history, runtime.now, retry_at, call_size)
        work = self._items.last_seen(ticket.item_id, _NEW)
        if work.edit:
            work = as_claimed_by(work, _claimant(ticket))
        work = with_history(work, ticket.delivery.id, death, runtime.budget.lease_end)
        return self._items.swap(ticket.item_id, work, self._keep_seconds(work))

    def _open_steps(self, ticket: Ticket, work: Work) -> None:
        outcome = self.steps.open(ticket, work, self._keep_seconds(work))
        if outcome and ticket.is_open:
            self._tickets.conclude(ticket, outcome)

    def _keep_seconds(self, work: Work) -> float:
        return key_life_seconds(work, self._runtime.settings, self._runtime.now)

    def _give_up(self, ticket: Ticket, error: LedgerError) -> None:
        delay = after_ledger_error(ticket.delivery.receive_count) if error.scope == "call" else None
        outcome = Deferred(
            "ledger_unreadable" if error.scope == "item" else "ledger_unreachable", delay
        )
        self._tickets.conclude(ticket, outcome)
        keeps_failing = self._items.failed_calls_in_a_row >= _MOST_FAILED_CALLS_IN_A_ROW
        if error.scope == "table" or keeps_failing:
            self._tickets.stop(outcome)

    def _result(self, ticket: Ticket) -> Swap:
        claim, now = self._claims.pop(ticket), self._runtime.now
        if isinstance(ticket.outcome, Done) and ticket.route.coalesce:
            work = caught_up(claim.item.value, ticket.delivery.id)
        elif isinstance(ticket.outcome, Done):
            work = finished(
                claim.item.value, ticket.delivery.id, ticket.history, ticket.fingerprint, now
            )
            work = work._replace(tenant=ticket.tenant) if ticket.tenant else work
        else:
            lease_until = self._runtime.budget.lease_end if ticket.may_still_run else 0
            history = after(ticket.history, ticket.outcome, now)
            work = with_history(claim.item.value, ticket.delivery.id, history, lease_until)
        return self._items.swap(claim.id, work, self._keep_seconds(work), over=claim.item)

    def _to_repeat(self, swaps: Sequence[Swap], answers: Sequence[Answer]) -> list[Swap]:
        """The records that are still to be written, after those answers."""
        again = []
        for swap, answer in zip(swaps, answers, strict=True):
            if isinstance(answer, LedgerError) and answer.scope != "item":
                again.append(swap)
            elif isinstance(answer, Item):
                self._runtime.note(Warned("ledger_call_failed", fields={"code": "LeaseLost"}))
                again += filter(None, [self._rebased(swap, answer)])
        return again

    def _rebased(self, record: Swap, later: Item) -> Swap | None:
        """What must still be written of a record, over an item that has changed since its claim.

        A failure gives way to the later write. A success never does, and nor does a finished step.
        """
        mine, theirs = record.item.value, later.value
        if not isinstance(mine, Work) or theirs.done:
            return None
        work = mine if mine.done else with_steps(theirs, mine.steps)
        if mine.steps_by and not mine.done:
            work = with_owner(
                work, Claimant(mine.steps_by, "", mine.steps_fingerprint, mine.tenant)
            )
        if work == theirs:
            return None
        return Swap(record.id, later.token, record.item._replace(value=work))


def _claimant(ticket: Ticket) -> Claimant:
    return Claimant(ticket.delivery.id, ticket.delivery.raw_body, ticket.fingerprint, ticket.tenant)
