import asyncio
import functools
import inspect
import os
import subprocess
import sys
from unittest.mock import MagicMock

import pytest
from pydantic import BaseModel, Field

import snowfence
from dev.isolation import AS_ON_LAMBDA
from snowfence.testing import Context, sqs_event
from tests.handler.support import decorated, every_mode, fail_on_bad, failed, ids_in


class Order(BaseModel):
    order_id: str = Field(alias="orderId")


@every_mode
def test_only_the_failing_message_is_reported_and_the_others_run_once(mode):
    ran = []

    def work(message):
        ran.append(message.id)
        fail_on_bad(message)

    response = decorated(mode, work)(sqs_event("a", "b", "bad", "d", "e"), Context())

    assert response == {"batchItemFailures": [{"itemIdentifier": "id3"}]}
    assert sorted(ran) == ["id1", "id2", "id3", "id4", "id5"]


def test_a_batch_that_fails_whole_is_listed_not_raised():
    assert failed(snowfence.handler(fail_on_bad), "bad", "bad") == ["id1", "id2"]


def test_an_empty_batch_gives_an_empty_answer():
    assert failed(snowfence.handler(fail_on_bad)) == []


@pytest.mark.parametrize("context", [None, MagicMock(), object()])
def test_a_makeshift_context_will_do(context):
    assert ids_in(snowfence.handler(fail_on_bad)(sqs_event("ok", "bad"), context)) == ["id2"]


def test_other_decorators_see_a_lambda_handlers_signature():
    assert list(inspect.signature(snowfence.handler(fail_on_bad)).parameters) == [
        "event",
        "context",
    ]


def test_partials_and_callable_objects_can_be_async():
    async def work(extra, message):
        fail_on_bad(message)

    class Worker:
        async def __call__(self, message):
            fail_on_bad(message)

    for function in (functools.partial(work, None), Worker()):
        assert failed(snowfence.handler(function), "ok", "bad") == ["id2"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"concurrency": 0}, "from 1 to 256"),
        ({"concurrency": "4"}, "from 1 to 256"),
        ({"fifo_stop": "all"}, '"group" or "batch"'),
        ({"fifo_hold": "no"}, "True or False"),
        ({"wait_on": ConnectionError()}, "exception class"),
        ({"wait_on": (OSError, "TimeoutError")}, "exception class"),
        *(({"rate_per_second": each}, "above 0") for each in (0, -1, "10", True, float("nan"))),
        ({"rate": 10}, "rate is not an option.*rate_per_second"),
        ({"on_error": asyncio.sleep}, "plain function of one exception"),
        ({"on_conflict": "raise"}, '"skip" or "reject"'),
        ({"envelope": "SNS"}, '"sns", "eventbridge"'),
        ({"envelope": "s3", "body": dict}, "Remove body="),
        ({"idempotency_key": "order_id"}, "Set body=dict"),
        ({"idempotency_key": "key", "envelope": "s3"}, "function of the message"),
        ({"idempotency_key": "", "body": dict}, "Give a field"),
        ({"idempotency_key": {"a", "b"}, "body": dict}, "Give a field"),
        ({"idempotency_key": "orderId", "body": Order}, "Use one of: order_id"),
        ({"idempotency_key": asyncio.sleep}, "plain function"),
        ({"body": MagicMock}, "pydantic cannot validate body=MagicMock"),
    ],
)
def test_a_bad_option_is_refused_at_decoration(options, advice):
    with pytest.raises(snowfence.ConfigurationError, match=advice):
        snowfence.handler(**options)


@pytest.mark.parametrize("target", [lambda event, context: None, dict, "sns"])
def test_only_a_function_of_one_message_can_be_decorated(target):
    with pytest.raises(snowfence.ConfigurationError, match="function of one message"):
        snowfence.handler(target)


def test_a_business_key_without_a_ledger_runs_nothing():
    ran = []
    handler = snowfence.handler(body=dict, idempotency_key="order_id")(ran.append)
    with pytest.raises(snowfence.ConfigurationError, match="SNOWFENCE_LEDGER_TABLE"):
        failed(handler, {"order_id": 1})
    assert ran == []


def test_with_no_settings_nothing_heavy_is_imported():
    program = """
import sys, snowfence
handler = snowfence.handler(body=dict)(lambda message: message.body["x"])
response = handler({"Records": [{"messageId": "1", "body": "{}"}]}, None)
heavy = {"boto3", "botocore.session", "pydantic", "asyncio", "rich", "typer", "snowfence.testing"}
heavy.add("opentelemetry")
print(len(response["batchItemFailures"]), heavy & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.splitlines()[-1] == "1 set()"


def test_names_that_are_imported_on_first_use_are_listed_like_the_others():
    assert set(snowfence.__all__) <= set(dir(snowfence))


def test_a_plain_handler_starts_without_the_parts_that_it_does_not_use():
    program = """
import sys, snowfence
handler = snowfence.handler(body=dict)(lambda message: None)
response = handler({"Records": [{"messageId": "1", "body": "{}"}]}, None)
print(len(response["batchItemFailures"]), *sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    failed, *imported = printed.splitlines()[-1].replace("snowfence.", "").split()
    unused = {"_decide.items.work", "_decide.policy", "_edge.ledger", "_jobs", "_forward"}
    unused |= {"_read.envelopes", "_read.keys", "_read.typed_bodies"}
    assert (failed, unused.intersection(imported)) == ("0", set())


@pytest.mark.parametrize(
    "decorator", ["batch_handler", "handler(rate_per_second=9, tenant=lambda message: 't')"]
)
def test_on_lambda_the_engines_parts_are_imported_during_init(decorator):
    program = f"""
import sys, snowfence, snowfence._wiring
from snowfence.testing import Queue
snowfence._wiring.open_connections = lambda *_: None
queue = Queue(snowfence.{decorator}(lambda _: None))
before = set(sys.modules)
queue.send("a")
queue.drain()
print([name for name in set(sys.modules) - before if name.startswith("snowfence._engine")])
"""
    environment = os.environ | AS_ON_LAMBDA | {"SNOWFENCE_LEDGER_TABLE": "ledger"}
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment)
    assert printed.splitlines()[-1] == "[]"
