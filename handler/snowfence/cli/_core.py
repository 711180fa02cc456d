"""The core's private rules that the command shares, imported in this one place."""

from snowfence._attributes import read_attributes
from snowfence._dead_letters import FAILURE_ATTRIBUTE, size_in_bytes
from snowfence._event import read_event
from snowfence._outcomes import Reason
from snowfence._retries import LONGEST_VISIBILITY_SECONDS, backoff_seconds
from snowfence._settings import LONGEST_RETENTION_SECONDS, Settings, read_settings
from snowfence._settling import MOST_ENTRIES, Entries, into_batches

__all__ = [
    "FAILURE_ATTRIBUTE",
    "LONGEST_RETENTION_SECONDS",
    "LONGEST_VISIBILITY_SECONDS",
    "MOST_ENTRIES",
    "Entries",
    "Reason",
    "Settings",
    "backoff_seconds",
    "into_batches",
    "read_attributes",
    "read_event",
    "read_settings",
    "size_in_bytes",
]
