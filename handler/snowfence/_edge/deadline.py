"""Divides an invocation's time between running messages and settling them."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


_LONGEST_TIMEOUT_SECONDS = 900.0


class Deadline:
    def __init__(self, context: Any) -> None:
        self._ask_context = getattr(context, "get_remaining_time_in_millis", lambda: None)
        total = self._context_says()
        self._ends_at = time.monotonic() + total
        self.reserve = min(5.0, max(0.5, total / 10))
        self.usable = total - self.reserve

    def remaining(self) -> float:
        """Seconds until Lambda ends the invocation."""
        # The two differ only in tests, where a context may stand still or jump ahead.
        return min(self._context_says(), self._ends_at - time.monotonic())

    def left(self) -> float:
        """Seconds that messages may still use."""
        return self.remaining() - self.reserve

    def is_fair(self, seconds: float, *, first: bool) -> bool:
        """Whether a message that does not finish in `seconds` has only itself to blame.

        The first to run lost time to ledger and SQS calls alone, and would lose it again on every
        delivery. Held to nine tenths, its hang might never be counted.
        """
        return seconds > 0 and seconds >= self.usable * (0.5 if first else 0.9)

    def while_time_lasts(self, items: Iterable[T]) -> Iterator[T]:
        """For optional work on a huge batch, which must not cost the response."""
        for index, item in enumerate(items, start=1):
            yield item
            if index % 100 == 0 and self.remaining() < self.reserve / 4:
                return

    def _context_says(self) -> float:
        milliseconds = self._ask_context()
        # People's tests pass None or a mock for the context.
        if not isinstance(milliseconds, int | float):
            return _LONGEST_TIMEOUT_SECONDS
        return milliseconds / 1000
