"""Writes that share a call land just where a put would, and leave the same items.

These run on ministack, whose PartiQL is not written here.
"""

import itertools
import random

import boto3
import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from dev import emulator
from snowfence._decide.items.history import History
from snowfence._decide.items.stored import Item, LedgerError, Swap
from snowfence._decide.items.work import Work
from snowfence._edge import dynamodb, fallbacks
from snowfence._edge.clients import client_factory
from snowfence._edge.dynamodb import DynamoDbStore
from snowfence._edge.item_format import to_attributes
from tests.handler.support import create_table, intercept_aws

pytestmark = pytest.mark.slow

NOW = 1000
CLAIM = Work(lease_until=1030, messages={"m": History(ending="crashed")})
DONE = Work(done=True, done_at=1001, done_by="m")
BATCH = "BatchExecuteStatement"
_tables = (f"ledger.{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def client():
    with emulator.running() as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", running.endpoint)
        yield client_factory(1)("dynamodb")


class Table:
    def __init__(self, client):
        self.name = create_table(next(_tables))
        self.client, self.store = client, DynamoDbStore(client, self.name)

    def items(self):
        return {each["id"]["S"]: each for each in self.client.scan(TableName=self.name)["Items"]}

    def plant(self, item_id, item):
        """As a later release would write it."""
        attributes = to_attributes(item_id, item) | {"from a later release": {"N": "1"}}
        self.client.put_item(TableName=self.name, Item=attributes)


@pytest.fixture
def table(client):
    return Table(client)


@pytest.fixture
def calls(table, monkeypatch):
    """The operations so far. `calls.instead` stands in for each call with statements."""

    class Calls(list):
        instead = staticmethod(lambda proceed: proceed())

    def record(service, operation, request, proceed):
        calls.append(operation)
        return calls.instead(proceed) if operation == BATCH else proceed()

    calls = Calls()
    intercept_aws(monkeypatch, record)
    return calls


def claims(ids):
    return [Swap(str(each), "", Item(CLAIM, f"claim-{each}", 2000)) for each in ids]


def records(ids):
    return [Swap(str(each), f"claim-{each}", Item(DONE, f"done-{each}", 3000)) for each in ids]


def test_any_writes_have_the_answers_and_leave_the_items_that_puts_do(client):
    shared, single, chance = Table(client), Table(client), random.Random(0)
    tokens = {}

    def any_item():
        value = chance.choice([CLAIM, CLAIM, Work(), Work(fingerprint="f"), DONE])
        return Item(value, f"{chance.getrandbits(64):x}", chance.choice([NOW, 2000, 2000]))

    for turn in range(40):
        ids = chance.sample([f"{turn // 10}-{n}" for n in range(8)], chance.randint(2, 7))
        if chance.random() < 0.5:
            planted = any_item()
            for table in (shared, single):
                table.plant(ids[0], planted)
            tokens[ids[0]] = planted.token
        if chance.random() < 0.5:
            shared.store.read(ids, Work, NOW)
        expected = [chance.choice(["", "stale", *[tokens.get(each, "")] * 3]) for each in ids]
        swaps = list(map(Swap, ids, expected, iter(any_item, None)))
        # The second time is after a lost reply.
        for _ in range(chance.choice([1, 1, 2])):
            answers = shared.store.swap_all(swaps, NOW)
            assert answers == [single.store.swap(each, NOW) for each in swaps]
        items = shared.items()
        assert items == single.items()
        tokens = {item_id: each["write_token"]["S"] for item_id, each in items.items()}
    assert shared.store.shares_calls


def test_claims_and_records_go_25_to_a_call_and_duplicates_take_one_read(table, calls):
    assert table.store.swap_all(claims(range(60)), NOW) == [None] * 60
    assert table.store.swap_all(records(range(60)), NOW) == [None] * 60
    assert calls == [BATCH] * 6
    assert table.store.swap_all(claims(range(60)), NOW) == [it.item for it in records(range(60))]
    assert calls[6:] == [BATCH] * 3 + ["BatchGetItem"]
    assert table.store._last_seen == {}


def test_the_oldest_items_are_forgotten_and_then_written_by_puts(table, calls, monkeypatch):
    monkeypatch.setattr(dynamodb, "_MOST_REMEMBERED", 2)
    table.store.swap_all(claims("abc"), NOW)
    assert table.store.swap_all(records("abc"), NOW) == [None] * 3
    assert calls == [BATCH, BATCH, "PutItem"]


def fails_whole(code, status=400):
    def instead(proceed):
        reply = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
        raise ClientError(reply, BATCH)

    return instead


def fails_each(code):
    return lambda proceed: {"Responses": [{"Error": {"Code": code}}] * 2}


@pytest.mark.parametrize(
    ("instead", "times_asked", "warnings"),
    [
        (fails_whole("AccessDeniedException"), 1, 1),
        (fails_each("AccessDenied"), 1, 1),
        (fails_whole("500", 500), 1, 1),
        (fails_each("ValidationError"), 1, 1),
        (fails_whole("503", 503), 2, 0),
        (fails_whole("ServiceUnavailableException", 503), 2, 0),
        (fails_whole("InternalFailure", 500), 2, 0),
        (fails_whole("TooManyRequests", 429), 2, 0),
        (fails_each("ThrottlingError"), 2, 0),
    ],
)
def test_puts_take_over_and_what_cannot_work_is_asked_once_and_logged(
    table, calls, output, monkeypatch, instead, times_asked, warnings
):
    monkeypatch.setattr(fallbacks, "_logged", set())
    calls.instead = instead
    for swaps in (claims("ab"), records("ab")):
        assert table.store.swap_all(swaps, NOW) == [None, None]
    assert (calls.count(BATCH), calls.count("PutItem")) == (times_asked, 4)
    assert output().text.count("dynamodb:PartiQLInsert") == warnings


def test_a_call_that_times_out_is_not_waited_for_again_as_puts(table, calls):
    def lost(proceed):
        proceed()
        raise ReadTimeoutError(endpoint_url="")

    calls.instead = lost
    assert {each.scope for each in table.store.swap_all(claims("ab"), NOW)} == {"call"}
    assert (calls, table.store.shares_calls) == ([BATCH], True)


def test_a_missing_table_gets_few_puts_and_says_nothing_about_partiql(table, calls):
    boto3.client("dynamodb").delete_table(TableName=table.name)
    answers = table.store.swap_all(claims(range(100)), NOW)
    assert {(type(each), each.scope) for each in answers} == {(LedgerError, "table")}
    assert (calls.count("PutItem") <= 12, table.store.shares_calls) == (True, True)
