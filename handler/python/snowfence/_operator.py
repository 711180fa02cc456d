"""What an operator can do about holds and keys. The command and the test kit come through here."""

import math
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar

from snowfence._decide.items.breaker import Breaker, released, with_retry
from snowfence._decide.items.group_hold import (
    ERASED,
    GroupHold,
    GroupHoldBody,
    body_id,
    hold_id,
    with_contents,
    without_contents,
)
from snowfence._decide.items.health import Health, JobHealth, health_id, job_health_id
from snowfence._decide.items.history import History
from snowfence._decide.items.index import Index, Listed, index_ids
from snowfence._decide.items.letter import Letter, letter_id
from snowfence._decide.items.line import LONG_BACKLOG_SECONDS, Line
from snowfence._decide.items.ownership import awaiting_edit
from snowfence._decide.items.step import (
    MOST_BYTES,
    Step,
    StepPage,
    merged,
    page_id,
    total_bytes,
    within_limits,
)
from snowfence._decide.items.stored import Item, LedgerError, Swap
from snowfence._decide.items.tenant import Tenant, tenant_id
from snowfence._decide.items.waiting import Waiting, waited_for
from snowfence._decide.items.work import Work, work_id
from snowfence._edge.ledger import Store
from snowfence._edge.sqs import Sqs
from snowfence._errors import SnowfenceError
from snowfence._options import UNKNOWN_JOBS
from snowfence._read.job_lookup import as_job
from snowfence._read.jobs import UnknownJob
from snowfence._read.step_results import UnfitResultError, encode
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS, call_batch

T = TypeVar("T")
B = TypeVar("B", bound=Breaker)
KeyState = Literal["unknown", "running", "waiting", "failing", "dead_lettered", "caught_up", "done"]

_MOST_SWAPS = 10
# Each may have 256 KB of body, and an outage can hold 120,000 groups.
_HOLDS_AT_ONCE = 100
_MOST_NAMED = 20
_RUNNING = "That key is running. Try again in a moment."


class Asked(NamedTuple):
    """A wish that is in the ledger. The handler acts on it at the message's next delivery."""

    hold: GroupHold
    refusal: Exception | None
    """Why SQS did not make the message visible. It then comes at `hold.next_try_at`."""


class KeyRecord(NamedTuple):
    """What the ledger said of one key, as the handler spells it."""

    key: str
    ledger_id: str
    item: Item
    """With the steps of its pages in it. It lists only the pages that are missing."""
    read_at: float
    pages: Mapping[str, Item] = {}
    held_ids: frozenset[str] = frozenset()
    """Those of its messages that are held."""
    max_attempts: float = math.inf

    @property
    def work(self) -> Work:
        work: Work = self.item.value
        return work

    @property
    def state(self) -> KeyState:
        if self.work.done:
            return "done"
        if self.work.lease_until > self.read_at:
            return "running"
        if self.held_ids:
            return "waiting"
        histories = self.work.messages.values()
        remaining = [history for history in histories if not self._has_left(history)]
        if any(history.ending for history in remaining):
            return "failing"
        if histories and not remaining:
            return "dead_lettered"
        if self.work.succeeded_from:
            return "caught_up"
        # A long job has steps, and no failure, between two of its invocations.
        return "waiting" if self.work.has_steps else "unknown"

    def _has_left(self, history: History) -> bool:
        """Whether a message that is not held has been dead-lettered. No field says so."""
        if history.hold_reason:
            return True  # It held its FIFO group, and was skipped.
        if history.suspect:
            # A last death is dead-lettered at the next delivery, with no write.
            return history.attempts >= self.max_attempts and history.not_before <= self.read_at
        # Every other failure that uses an attempt sets the time of the next.
        has_failed = history.ending and history.attempts and history.hold_state != "resumed"
        return bool(has_failed and not history.not_before)

    def step_to_set(self, name: str) -> Step:
        """The finished step of that name. Raises if it cannot be given a result now."""
        return self._step(name, "finished step", lambda step: step.is_finished)

    def step_to_lift(self, name: str) -> Step:
        """The step of that name. Raises unless it has a final failure that can be lifted now."""
        return self._step(name, "final failure of", lambda step: bool(step.failures))

    def _step(self, name: str, what: str, suits: Callable[[Step], bool]) -> Step:
        if self.state == "running":
            raise SnowfenceError(_RUNNING)
        if self.state == "done":
            raise SnowfenceError("That key is done, so its steps are no longer kept.")
        steps = {other: step for other, step in self.work.steps.items() if suits(step)}
        if name not in steps:
            names = ", ".join(map(repr, list(steps)[:_MOST_NAMED])) or "none"
            raise SnowfenceError(f"That key has no {what} {name!r}. It has: {names}.")
        return steps[name]


class Operator(NamedTuple):
    store: Store
    sqs: Sqs
    queue_url: str
    now: Callable[[], float]

    @property
    def queue_name(self) -> str:
        return self.queue_url.rpartition("/")[2]

    def outage(self) -> Health | None:
        found = self._read([health_id(self.queue_name)], Health)
        return next((each.value for each in found if each.value.is_open(self.now())), None)

    def waiting(self) -> list[Waiting]:
        """What the held messages of a standard queue wait for, the longest wait first."""
        found = self._read([health_id(self.queue_name)], Health)
        return [each for item in found for each in waited_for(item.value.waiting, self.now())]

    def holds(self, group_id: str | None = None) -> list[GroupHold]:
        ids = self.held_ids() if group_id is None else [hold_id(self.queue_name, group_id)]
        return list(self.read_holds(ids))

    def held_ids(self) -> list[str]:
        """The longest held first. A few may be those of holds that have ended."""
        return self._listed("held")

    def holds_of_job(self, job: str) -> list[GroupHold]:
        """The FIFO groups that a message of this job holds up."""
        return [hold for hold in self.read_holds(self.held_ids()) if _scope_name(hold) == job]

    def waiting_jobs(self) -> list[JobHealth]:
        """Those that are behind their breaker or have held messages, the longest first."""
        return self._waiting("job", JobHealth)

    def waiting_tenants(self) -> list[Tenant]:
        """Those that are paused, are behind their breaker or have held messages, longest first."""
        return self._waiting("tenant", Tenant)

    def long_lines(self) -> list[Line]:
        """The limits that have over 15 minutes of work waiting, the longest first."""
        now = self.now()
        lines: list[Line] = [item.value for item in self._read(self._listed("line"), Line)]
        long = (line for line in lines if line.backlog_seconds(now) > LONG_BACKLOG_SECONDS)
        return sorted(long, key=lambda line: -line.backlog_seconds(now))

    def find_breakers(self, *, job: str | None, tenant: str | None) -> list[Breaker]:
        """Those that hold the messages of a job, of a tenant in any job, or of both together."""
        found: list[Breaker] = [
            breaker
            for breaker in (*self.waiting_jobs(), *self.waiting_tenants())
            if job in (None, breaker.job) and tenant in (None, breaker.name)
        ]
        if found or tenant is None:
            return found
        # A tenant that has only begun to fail is in no index yet.
        items = self._read([tenant_id(self.queue_name, tenant, job or "")], Tenant)
        return [item.value for item in items if _may_wait(item.value)]

    def retry_breaker(self, breaker: Breaker) -> None:
        """Has the messages that it holds run at their next delivery."""
        self._change(self._id_of(breaker), type(breaker), lambda old: with_retry(old, self.now()))

    def release_breaker(self, breaker: Breaker) -> bool:
        """Lets the messages that it holds now use their attempts. False if it has recovered."""

        def rule(old: Breaker) -> Breaker | None:
            has_recovered = old.scope.is_one_dependency and not _may_wait(old)
            return None if has_recovered else released(old, self.now())

        life = int(self.now()) + LONGEST_RETENTION_SECONDS
        return self._change(self._id_of(breaker), type(breaker), rule, life) is not None

    def _waiting(self, listed: Listed, kind: type[B]) -> list[B]:
        breakers: list[B] = [item.value for item in self._read(self._listed(listed), kind)]
        waiting = (breaker for breaker in breakers if breaker.is_waiting(self.now()))
        return sorted(waiting, key=lambda it: (it.waiting_since, it.job, it.name))

    def _all_breakers(self) -> list[Breaker]:
        return [*self.waiting_tenants(), *self.waiting_jobs(), Health()]

    def _id_of(self, breaker: Breaker) -> str:
        match breaker.scope.name:
            case "queue":
                return health_id(self.queue_name)
            case "job":
                return job_health_id(self.queue_name, breaker.job)
            case "tenant":
                return tenant_id(self.queue_name, breaker.name, breaker.job)

    def _listed(self, listed: Listed) -> list[str]:
        indexes = self._read(index_ids(listed, self.queue_name), Index)
        expiries = {id_: expiry for each in indexes for id_, expiry in each.value.expiries.items()}
        return sorted(expiries, key=expiries.__getitem__)

    def read_holds(self, ids: Sequence[str]) -> Iterator[GroupHold]:
        for start in range(0, len(ids), _HOLDS_AT_ONCE):
            items = self._read(ids[start : start + _HOLDS_AT_ONCE], GroupHold)
            holds = self._with_bodies([each.value for each in items if each.value.reason])
            yield from sorted(holds, key=lambda each: (each.since, each.group_id))

    def retry(self, hold: GroupHold) -> Asked | None:
        """Asks for the held message to run now. Returns None if the hold has ended."""
        return self._ask(hold, lambda old: old._replace(retry=True))

    def skip(self, hold: GroupHold) -> Asked | None:
        """Asks for this message, and never one that took its place, to be dead-lettered."""
        # The body goes now. If the message has been purged, no handler would come to erase it.
        asked = self._ask(hold, lambda old: without_contents(old)._replace(skip=True))
        self._change(
            body_id(hold_id(hold.queue, hold.group_id)),
            GroupHoldBody,
            lambda old: ERASED if old.message_id == hold.message_id else None,
        )
        return asked

    def retry_all(self) -> None:
        """Has each held message of a standard queue, or of a tenant, run at its next delivery."""
        for breaker in self._all_breakers():
            self.retry_breaker(breaker)

    def release(self) -> None:
        """Lets the messages that are held now use their attempts."""
        for breaker in self._all_breakers():
            self.release_breaker(breaker)

    def failures(self, dead_letter_ids: Sequence[str]) -> dict[str, str]:
        """The failures that the ledger keeps for dead letters with no room for them, by id."""
        found = self.store.read([letter_id(each) for each in dead_letter_ids], Letter, self.now())
        pairs = zip(dead_letter_ids, found, strict=True)
        return {id_: item.value.failure for id_, item in pairs if isinstance(item, Item)}

    def find_key(self, spellings: Sequence[str]) -> KeyRecord:
        """Under the first spelling that has an item, or else the first."""
        for key in spellings:
            record = self._key_record(work_id(self.queue_name, key), key)
            if record.item.token:
                return record._replace(held_ids=self._still_held(record.work))
        key = spellings[0]
        return KeyRecord(key, work_id(self.queue_name, key), Item(Work()), self.now())

    def work(self, ledger_id: str) -> Work:
        """What the ledger knows of a key, by the id that a dead letter gives for its item."""
        return self._key_record(ledger_id).work

    def keep_key(self, ledger_id: str, until: int) -> bool:
        """Has a key and all of its steps last until then. False if it is in use: try later."""
        record = self._key_record(ledger_id)
        if record.state == "unknown" or record.work.kept_until >= until:
            return True
        item = record.item._replace(expires_at=max(until, record.item.expires_at))
        kept = record.work._replace(kept_until=until)
        return record.state != "running" and self._overwrite(record._replace(item=item), kept)

    def hand_over(self, ledger_id: str, body: str) -> None:
        """Gives a key's steps to the message with this body, which is about to be sent."""
        record = self._key_record(ledger_id)
        if not record.work.has_steps:
            return
        edited = awaiting_edit(record.work, body, self.now())
        if record.state == "running" or not self._overwrite(record, edited):
            raise SnowfenceError(_RUNNING)

    def resume_undone(self, ledger_id: str) -> None:
        """Lets a key go on from its steps, although an `on_dead_letter` may have undone them."""
        self._change(ledger_id, Work, lambda old: old._replace(undone_by=None))

    def forget(self, record: KeyRecord) -> bool:
        """False if the item has been written since it was read, as by a claim."""
        # Blank, not deleted: on an absent item a write from before this one would land.
        return self._overwrite(record, Work())

    def lift_failure(self, record: KeyRecord, name: str) -> bool:
        """Has a step called again. False if the item has changed since it was read."""
        step = record.step_to_lift(name)._replace(failures=())
        steps = {**record.work.steps, name: step}
        if not step.is_finished:
            del steps[name]
        work = record.work._replace(steps=steps)
        # A key with no steps is nobody's.
        return self._overwrite(record, work if work.has_steps else Work(messages=work.messages))

    def set_step(self, record: KeyRecord, name: str, result: object, *, as_typed: str = "") -> bool:
        """Gives a finished step its result. False if the item has changed since it was read.

        `as_typed` is the result's JSON, with any digits that a float could not hold.
        """
        step = record.step_to_set(name)._replace(result="", problem="")
        steps = {**record.work.steps, name: step}
        try:
            text, encoding = encode(result, None)
        except UnfitResultError as unfit:
            raise SnowfenceError(f"That result {unfit}.") from None
        if encoding == "json":
            text, encoding = as_typed or text, "supplied"
        step = step._replace(result=text, encoding=encoding)
        step = within_limits(step, MOST_BYTES - total_bytes(steps))
        if step.problem:
            raise SnowfenceError(f"That result {step.problem}.")
        return self._overwrite(record, record.work._replace(steps={**steps, name: step}))

    def _key_record(self, ledger_id: str, key: str = "") -> KeyRecord:
        now = self.now()
        item = next(iter(self._read([ledger_id], Work)), Item(Work()))
        ids = {page: page_id(ledger_id, page) for page in item.value.step_pages}
        found = zip(ids.values(), self._answers(list(ids.values()), StepPage), strict=True)
        pages = {id_: page for id_, page in found if page and page.value.steps}
        work = item.value._replace(
            steps=merged([item.value.steps, *(page.value.steps for page in pages.values())]),
            step_pages=tuple(page for page, id_ in ids.items() if id_ not in pages),
        )
        return KeyRecord(key, ledger_id, item._replace(value=work), now, pages)

    def _still_held(self, work: Work) -> frozenset[str]:
        ids = frozenset(id_ for id_, each in work.messages.items() if each.hold_reason)
        if not (ids and self.queue_name.endswith(".fifo")):
            return ids
        # A message that is skipped leaves without a write to its key's item.
        holds = (each.value for each in self._read(self.held_ids(), GroupHold))
        return ids & {each.message_id for each in holds if each.reason}

    def _overwrite(self, record: KeyRecord, work: Work) -> bool:
        """Writes all of the key's steps into its own item. The next step moves them to a page."""
        new = Item(work, secrets.token_hex(16), record.item.expires_at)
        if self.store.swap(Swap(record.ledger_id, record.item.token, new), self.now()):
            return False
        for id_, page in record.pages.items():
            erased = Item(StepPage(), new.token, int(self.now()))
            self.store.swap(Swap(id_, page.token, erased), self.now())
        return True

    def _with_bodies(self, holds: list[GroupHold]) -> list[GroupHold]:
        ids = [body_id(hold_id(each.queue, each.group_id)) for each in holds if each.body_is_apart]
        bodies = {each.value.message_id: each.value for each in self._read(ids, GroupHoldBody)}
        return [
            with_contents(each, bodies[each.message_id]) if each.message_id in bodies else each
            for each in holds
        ]

    def _ask(self, hold: GroupHold, wish: Callable[[GroupHold], GroupHold]) -> Asked | None:
        def rule(old: GroupHold) -> GroupHold | None:
            return wish(old) if old.message_id == hold.message_id else None

        if not (latest := self._change(hold_id(hold.queue, hold.group_id), GroupHold, rule)):
            return None
        return Asked(latest, self._make_visible(latest))

    def _make_visible(self, hold: GroupHold) -> Exception | None:
        entries = {hold.message_id: {"ReceiptHandle": hold.receipt_handle, "VisibilityTimeout": 0}}
        try:
            method = self.sqs.change_message_visibility_batch
            _, refused = call_batch(method, self.queue_url, entries)
        except Exception as error:
            # Raised, it would pass for "nothing was done", and the wish stands.
            return error
        for each in refused.values():
            return SnowfenceError(f"SQS refused the stored receipt handle ({each['Code']}).")
        return None

    def _change(
        self, item_id: str, kind: type[T], rule: Callable[[T], T | None], expires_at: int = 0
    ) -> T | None:
        for _ in range(_MOST_SWAPS):
            old = next(iter(self._read([item_id], kind)), None)
            if old is None or (value := rule(old.value)) is None:
                return None
            new = Item(value, secrets.token_hex(16), expires_at or old.expires_at)
            if self.store.swap(Swap(item_id, old.token, new), self.now()) is None:
                return value
        raise SnowfenceError("The handler keeps writing that ledger item. Try again.")

    def _read(self, ids: Sequence[str], kind: type) -> list[Item]:
        return list(filter(None, self._answers(ids, kind)))

    def _answers(self, ids: Sequence[str], kind: type) -> Iterator[Item | None]:
        for answer in self.store.read(ids, kind, self.now()) if ids else ():
            if isinstance(answer, LedgerError):
                raise SnowfenceError(answer.error.text)
            yield answer


def _may_wait(tenant: Breaker) -> bool:
    return tenant.has_trouble or bool(tenant.waiting)


def _scope_name(hold: GroupHold) -> str | None:
    """The job under which a held group's message is listed."""
    if hold.error_type == UnknownJob.__name__:
        return UNKNOWN_JOBS
    return event.name if (event := as_job(hold.body)) else None
