"""How long a held message rests between two runs. SQS delivers it more often than that."""

import math
import zlib

from snowfence._decide.items.history import History

SLOW_SECONDS = 2
"""A held message whose run takes this long is slow, and only one of those runs in a batch."""
# Makes each rest about five minutes longer than the one before.
_GROWTH = 25
# A dependency that works for a few minutes at a time is caught only by trying often.
_GROWTH_WHEN_IT_FLAPS = 5
_MOST_JITTER_SECONDS = 420
# So that a message which is slow to fail takes little of a process from healthy ones.
_TIMES_ITS_LAST_RUN = 30


def rest_seconds(history: History, salt: str, *, holds_up_a_group: bool, flaps: bool) -> float:
    """Counted from the start of its last run. A time that the code named takes its place."""
    if history.hold_state and history.not_before:
        return 0
    least = _TIMES_ITS_LAST_RUN * history.ran_seconds
    if holds_up_a_group:
        return least
    growth = _GROWTH_WHEN_IT_FLAPS if flaps else _GROWTH
    age = max(0, history.ran_at - history.troubled_since)
    rest = max(least, growth * math.sqrt(age))
    # Different for each message and each run, so that a backlog spreads out. The same in every
    # process, or the lowest of many draws would always win.
    draw = zlib.crc32(f"{age:.0f}{salt}".encode(errors="replace")) / 2**31 - 1
    jitter = min(rest / 2, _MOST_JITTER_SECONDS) * draw
    return rest + jitter if rest + jitter >= least else rest - jitter
