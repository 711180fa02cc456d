"""The ledger's store, in memory."""

import threading

from snowfence._decide.ledger_rules import Entry


class MemoryStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.entries: dict[str, Entry] = {}

    def swap(self, item_id: str, expected: str, new: Entry, now: float) -> Entry | None:
        with self._lock:
            old = self.entries.get(item_id)
            if old and old.expires_at > now and old.token not in (expected, new.token):
                return old
            self.entries[item_id] = new
            return None
