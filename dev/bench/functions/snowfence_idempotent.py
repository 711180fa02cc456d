import os
from typing import Any

import snowfence

from . import work


@snowfence.handler(
    body=dict, idempotency_key="order_id", concurrency=int(os.environ["BENCH_CONCURRENCY"])
)
def handler(message: snowfence.Message[dict[str, Any]]) -> None:
    work.charge(message.body)
    message.add_metric("Charged")
