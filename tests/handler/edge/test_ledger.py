import gc
import hashlib
import time

import boto3
import pytest

import snowfence
from snowfence._decide.ledger_rules import Entry, History, leased
from snowfence.testing import Context, Queue, sqs_record
from tests.handler.support import fail_on_bad, failed, ids_in


def items():
    return boto3.client("dynamodb").scan(TableName="ledger")["Items"]


def test_a_healthy_message_costs_two_table_calls_and_no_sqs_call(stack):
    aws = stack()
    assert ids_in(snowfence.handler(fail_on_bad)(aws.event("a", "b", "c"), Context())) == []
    assert aws.operations() == ["PutItem"] * 6


def test_garbage_collection_is_back_on_when_user_code_runs(stack):
    seen = []
    snowfence.handler(lambda message: seen.append(gc.isenabled()))(stack().event("a"), Context())
    assert seen == [True]


def test_the_table_alone_makes_a_business_key_run_once(stack):
    stack(settings=["LEDGER_TABLE"])
    ran = []
    handler = snowfence.handler(body=dict, idempotency_key="order_id")(ran.append)
    order = {"order_id": "order-123", "card": "4111"}

    assert failed(handler, order, order) == failed(handler, sqs_record(order, id="later")) == []
    assert len(ran) == 1
    [item] = items()
    assert item.keys() == {"id", "format", "write_token", "expires_at", "done"}
    assert int(item["expires_at"]["N"]) == pytest.approx(time.time() + 14 * 86400, abs=600)


def test_queues_that_share_a_table_do_not_share_keys(stack):
    stack(settings=["LEDGER_TABLE"])
    ran = []
    handler = snowfence.handler(ran.append)
    failed(handler, sqs_record("a", id="same"))
    failed(handler, sqs_record("a", id="same", group="of another queue"))
    assert len(ran) == 2


def stored(key, **fields):
    """Writes an item of format 1, spelt out so that a change of format fails here."""
    item = {
        "id": {"S": hashlib.sha256(f"test\n{key}".encode()).hexdigest()},
        "format": {"N": "1"},
        "write_token": {"S": "5f0c"},
        "expires_at": {"N": "4000000000"},
        "done": {"BOOL": False},
    }
    boto3.client("dynamodb").put_item(TableName="ledger", Item=item | fields)


def history(key, attempts, not_before=0):
    fields = {
        "attempts": {"N": str(attempts)},
        "not_before": {"N": str(not_before)},
        "ending": {"S": "exhausted"},
        "error_type": {"S": "KeyError"},
    }
    return {"lease_until": {"N": "0.000"}, "messages": {"M": {key: {"M": fields}}}}


def test_items_of_format_1_are_read(stack, output):
    stack(settings=["LEDGER_TABLE"])
    stored("id1", done={"BOOL": True})
    stored("id2", done={"BOOL": True}, expires_at={"N": "1"})
    stored("id3", **history("id3", attempts=2))
    stored("id4", **history("id4", attempts=2, not_before=4e9))
    stored("id5", **history("id5", attempts=5))
    stored("id6", lease_until={"N": "4000000000.000"}, messages={"M": {}})
    ran = []

    assert failed(snowfence.handler(ran.append), *"abcdef") == ["id4", "id5", "id6"]
    assert [(each.id, each.attempt) for each in ran] == [("id2", 1), ("id3", 3)]
    reasons = {line["message_id"]: line.get("reason") for line in output().logs}
    assert reasons == {"id1": None, "id4": "early", "id5": "exhausted", "id6": "key_busy"}


def test_an_item_of_a_later_format_is_neither_guessed_at_nor_overwritten(stack, output):
    stack(settings=["LEDGER_TABLE"])
    stored("id1", format={"N": "2"})
    assert failed(snowfence.handler(fail_on_bad), "ok") == ["id1"]
    assert "Upgrade snowfence" in output().text
    assert items()[0]["format"] == {"N": "2"}


def test_an_unreachable_ledger_defers_the_batch_with_no_further_call(stack, monkeypatch, output):
    aws = stack()
    monkeypatch.setenv("SNOWFENCE_LEDGER_TABLE", "no-such-table")
    ran = []
    assert len(ids_in(snowfence.handler(ran.append)(aws.event("a", "b"), Context()))) == 2
    assert (ran, aws.operations()) == ([], ["PutItem"])
    assert output().metrics["Deferred"] == [2]
    assert output().logs[0]["error_type"] == "ResourceNotFoundException"


def test_a_message_has_succeeded_even_if_that_cannot_be_recorded(stack):
    stack(settings=["LEDGER_TABLE"])
    handler = snowfence.handler(lambda _: boto3.client("dynamodb").delete_table(TableName="ledger"))
    assert failed(handler, "a") == []


def test_a_run_that_lost_its_lease_cannot_overwrite_the_new_owner(stack):
    stack(settings=["LEDGER_TABLE"])
    failed(snowfence.handler(lambda _: stored("id1", write_token={"S": "usurper"})), "a")
    assert items()[0]["write_token"] == {"S": "usurper"}


def test_messages_with_one_key_do_not_share_attempts_and_a_redriven_one_starts_again():
    attempts = []

    def work(message):
        attempts.append(message.attempt)
        raise ValueError

    queue = Queue(snowfence.handler(idempotency_key=lambda _: "k")(work), max_attempts=2)
    queue.send("first")
    queue.send("second")
    queue.drain()
    queue.send("redriven")
    queue.drain()
    assert attempts == [1, 1, 2, 2, 1, 2]


def test_an_item_stays_small_however_many_messages_fail_under_its_key():
    entry = Entry(histories={str(n): History(attempts=1) for n in range(5000)})
    histories = leased(entry, "new", History(), until=1).histories
    assert (len(histories), "new" in histories) == (500, True)
