"""The drill's function on snowfence, in each style."""

from typing import Any

import snowfence
from dev.drill import work
from dev.drill.scenarios import CONCURRENCY, Job


def _do(message: snowfence.Message[dict[str, Any]]) -> None:
    work.do(Job(**message.body))


async def _do_async(message: snowfence.Message[dict[str, Any]]) -> None:
    await work.do_async(Job(**message.body))


plain = snowfence.handler(body=dict, idempotency_key="key")(_do)
threads = snowfence.handler(body=dict, idempotency_key="key", concurrency=CONCURRENCY)(_do)
tasks = snowfence.handler(body=dict, idempotency_key="key", concurrency=CONCURRENCY)(_do_async)
