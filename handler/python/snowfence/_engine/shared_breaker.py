"""One scope's breaker as a process knows it: the ledger's item, and what is yet to be written."""

from __future__ import annotations

from itertools import islice
from typing import Literal

from snowfence._decide.items.breaker import (
    Breaker,
    Evidence,
    may_probe,
    with_evidence,
    with_recoveries,
    with_success,
)
from snowfence._decide.items.census import MOST_TENANTS, Census, with_sightings
from snowfence._decide.items.history import History
from snowfence._decide.items.work import hash_of_error
from snowfence._engine.items import Items, Rule
from snowfence._engine.listing import list_until
from snowfence._engine.runtime import Runtime
from snowfence._read.describe import Error
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

_CACHE_SECONDS = 5
_SUCCESS_REPORT_SECONDS = 60
_MOST_EVIDENCE = 100
# Each lost race is another process's evidence, and twenty of those end the need to write.
MOST_SWAPS = 22
_LISTED_AHEAD_SECONDS = 3600
_FROM_AN_OUTAGE = ("outage", "resumed")


class Known:
    """What a process keeps of one breaker from batch to batch, besides its item."""

    def __init__(self) -> None:
        self.read_at = 0.0
        self.is_readable = True
        self.success_saved_at = 0.0
        self.last_outage_error: str | None = None
        self.unsaved_success_at = 0.0
        self.unsaved_evidence: dict[str, Evidence] = {}
        self.unsaved_recoveries: dict[str, float] = {}
        self.unsaved_tenants_up: dict[str, float] = {}
        """These go out with the next write, so that healthy tenants cost none of their own."""


class SharedBreaker:
    """The breaker of the queue, of a job or of a tenant, during one invocation."""

    def __init__(
        self, runtime: Runtime, items: Items, item_id: str, blank: Breaker, known: Known
    ) -> None:
        self.id = item_id
        self.blank = blank
        self.is_up_to_date = True
        """False if it could not be read or written, so that an outage cannot be ruled out."""
        self._runtime = runtime
        self._items = items
        self._known = known
        self._evidence: dict[str, Evidence] = {}
        """This batch's failures since its last success."""
        self._tenants_down: dict[str, float] = {}
        self._has_succeeded = False
        self._write_has_failed = False

    @property
    def state(self) -> Breaker:
        """As this process last saw it, with whatever it has failed to write."""
        seen = self._items.last_seen(self.id, self.blank)
        return self._with_news(seen) if self._write_has_failed else seen

    def refresh(self, at_most_seconds_old: float = _CACHE_SECONDS) -> None:
        """Reads the item, unless that was done a moment ago. On failure the last answer stands."""
        known = self._known
        if not 0 <= self._runtime.now - known.read_at < at_most_seconds_old:
            known.is_readable = self._items.read([self.id], type(self.blank))
            known.read_at = self._runtime.now
        self.is_up_to_date = known.is_readable

    def note_failure(self, id_: str, history: History, error: Error, *, is_first: bool) -> None:
        """Counts the first failure of a message, or of the job or the tenant that `id_` names.

        Later ones do not count, or what a burst leaves behind would pass for an outage.
        """
        kind: Literal["first", "repeat", "same_error_again"]
        since = history.since or history.ran_at
        if self.blank.scope.is_one_dependency:
            kind = "first"
        elif self._last_outage_error and hash_of_error(error) == self._last_outage_error:
            kind, since, is_first = "same_error_again", history.ran_at, True
        elif self._has_succeeded or history.hold_state in _FROM_AN_OUTAGE:
            kind = "repeat"
        else:
            kind = "first"
        if is_first:
            unavailable = history.unavailable_attempts > 0
            evidence = Evidence(since, kind, error, unavailable, history.ran_seconds)
            self._evidence.setdefault(id_, evidence)

    def note_success(self, history: History, started_at: float) -> None:
        known = self._known
        if not self.blank.scope.is_one_dependency:
            error = history.error_hash
            is_outage_error = error and (
                history.hold_state in _FROM_AN_OUTAGE or error == self._last_outage_error
            )
            known.last_outage_error = error if is_outage_error else None
        known.unsaved_success_at = started_at
        self._has_succeeded, self._evidence = True, {}

    def note_recovery(self, error_type: str) -> None:
        """A message that was held for that error has succeeded, so others may too."""
        self._known.unsaved_recoveries[error_type] = self._runtime.now

    def note_tenant_up(self, tenant: SharedBreaker) -> None:
        up = self._known.unsaved_tenants_up
        up[_hash_of(tenant)] = self._runtime.now
        if len(up) > MOST_TENANTS:
            del up[max(up)]

    def note_tenant_down(self, tenant: SharedBreaker, since: float) -> None:
        self._tenants_down[_hash_of(tenant)] = since

    def take_probe(self, last_run_at: float, sent_at: float) -> bool:
        """Whether this process gets the next probe, for a message that last ran then."""
        is_mine = False

        def rule(old: Breaker) -> Breaker:
            nonlocal is_mine
            now = self._runtime.now
            is_mine = old.paused_until <= now and may_probe(old, last_run_at, now, sent_at)
            return old._replace(probed_at=now) if is_mine else old

        # If the write fails, it probes all the same: otherwise nobody might ever.
        self.change(rule)
        return is_mine

    def change(self, rule: Rule[Breaker]) -> None:
        self._write(rule)
        self._keep_listed()

    def prepare_save(
        self, also: Rule[Breaker] | None, *, needs_latest: bool
    ) -> Rule[Breaker] | None:
        """The change that saves what this process has seen, and `also`. None if that can wait."""
        known, now = self._known, self._runtime.now
        room = _MOST_EVIDENCE - len(known.unsaved_evidence)
        known.unsaved_evidence |= islice(self._evidence.items(), room)
        self._evidence, self._write_has_failed = {}, False
        if needs_latest or known.unsaved_evidence:
            self.refresh(0 if needs_latest else _CACHE_SECONDS)
        elif self._tenants_down:
            self.refresh(_SUCCESS_REPORT_SECONDS)
        state = self.state
        is_due = not 0 <= now - known.success_saved_at < _SUCCESS_REPORT_SECONDS
        success_is_news = known.unsaved_success_at and (
            state.has_trouble
            or state.last_outage_error != known.last_outage_error
            or (is_due and not state.scope.is_one_dependency)
        )
        has_news = (
            known.unsaved_evidence
            or success_is_news
            or with_recoveries(state, known.unsaved_recoveries) != state
            or (self._tenants_down and self._census(state.census).down != state.census.down)
            or (also and also(state) != state)
        )
        if not has_news:
            return None
        if known.unsaved_success_at:
            known.success_saved_at = now
        return (lambda old: also(self._with_news(old))) if also else self._with_news

    def finish_save(self, *, has_landed: bool) -> None:
        known = self._known
        if has_landed:
            known.unsaved_success_at, known.unsaved_evidence, known.unsaved_recoveries = 0, {}, {}
            known.unsaved_tenants_up = {}
            self._keep_listed()
        else:
            self.is_up_to_date, self._write_has_failed = False, True

    @property
    def _last_outage_error(self) -> str | None:
        known = self._known
        return known.last_outage_error if known.unsaved_success_at else self.state.last_outage_error

    def _with_news(self, old: Breaker) -> Breaker:
        known, now = self._known, self._runtime.now
        if known.unsaved_success_at:
            old = with_success(old, known.unsaved_success_at, known.last_outage_error, now)
        old = with_evidence(old, known.unsaved_evidence, now)
        if known.unsaved_tenants_up or self._tenants_down:
            old = old._replace(census=self._census(old.census))
        return with_recoveries(old, known.unsaved_recoveries)

    def _census(self, old: Census) -> Census:
        up = self._known.unsaved_tenants_up
        return with_sightings(old, up, self._tenants_down, self._runtime.now)

    def _keep_listed(self) -> None:
        """Keeps a job or a tenant in its index for as long as it may have messages waiting."""
        runtime, listed = self._runtime, self.blank.scope.name
        if listed == "queue":
            return
        if self.state.may_wait_until <= runtime.now < self.state.listed_until:
            list_until(runtime, self._items, listed, [self.id], 0)
            # This write shows any trouble that has begun meanwhile, which is listed again below.
            self._write(lambda old: old._replace(listed_until=0))
        if self.state.may_wait_until > max(self.state.listed_until, runtime.now):
            until = self.state.may_wait_until + _LISTED_AHEAD_SECONDS
            if not list_until(runtime, self._items, listed, [self.id], until):
                self._write(lambda old: old._replace(listed_until=until))

    def _write(self, rule: Rule[Breaker]) -> None:
        self._items.change({self.id: rule}, self.blank, LONGEST_RETENTION_SECONDS, MOST_SWAPS)


def _hash_of(tenant: SharedBreaker) -> str:
    return tenant.id[-8:]
