"""The services that a handler is connected to, behind seams that the test kit also fills."""

import functools
import gc
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from snowfence._edge.memory import Memory
from snowfence._edge.observing import Observer
from snowfence._edge.process import Process, on_lambda
from snowfence._edge.sqs import Sqs
from snowfence._errors import ConfigurationError
from snowfence._settings import Settings

if TYPE_CHECKING:
    from snowfence._edge.ledger import Store
    from snowfence._edge.links import StandIn

_MOST_OPENED = 10
_OPENING_SECONDS = 1


class Backend(NamedTuple):
    settings: Settings
    memory: Memory
    sqs: Callable[[], Sqs] | None = None
    """Called when needed: a batch that succeeds never pays for the client."""
    store: "Store | None" = None
    s3: Any = None
    process: Process | None = None
    """In place of the real one."""
    observers: tuple[Observer, ...] = ()
    stops_after_each_step: bool = False
    reloaded_at: float | None = None
    """When `snowfence dev` last loaded new code. None anywhere else."""
    stand_in: "StandIn | None" = None
    """What catches the jobs that are enqueued, in place of AWS."""


def connect(settings: Settings, concurrency: int) -> Backend:
    if not (settings.queue_url or settings.ledger_table or settings.payload_bucket):
        return Backend(settings, Memory())
    # Loading botocore makes a mass of objects that all live on. Searching them for garbage
    # again and again would take a tenth of the cold start.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _connect_to_aws(settings, concurrency)
    finally:
        if on_lambda():
            # So would the first search after this. Little of what init has made is garbage.
            gc.freeze()
        if collecting:
            gc.enable()


def _connect_to_aws(settings: Settings, concurrency: int) -> Backend:
    try:
        from snowfence._edge.clients import client_factory
        from snowfence._edge.dynamodb import DynamoDbStore
    except ImportError as error:
        raise ConfigurationError(
            "The SNOWFENCE_* settings that name AWS resources need boto3. Lambda's Python runtimes "
            "have it; anywhere else, run `pip install boto3`."
        ) from error
    client = client_factory(concurrency)
    sqs = functools.partial(client, "sqs") if settings.queue_url else None
    # Now, since decoding runs on many threads, and a session makes one client at a time.
    s3 = client("s3") if settings.payload_bucket else None
    store = None
    if settings.ledger_table:
        store = DynamoDbStore(client("dynamodb"), settings.ledger_table)
    elif sqs:
        # A process's first client is slow to make: too slow for the reserve of a small function.
        sqs()
    return Backend(settings, Memory(), sqs, store, s3)


def open_connections(backend: Backend, concurrency: int) -> None:
    """For init, which has a whole core for the handshakes. One that stalls is left behind."""
    if open_connection := getattr(backend.store, "open_connection", None):
        count = min(concurrency, _MOST_OPENED)
        threads = [threading.Thread(target=open_connection, daemon=True) for _ in range(count)]
        give_up_at = time.monotonic() + _OPENING_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, give_up_at - time.monotonic()))
