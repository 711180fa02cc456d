"""Keeps the turn of each message that a limit has turned away, and tells it when to come back."""

from collections.abc import Callable, Sequence
from typing import Literal

from snowfence._decide.items.line import (
    LONG_BACKLOG_SECONDS,
    Flow,
    Line,
    Turns,
    after_turning_away,
    line_id,
    turns_id,
)
from snowfence._decide.outcomes import Deferred
from snowfence._decide.retries import after_ledger_error
from snowfence._decide.waking import LONGEST_SLEEP_SECONDS, has_few_receives, until_its_turn
from snowfence._engine.items import Items
from snowfence._engine.limits.limit import Limit
from snowfence._engine.limits.racing import change_in_a_race
from snowfence._engine.listing import list_until
from snowfence._engine.runtime import Runtime
from snowfence._engine.tickets import Ticket, Tickets
from snowfence._read.event import group_of
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

Standing = Literal["due", "new", "early", "behind"]
"""A message that is `due` may wait a moment for room. One that is `new` to the line, or `early` for
its turn, may take room that would go unused. One that is `behind` a waiting message takes none."""

_NO_TURNS = Turns()
_CACHE_SECONDS = 5
_MOST_REMEMBERED = 1000


class _Remembered(set[str]):
    """The ids of the lines that this process keeps as last seen, to write each at one try."""


class SharedLine:
    """One limit's line for one queue, job or tenant, during one invocation."""

    def __init__(
        self, item_id: str, blank: Line, flow: Callable[[], Flow], *, is_punctual: bool
    ) -> None:
        self.id = item_id
        self.blank = blank
        self.flow = flow
        self.is_punctual = is_punctual
        """Whether room opens every second, as it does under a high rate. A turn that is near then
        needs no write, since its message comes back just once, and is taken at its word."""
        self.read_at = 0.0
        self.turned_away: set[Ticket] = set()


class Lines(Limit):
    """Comes last among the limits, and books the returns for all of them."""

    def __init__(self, runtime: Runtime, tickets: Tickets, items: Items) -> None:
        self._runtime = runtime
        self._tickets = tickets
        self._items = items
        self._lines: dict[Line, SharedLine] = {}
        self._has_read_turns = False
        self._remembered = runtime.memory.of(_Remembered)

    def of(self, blank: Line, flow: Callable[[], Flow], *, is_punctual: bool = False) -> SharedLine:
        """The line with that limit, job and tenant. `flow` is asked when returns are booked."""
        if blank not in self._lines:
            item_id = line_id(self._runtime.queue_name, blank)
            self._remember(item_id)
            self._lines[blank] = SharedLine(item_id, blank, flow, is_punctual=is_punctual)
        return self._lines[blank]

    def standing(self, ticket: Ticket, line: SharedLine) -> Standing:
        if ticket.has_earlier_in_group:
            return "due"  # It shares the turn of its group's head.
        is_first_delivery = ticket.delivery.receive_count == 1
        # If this process's view of the line is old, the first message that it turns away renews it.
        if line.is_punctual and (is_first_delivery or not self._state(line).has_kept_turns):
            return "new" if is_first_delivery else "due"
        self._read(line)
        state, number, now = self._state(line), self._number(ticket, line), self._runtime.now
        if number is None and line.is_punctual:
            return "due"
        if state.is_wanted_by_another(number, now):
            return "behind"
        if number is None:
            return "new"
        return "due" if state.is_due(number, now) else "early"

    def turn_away(self, ticket: Ticket, line: SharedLine, deferral: Deferred) -> None:
        line.turned_away.add(ticket)
        self._tickets.conclude(ticket, deferral)

    def book_returns(self, staying: Sequence[Ticket]) -> None:
        joined: dict[str, Turns] = {}
        for line in list(self._lines.values()):
            if line.turned_away or self._state(line).backlog_seconds(self._runtime.now):
                if any(ticket.delivery.receive_count > 1 for ticket in line.turned_away):
                    self._read(line)
                joined |= self._book(line, _with_followers(line.turned_away, staying))
                self._keep_listed(line)
        # A message whose turn is not written takes another when it comes back.
        items = self._items
        items.write([items.swap(*turns, LONGEST_RETENTION_SECONDS) for turns in joined.items()])

    def _book(self, line: SharedLine, places: dict[Ticket, int]) -> dict[str, Turns]:
        """Sets the tickets' delays. Returns the items of those that have joined the line."""
        runtime, flow = self._runtime, line.flow()
        if any(has_few_receives(self._tickets.life(ticket)) for ticket in places):
            flow = flow.for_few_receives()
        numbers = {ticket: self._number(ticket, line) for ticket in places}
        kept = [number for number in numbers.values() if number is not None]
        offsets, joining = {}, 0
        for ticket in (ticket for ticket in places if numbers[ticket] is None):
            offsets[ticket] = joining
            joining += int(min(places[ticket], flow.in_a_row))

        def rule(old: Line) -> Line:
            new = after_turning_away(old, flow, kept, joining, runtime.now)
            keeps_turns = bool(joining) and _is_kept(line, new, new.end, runtime.now)
            return new._replace(has_kept_turns=old.has_kept_turns or keeps_turns)

        has_landed = self._change(line, rule)
        state, joined = self._state(line), {}
        for ticket, number in numbers.items():
            assert isinstance(ticket.outcome, Deferred)
            if number is None and has_landed:
                number = state.end - joining + offsets[ticket]
                if _is_kept(line, state, number, runtime.now):
                    turns = Turns({**self._turns(ticket).numbers, line.id: number})
                    joined[self._turns_id(ticket)] = turns
            if number is None:
                delay = after_ledger_error(ticket.delivery.receive_count)
            else:
                seconds = state.seconds_to_sleep(number, flow, runtime.now)
                delay = until_its_turn(self._tickets.life(ticket), ticket.delivery, seconds)
            is_booked = number is not None
            booked = ticket.outcome._replace(
                delay_seconds=delay, is_planned=is_booked, is_booked=is_booked
            )
            self._tickets.revise(ticket, booked)
        line.turned_away -= places.keys()
        return joined

    def _remember(self, item_id: str) -> None:
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._items.stop_sharing(self._remembered.pop())
        self._remembered.add(item_id)
        self._items.share(item_id)

    def _keep_listed(self, line: SharedLine) -> None:
        """Keeps a long line in the index by which operators find it."""
        state, now = self._state(line), self._runtime.now
        seconds = state.backlog_seconds(now)
        if seconds > LONG_BACKLOG_SECONDS and state.listed_until < now + seconds:
            until = now + 2 * seconds
            if not list_until(self._runtime, self._items, "line", [line.id], until):
                self._change(line, lambda old: old._replace(listed_until=until))

    def _read(self, line: SharedLine) -> None:
        """Reads the line unless that was done just now, and the turns of the whole batch once."""
        with self._runtime.one_at_a_time(self):
            if self._runtime.now >= line.read_at + _CACHE_SECONDS:
                self._items.read([line.id], Line)
                line.read_at = self._runtime.now
            if not self._has_read_turns and self._state(line).has_kept_turns:
                returning = (it for it in self._tickets.all if it.delivery.receive_count > 1)
                self._items.read(list(map(self._turns_id, returning)), Turns, together=True)
                self._has_read_turns = True

    def _change(self, line: SharedLine, rule: Callable[[Line], Line]) -> bool:
        runtime = self._runtime
        return change_in_a_race(
            runtime, self._items, line.id, line.blank, rule, runtime.budget.cutoff
        )

    def _state(self, line: SharedLine) -> Line:
        return self._items.last_seen(line.id, line.blank)

    def _number(self, ticket: Ticket, line: SharedLine) -> int | None:
        if ticket.delivery.receive_count == 1:
            return None
        number = self._turns(ticket).numbers.get(line.id)
        return number if number is not None and number < self._state(line).end else None

    def _turns(self, ticket: Ticket) -> Turns:
        return self._items.last_seen(self._turns_id(ticket), _NO_TURNS)

    def _turns_id(self, ticket: Ticket) -> str:
        return turns_id(self._runtime.queue_name, ticket.delivery.id)


def _is_kept(line: SharedLine, state: Line, number: int, now: float) -> bool:
    """Whether the turn with that number must be written for its message."""
    return not line.is_punctual or state.seconds_until(number, now) > LONGEST_SLEEP_SECONDS


def _with_followers(turned_away: set[Ticket], staying: Sequence[Ticket]) -> dict[Ticket, int]:
    """Those that take a turn, each with the size of the FIFO group that comes back with it."""
    places: dict[Ticket, int] = {}
    heads: dict[object, Ticket] = {}
    for ticket in staying:
        group = group_of(ticket.delivery)
        if group in heads:
            places[heads[group]] += 1
        elif ticket in turned_away and isinstance(ticket.outcome, Deferred):
            heads[group], places[ticket] = ticket, 1
    return places
