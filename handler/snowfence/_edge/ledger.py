"""Carries out the ledger's requests on a store. Nothing here raises."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol, TypeVar

from snowfence._decide.commands import Item, Read, Swap, Trouble, Write
from snowfence._edge.process import Process
from snowfence._read.describe import Error, summarize

T = TypeVar("T")
Answer = Item | Trouble | None

MOST_AT_ONCE = 100
_STALLED = Trouble(Error("TimeoutError", "The ledger did not answer in the time that was left."))
# Another call would meet the same.
_LASTING = {"ResourceNotFoundException", "AccessDeniedException", "UnrecognizedClientException"}


class Store(Protocol):
    def swap(self, swap: Swap, now: float) -> Answer:
        """Write the item and return None, or return the one that stands in the way.

        Nothing stands in the way if the item is absent, has expired, or has the expected token.
        Nor if it has the new token: that is this same write, retried after a lost reply.
        """

    def swap_all(self, swaps: Sequence[Swap], now: float) -> Sequence[Answer]:
        """As `swap` does for each of up to 100 items, in fewer calls."""

    def read(self, ids: Sequence[str], kind: type, now: float) -> Sequence[Answer]:
        """The latest value of each, or None if it is absent or has expired."""


def write(request: Write, store: Store, process: Process) -> list[Answer]:
    now = process.now()

    def call(part: Sequence[Swap]) -> Sequence[Answer]:
        return store.swap_all(part, now) if part[1:] else [store.swap(part[0], now)]

    return _ask(call, request.swaps, request, process)


def read(request: Read, store: Store, process: Process) -> list[Answer]:
    now = process.now()
    return _ask(lambda part: store.read(part, request.kind, now), request.ids, request, process)


def _ask(
    call: Callable[[Sequence[T]], Sequence[Answer]],
    items: Sequence[T],
    request: Read | Write,
    process: Process,
) -> list[Answer]:
    """Single items go side by side. Bulk calls go in turn, since their cost is CPU."""
    answers: list[Answer] = [_STALLED] * len(items)
    size = MOST_AT_ONCE if request.in_bulk else 1

    def ask(*starts: int) -> None:
        for start in starts:
            part = items[start : start + size]
            try:
                answers[start : start + size] = call(part)
            except Exception as error:
                answers[start : start + size] = [_trouble(error)] * len(part)

    starts = range(0, len(items), size)
    calls = [partial(ask, *starts)] if request.in_bulk else [partial(ask, each) for each in starts]
    process.within(request.within_seconds, calls)
    return answers[:]  # A call that was given up on may still write to the original.


def _trouble(error: Exception) -> Trouble:
    response = getattr(error, "response", None) or {}
    lasting = response.get("Error", {}).get("Code") in _LASTING
    return Trouble(summarize(error), "table" if lasting else "call")
