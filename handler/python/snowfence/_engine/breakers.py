"""Finds the breakers that a message is behind, and tells each of them what has become of it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from snowfence._decide import policy
from snowfence._decide.items.breaker import Breaker
from snowfence._decide.items.health import Health, JobHealth, health_id, job_health_id
from snowfence._decide.items.tenant import Tenant, tenant_id
from snowfence._decide.items.waiting import Waiting, stand_in, with_waiting
from snowfence._decide.outcomes import Deferred, Failed, Fault, Held
from snowfence._engine.items import Items, Rule
from snowfence._engine.runtime import Runtime
from snowfence._engine.shared_breaker import MOST_SWAPS, Known, SharedBreaker
from snowfence._engine.tickets import Ticket
from snowfence._read.describe import Error
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

_TENANT_CACHE_SECONDS = 3
_MOST_CACHED = 1000

_Listing = tuple[dict[str, Waiting], set[str]]
"""The messages that a breaker's item may show as waiting, and the ids that it must not."""


class _Memory(dict[str, Known]):
    """By the id of the breaker's item, the longest unused first."""


class Breakers:
    """A message is behind its queue's breaker, its job's if it is a job, and its tenant's."""

    def __init__(self, runtime: Runtime, items: Items) -> None:
        self._runtime = runtime
        self._items = items
        self._memory = runtime.memory.of(_Memory)
        self._by_scope: dict[tuple[str, str], SharedBreaker] = {}
        """By job and tenant."""
        self._looked_up: set[SharedBreaker] = set()
        self._queue: tuple[SharedBreaker, ...] = ()
        if runtime.settings.hold_seconds:
            self._queue = (self._add(health_id(runtime.queue_name), Health()),)

    def of(self, ticket: Ticket) -> Sequence[SharedBreaker]:
        """The widest first. This makes no call."""
        breakers = self._queue
        if ticket.route.job and ticket.settings.hold_seconds:
            breakers += (self.of_job(ticket),)
        return (*breakers, self.of_tenant(ticket)) if ticket.tenant else breakers

    def of_job(self, ticket: Ticket) -> SharedBreaker:
        job = ticket.route.scope_name
        return self._by_scope.get((job, "")) or self._add(
            job_health_id(self._runtime.queue_name, job), JobHealth(job=job)
        )

    def of_tenant(self, ticket: Ticket) -> SharedBreaker:
        job, name = ticket.route.job or "", ticket.tenant or ""
        return self._by_scope.get((job, name)) or self._add(
            tenant_id(self._runtime.queue_name, name, job), Tenant(name, job)
        )

    def look_up_tenant(self, ticket: Ticket) -> None:
        """Reads the tenant's item, once in a batch and only if it has not been read just now."""
        tenant = self.of_tenant(ticket)
        with self._runtime.one_at_a_time(tenant):
            if tenant not in self._looked_up:
                tenant.refresh(_TENANT_CACHE_SECONDS)
                self._looked_up.add(tenant)

    def tenant_decides(self, ticket: Ticket) -> bool:
        """Whether its tenant's item bears on the message even if it has never run."""
        tenant = self.of_tenant(ticket).state
        is_released = tenant.was_released_since(ticket.delivery.sent_at)
        return is_released or tenant.is_open(self._runtime.now)

    def refresh(self, ticket: Ticket) -> None:
        """For a message that has failed before. Only such a one needs the wider breakers."""
        for breaker in self._wide(ticket):
            breaker.refresh()

    def note_failure(
        self, ticket: Ticket, error: Error, *, is_first: bool, unavailable: bool
    ) -> None:
        """Counts a failure toward an outage of the message's job, and of its queue.

        All of a tenant's unavailable errors count as one failure, and so do all of a job's failures
        toward the queue.
        """
        history, error = ticket.history, error._replace(traceback=None)
        if history.hold_state in ("order", "released"):
            return
        id_ = self.of_tenant(ticket).id if ticket.tenant and unavailable else ticket.delivery.id
        for breaker in reversed(self._wide(ticket)):
            breaker.note_failure(id_, history, error, is_first=is_first)
            id_ = breaker.id

    def note_success(self, ticket: Ticket, started_at: float, *, shows_recovery: bool) -> None:
        history, breakers = ticket.history, self.of(ticket)
        for breaker in breakers:
            breaker.note_success(history, started_at)
        if ticket.tenant and len(breakers) > 1:
            breakers[-2].note_tenant_up(breakers[-1])
        if shows_recovery and history.error_type:
            # One tenant's recovery says nothing of another's.
            for breaker in breakers[-1:] if ticket.tenant else breakers:
                breaker.note_recovery(history.error_type)

    def tell_tenant(self, ticket: Ticket, fault: Fault | None, started_at: float) -> None:
        """Writes at once what a call has shown of its tenant, for other processes to see."""
        tenant, history = self.of_tenant(ticket), ticket.history
        if fault and fault.unavailable and history.hold_state != "released":
            # Only first failures open the breaker, or a few stuck messages would keep doing so.
            is_first = history.troubled_since >= started_at
            tenant.note_failure(ticket.delivery.id, history, fault.error, is_first=is_first)
        elif fault and not (fault.unavailable or fault.kind == "wait"):
            tenant.note_success(history, started_at)  # Whatever else went wrong, it has answered.
        self._save({tenant: tenant.prepare_save(None, needs_latest=False)})

    def save(self, tickets: Sequence[Ticket], *, needing_latest: Sequence[Ticket]) -> None:
        """Writes what the batch has shown, and which of its messages wait."""
        listings = self._listings(tickets)
        latest = {breaker for ticket in needing_latest for breaker in self._wide(ticket)}
        rules = {}
        for breaker in list(self._by_scope.values()):
            also = partial(self._with_listing, listings[breaker]) if breaker in listings else None
            rules[breaker] = breaker.prepare_save(also, needs_latest=breaker in latest)
        self._save(rules)

    def are_up_to_date(self, ticket: Ticket) -> bool:
        return all(breaker.is_up_to_date for breaker in self._wide(ticket))

    def _wide(self, ticket: Ticket) -> Sequence[SharedBreaker]:
        """Its breakers but its tenant's."""
        breakers = self.of(ticket)
        return breakers[:-1] if ticket.tenant else breakers

    def _listings(self, tickets: Sequence[Ticket]) -> dict[SharedBreaker, _Listing]:
        listings: dict[SharedBreaker, _Listing] = defaultdict(lambda: ({}, set()))
        for ticket in tickets:
            outcome, id_ = ticket.outcome, ticket.delivery.id
            is_new = ticket.delivery.receive_count == 1
            if isinstance(outcome, Deferred) or (is_new and not isinstance(outcome, Held)):
                continue
            lister = self._lister_of(ticket)
            self._note_if_tenant_is_down(ticket, lister)
            for breaker in self.of(ticket):
                if breaker is not lister:
                    listings[breaker][1].add(id_)
                elif isinstance(outcome, Held) and (entry := stand_in(outcome, self._runtime.now)):
                    listings[breaker][0][id_] = entry
        return listings

    def _note_if_tenant_is_down(self, ticket: Ticket, lister: SharedBreaker | None) -> None:
        held, now = ticket.outcome, self._runtime.now
        if not (lister and lister.blank.scope.is_one_dependency):
            return
        if isinstance(held, Held) and held.expected_until <= now:
            for breaker in self._wide(ticket)[-1:]:
                breaker.note_tenant_down(lister, held.since)

    def _lister_of(self, ticket: Ticket) -> SharedBreaker | None:
        """The breaker whose item shows that the message waits, if it does."""
        outcome = ticket.outcome
        if ticket.tenant and isinstance(outcome, Held | Failed):
            tenant = self.of_tenant(ticket)
            if policy.waits_for_tenant(ticket.history, outcome, tenant.state, self._runtime.now):
                return tenant
        # A held FIFO group has an item of its own.
        if isinstance(outcome, Held) and not ticket.delivery.fifo:
            return next(reversed(self._wide(ticket)), None)
        return None

    def _with_listing(self, listing: _Listing, old: Breaker) -> Breaker:
        return old._replace(waiting=with_waiting(old.waiting, *listing, self._runtime.now))

    def _save(self, rules: Mapping[SharedBreaker, Rule[Breaker] | None]) -> None:
        due = {breaker: rule for breaker, rule in rules.items() if rule}
        if not due:
            return
        changes = {breaker.id: (rule, breaker.blank) for breaker, rule in due.items()}
        failed = self._items.change_each(changes, LONGEST_RETENTION_SECONDS, MOST_SWAPS)
        for breaker in due:
            breaker.finish_save(has_landed=breaker.id not in failed)

    def _add(self, item_id: str, blank: Breaker) -> SharedBreaker:
        known = self._memory[item_id] = self._memory.pop(item_id, Known())
        self._items.share(item_id)
        if len(self._memory) > _MOST_CACHED:
            del self._memory[oldest := next(iter(self._memory))]
            self._items.stop_sharing(oldest)
        breaker = SharedBreaker(self._runtime, self._items, item_id, blank, known)
        self._by_scope[blank.job, blank.name] = breaker
        return breaker
