"""Everything outside the process, behind seams that the test kit also fills."""

import functools
import gc
import random
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from snowfence._decide.outcomes import Outcome
from snowfence._edge.dynamodb import DynamoDbStore
from snowfence._edge.ledger import Store
from snowfence._errors import ConfigurationError
from snowfence._read.event import Delivery
from snowfence._settings import Settings


class Sqs(Protocol):
    """The part of boto3's SQS client that a worker uses."""

    def send_message_batch(self, **request: Any) -> Mapping[str, Any]: ...
    def delete_message_batch(self, **request: Any) -> Mapping[str, Any]: ...
    def change_message_visibility_batch(self, **request: Any) -> Mapping[str, Any]: ...


class Backend(NamedTuple):
    settings: Settings
    sqs: Callable[[], Sqs] | None = None
    """Called when needed: a batch that succeeds never pays for the client."""
    store: Store | None = None
    now: Callable[[], float] = time.time
    jitter: Callable[[], float] = random.random
    observe: Callable[[Delivery, Outcome], None] = lambda delivery, outcome: None


def connect(settings: Settings, concurrency: int) -> Backend:
    if not (settings.queue_url or settings.ledger_table):
        return Backend(settings=settings)
    # Loading botocore makes a mass of objects that all live on. Searching them for garbage
    # again and again would take a tenth of the cold start.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _connect_to_aws(settings, concurrency)
    finally:
        if collecting:
            gc.enable()


def _connect_to_aws(settings: Settings, concurrency: int) -> Backend:
    client = _client_factory(concurrency)
    sqs = functools.partial(client, "sqs") if settings.queue_url else None
    if settings.ledger_table:
        store = DynamoDbStore(client("dynamodb"), settings.ledger_table)
        return Backend(settings=settings, sqs=sqs, store=store)
    # A process's first client is slow to make: too slow for the reserve of a small function.
    client("sqs")
    return Backend(settings=settings, sqs=sqs)


def _client_factory(concurrency: int) -> Callable[[str], Any]:
    try:
        import botocore.session
        from botocore.config import Config
    except ImportError:
        raise ConfigurationError(
            "SNOWFENCE_QUEUE_URL and SNOWFENCE_LEDGER_TABLE need boto3. Lambda's Python runtimes "
            "have it; anywhere else, run `pip install boto3`."
        ) from None
    # Not boto3's default session, which user code may change or use from other threads.
    session = botocore.session.get_session()
    config = Config(
        connect_timeout=1,
        read_timeout=2,
        retries={"mode": "standard", "total_max_attempts": 3},
        # A fifth of each call's CPU, to check requests whose shape never changes.
        parameter_validation=False,
        max_pool_connections=max(10, concurrency),
    )
    return functools.cache(lambda service: session.create_client(service, config=config))
