"""Claims a key and records the result, by compare-and-swap on a store."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

from snowfence._decide.ledger_rules import Entry, History, admit, if_it_dies, leased, recorded
from snowfence._decide.outcomes import OUT_OF_TIME, Deferred, Outcome
from snowfence._decide.retries import backoff_seconds
from snowfence._read.event import Delivery
from snowfence._settings import Settings
from snowfence._sqs_limits import LONGEST_RETENTION_SECONDS

# Covers clock drift between hosts, and the moment that Lambda takes to stop a process.
_LEASE_MARGIN_SECONDS = 2
_MOST_SWAPS = 3


class Store(Protocol):
    def swap(self, item_id: str, expected: str, new: Entry, now: float) -> Entry | None:
        """Write `new` and return None, or return the entry that stands in the way.

        Nothing stands in the way if the item is absent, has expired, or has the `expected` token.
        Nor if it has the token of `new`: that is this same write, retried after a lost reply.
        """


class Claim(NamedTuple):
    item_id: str
    message_id: str
    entry: Entry
    before: History


class Suspect:
    """The message's last run died, so it may only run alone."""


def item_id_for(queue_name: str, key: str) -> str:
    import hashlib  # It loads OpenSSL, which a handler with no ledger never needs.

    return hashlib.sha256(f"{queue_name}\n{key}".encode(errors="surrogatepass")).hexdigest()


class Ledger(NamedTuple):
    store: Store
    settings: Settings
    now: Callable[[], float]
    jitter: Callable[[], float]

    def claim(
        self, delivery: Delivery, key: str, seconds_remaining: float, *, alone: bool
    ) -> Claim | Suspect | Outcome:
        item_id = item_id_for(delivery.queue_name, key)
        lease_until = self.now() + seconds_remaining + _LEASE_MARGIN_SECONDS
        # Nearly every key is new, so assume that. If it is not, the refusal brings the entry.
        entry = Entry()
        for _ in range(_MOST_SWAPS):
            history = admit(entry, delivery.id, self.now(), self.settings.max_attempts)
            if not isinstance(history, History):
                return history
            if history.ending == "crashed" and not alone:
                return Suspect()
            delay = backoff_seconds(history.attempts + 1, self.settings, self.jitter())
            death = if_it_dies(history, alone=alone, retry_at=self.now() + delay)
            mine = self._stamped(leased(entry, delivery.id, death, lease_until))
            claim = Claim(item_id, delivery.id, mine, history)
            blocker = self._write_claim(claim, entry.token, alone=alone)
            if blocker is None:
                return claim
            entry = blocker
        return Deferred("key_busy")

    def record(self, claim: Claim, outcome: Outcome) -> bool:
        """False if the claim is no longer the latest write, which then stands."""
        entry = recorded(claim.entry, claim.message_id, claim.before, outcome, self.now())
        expected = claim.entry.token
        return self.store.swap(claim.item_id, expected, self._stamped(entry), self.now()) is None

    def _write_claim(self, claim: Claim, expected: str, *, alone: bool) -> Entry | None:
        try:
            return self.store.swap(claim.item_id, expected, claim.entry, self.now())
        except Exception:
            if alone:
                # The write may have landed, and would read as a death that never happened.
                with suppress(Exception):
                    self.record(claim, OUT_OF_TIME)
            raise

    def _stamped(self, entry: Entry) -> Entry:
        # Counts must last as long as a message can, however briefly "done" is remembered.
        life = self.settings.idempotency_ttl_seconds if entry.done else LONGEST_RETENTION_SECONDS
        return entry._replace(token=os.urandom(16).hex(), expires_at=int(self.now()) + life + 1)
