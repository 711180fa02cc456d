"""The batch's messages, and what has become of each so far."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

from snowfence._decide.items.history import FRESH
from snowfence._decide.notes import Concluded
from snowfence._decide.outcomes import SUCCEEDED, Deferred, Done, Outcome, with_short_traceback
from snowfence._decide.pacing import Life
from snowfence._engine.runtime import Runtime
from snowfence._read.event import Delivery, group_of, in_starting_order
from snowfence._read.message import Message
from snowfence._read.tenancy import NO_LIMITS
from snowfence._run.user_code import Target
from snowfence._settings import Settings, with_attempts
from snowfence._sqs_limits import MOST_ENTRIES

_BEHIND_FAILURE = Deferred("behind_failure", is_planned=True)


class Ticket:
    """One delivery on its way through the invocation.

    Tickets that must run one after another form a lane: a FIFO group, or one standard message.
    """

    # Defaults on the class: a batch makes up to 10,000 of these.
    previous_in_lane: Ticket | None = None
    next_in_lane: Ticket | None = None
    has_earlier_in_group = False
    """Whether an earlier message of its FIFO group is in this batch."""
    message: Message[Any] | None = None
    """What the user's function is given. None until it is decoded, and once it is finished."""
    item_id = ""
    """The id of the item that it claims: by message id while decoding, then by key."""
    is_decoding = False
    """Whether its decoding has failed, or is claimed for and has not succeeded yet."""
    fingerprint: str | None = None
    """A hash of its payload, to tell a duplicate from other work under the same key."""
    tenant: str | None = None
    tenant_limits = NO_LIMITS
    history = FRESH
    """What the ledger knows of its earlier runs."""
    life: Life | None = None
    """Kept by `Tickets.life`."""
    outcome: Outcome | None = None
    """Set only by `Tickets.conclude`, and changed only by `Tickets.revise`."""
    busy = False
    """Whether a worker has it, so that it cannot be settled without an outcome."""
    set_aside = False
    """Whether it is a suspect that waits for the rest of the batch to be settled."""
    runs_alone = False
    """Whether it is that suspect, and its turn has come. A death now is its own doing."""
    is_probe = False
    """Whether it runs to find out if an outage is over. A death then uses no attempt."""
    retry_requested = False
    """Whether an operator asked for it to run now."""
    skipped = False
    """Whether an operator asked for it to be dead-lettered."""
    was_called = False
    finished_a_step = False
    has_unrecorded_step = False
    may_still_run = False
    """Whether its work may go on until the invocation ends. It keeps its claim until then."""
    settled = False

    def __init__(self, delivery: Delivery, target: Target, settings: Settings) -> None:
        self.delivery = delivery
        self.route = target.route
        self.due_at = target.due_at
        self._queues_settings = settings

    @property
    def settings(self) -> Settings:
        """Its job's attempts are for the function. Even a job of one may wait to be decoded."""
        max_attempts = self.route.max_attempts
        is_exempt = self.is_decoding and max_attempts == 1
        return with_attempts(self._queues_settings, None if is_exempt else max_attempts)

    @property
    def is_open(self) -> bool:
        """Whether it may still run in this part of the invocation."""
        return not (self.outcome or self.set_aside)

    def has_its_turn(self, beside: Container[Ticket] = ()) -> bool:
        """Whether all that come before it in its lane are done, or are `beside` it in one call."""
        previous = self.previous_in_lane
        while previous and isinstance(previous.outcome, Done):
            previous = previous.previous_in_lane
        self.previous_in_lane = previous  # So that a long lane is not walked again and again.
        return previous is None or previous in beside


class Tickets:
    def __init__(
        self,
        deliveries: Sequence[Delivery],
        runtime: Runtime,
        target_of: Callable[[Delivery], Target],
    ) -> None:
        self._runtime = runtime
        self.by_id = {
            delivery.id: Ticket(delivery, target_of(delivery), runtime.settings)
            for delivery in deliveries
        }
        self.all = list(self.by_id.values())
        """In batch order."""
        self.lane_heads: list[Ticket] = []
        """In starting order."""
        self.halt: Deferred | None = None
        """Once it is set nothing more starts, and it is the outcome of whatever still waits."""
        last_of_lane: dict[object, Ticket] = {}
        groups: set[str | None] = set()
        for delivery in in_starting_order(deliveries):
            ticket, previous = self.by_id[delivery.id], None
            if delivery.fifo:
                lane = None if runtime.options.fifo_stop == "batch" else group_of(delivery)
                previous, last_of_lane[lane] = last_of_lane.get(lane), ticket
                ticket.has_earlier_in_group = delivery.group_id in groups
                groups.add(delivery.group_id)
            if previous:
                previous.next_in_lane, ticket.previous_in_lane = ticket, previous
            else:
                self.lane_heads.append(ticket)

    def stop(self, why: Deferred) -> None:
        self.halt = self.halt or why

    def conclude(self, ticket: Ticket, outcome: Outcome) -> None:
        """Gives the ticket its outcome, and logs that now. Unless it is done, its lane stops."""
        if outcome is SUCCEEDED and not self._runtime.wants_successes:
            self.revise(ticket, outcome)
            return
        self._runtime.note(Concluded(ticket.delivery, outcome, ticket.route, ticket.tenant))
        # Thousands of whole tracebacks would not fit in a small function's memory.
        ticket.outcome = with_short_traceback(outcome)
        if ticket.next_in_lane and not isinstance(outcome, Done):
            self.hold_up_lane(ticket)

    def revise(self, ticket: Ticket, outcome: Outcome | None) -> None:
        """Changes an outcome that is not settled yet. What it ends up as is logged at settling."""
        ticket.outcome = outcome

    def hold_up_lane(self, ticket: Ticket) -> None:
        """Defers all that come after the ticket in its lane."""
        later = ticket.next_in_lane
        while later and not later.settled and later.outcome is not _BEHIND_FAILURE:
            self.revise(later, _BEHIND_FAILURE)
            later = later.next_in_lane

    def take(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            ticket.busy = True

    def put_down(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            ticket.busy = False
            if ticket.outcome:
                ticket.message = None

    def unsettled(self) -> list[Ticket]:
        """The tickets that can be settled now: all but those that may yet run."""
        return [
            ticket
            for ticket in self.all
            if not ticket.settled and (ticket.outcome or not (ticket.busy or ticket.set_aside))
        ]

    def is_ours(self, ticket: Ticket) -> bool:
        """Whether it came from the queue that the settings name."""
        return self._runtime.settings.names_queue(ticket.delivery.queue_arn)

    def life(self, ticket: Ticket) -> Life | None:
        """Its age and receives, as of the first call. None if the queue's limits are not known."""
        settings, now = ticket.settings, self._runtime.now
        if ticket.life and ticket.life.settings != settings:
            ticket.life = ticket.life._replace(settings=settings)
        if ticket.life is None and settings.knows_limits and self.is_ours(ticket):
            counts: list[int] = []
            later = ticket.next_in_lane
            while later and len(counts) < MOST_ENTRIES:
                counts.append(later.delivery.receive_count)
                later = later.next_in_lane
            delivery, most = ticket.delivery, max(counts, default=0)
            sent_at = delivery.sent_at or now
            age, delay = max(0, now - sent_at), max(0, ticket.due_at - sent_at)
            ticket.life = Life(
                settings, age, delivery.receive_count, delivery.fifo, len(counts), most, delay
            )
        return ticket.life

    def may_hold(self, ticket: Ticket) -> bool:
        """Whether holds are on, and it has the time and the receives left for one."""
        life = self.life(ticket) if ticket.settings.hold_seconds else None
        return life is not None and life.may_be_held
