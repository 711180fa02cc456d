import gc
import hashlib
import itertools
import time

import boto3
import pytest

import snowfence
from snowfence._decide.items.history import History
from snowfence._decide.items.work import Work, decoding_id, finished, with_history, work_id
from snowfence.testing import Context, Queue, sqs_record
from tests.handler.support import fail_on_bad, failed, ids_in, tamper

DONE_FIELDS = ("done_at", "done_by", "fingerprint")


def items():
    return boto3.client("dynamodb").scan(TableName="ledger")["Items"]


def test_a_healthy_message_costs_two_writes_and_moto_is_asked_for_partiql_once(stack):
    aws = stack()
    assert ids_in(snowfence.handler(fail_on_bad)(aws.event("a", "b", "c"), Context())) == []
    assert aws.operations() == ["PutItem", "BatchExecuteStatement", *["PutItem"] * 5]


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
    assert item.keys() == {"id", "format", "write_token", "expires_at", "done", *DONE_FIELDS}
    assert "4111" not in str(item)
    assert int(item["expires_at"]["N"]) == pytest.approx(time.time() + 42 * 86400, abs=600)


def test_a_key_outlasts_a_duplicate_that_waits_is_dead_lettered_and_waits_again():
    ran, fortnight = [], 14 * 86400
    handler = snowfence.handler(idempotency_key=lambda each: each.body)(ran.append)
    queue = Queue(handler, retention_seconds=fortnight)
    queue.send("order")
    queue.drain()
    queue.sleep(2 * fortnight)
    redriven = queue.send("order")
    queue.sleep(fortnight - 60)
    queue.drain()
    assert (len(ran), redriven.fate) == (1, "duplicate")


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


@pytest.mark.parametrize(
    "fields", [{"format": {"N": "3"}}, {"messages": {"S": "?"}}, {"lease_until": {"S": "soon"}}]
)
def test_an_item_that_cannot_be_read_is_left_alone_and_stops_only_its_own(stack, output, fields):
    stack(settings=["LEDGER_TABLE"])
    for key in ("id1", "id2", "id3"):
        stored(key, **fields)
    before = items()
    assert failed(snowfence.handler(fail_on_bad), *["ok"] * 5) == ["id1", "id2", "id3"]
    assert "Upgrade snowfence" in output().text
    assert all(each in items() for each in before)


def throttled(queue, when):
    """Refuses the writes for which `when(number, item)` holds."""
    numbers = itertools.count(1)

    def write_or_refuse(write, item):
        if when(next(numbers), item):
            raise ConnectionError("throttled")
        return write()

    tamper(queue, write_or_refuse)


def test_one_throttled_claim_delays_only_its_message_and_only_for_a_second():
    queue = Queue(snowfence.handler(fail_on_bad))
    throttled(queue, lambda number, item: number == 1)
    sent = [queue.send("ok") for _ in range(10)]
    queue.poll()
    assert [each.fate for each in sent] == ["waiting"] + ["succeeded"] * 9
    queue.drain()
    assert queue.elapsed_seconds == 1


def test_a_ledger_that_keeps_failing_gets_three_calls_a_batch_and_ever_fewer_batches():
    queue, calls = Queue(snowfence.handler(fail_on_bad)), []
    throttled(queue, lambda number, item: calls.append(number) or True)
    for _ in range(10):
        queue.send("ok")
    queue.poll()
    assert len(calls) == 3
    queue.drain(seconds=3600)
    assert (len(calls) < 3 * 30, len(queue)) == (True, 10)


@pytest.mark.parametrize("refusals", [1, 2, 3, 4, 5])
def test_a_success_is_stored_as_done_though_its_record_is_throttled(refusals):
    ran, records = [], itertools.count(1)
    queue = Queue(snowfence.handler(idempotency_key=lambda each: each.body)(ran.append))
    throttled(queue, lambda number, item: item.done and next(records) <= refusals)
    for body in ("order", "other", "third", "order"):
        queue.send(body)
        queue.drain()
    assert [each.body for each in ran] == ["order", "other", "third"]


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_success_whose_record_is_throttled_survives_the_next_messages_crash(refusals):
    ran, records = [], itertools.count(1)

    def work(message):
        ran.append(message.body)
        if message.body == "crash":
            queue.crash()

    queue = Queue(snowfence.handler(work))
    throttled(queue, lambda number, item: item.done and next(records) <= refusals)
    queue.send("ok")
    queue.send("crash")
    queue.drain()
    assert ran.count("ok") == 1
    assert refusals > 2 or any(each.value.done for each in queue.simulation.store.items.values())


def test_a_record_is_tried_again_before_the_response_since_there_may_be_no_next_batch():
    records, queue = itertools.count(1), Queue(snowfence.handler(fail_on_bad))
    throttled(queue, lambda number, item: item.done and next(records) <= 3)
    queue.send("ok")
    queue.send("ok")
    queue.poll()
    assert [each.value.done for each in queue.simulation.store.items.values()] == [True, True]


def test_a_record_that_is_still_owed_is_written_before_the_next_batch_runs():
    ran = []
    queue = Queue(snowfence.handler(idempotency_key=lambda each: each.body)(ran.append))
    throttled(queue, lambda number, item: item.done and queue.elapsed_seconds < 60)
    for _ in range(2):
        queue.send("order")
        queue.drain(100)
    assert len(ran) == 1


def test_no_key_can_name_the_item_that_watches_another_messages_decoding():
    ran = []
    queue = Queue(snowfence.handler(idempotency_key=lambda each: each.raw_body)(ran.append))
    victim_id = "test-4"
    for key in (f"\0decoding {victim_id}", decoding_id("test", victim_id), victim_id):
        queue.send(key)
    queue.drain()
    victim = queue.send("victim")
    queue.simulation.source.messages[victim.id].receive_count = 9
    queue.drain()
    assert (victim.id, victim.fate, ran[-1].body) == (victim_id, "succeeded", "victim")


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


def test_a_failure_that_lost_its_lease_cannot_overwrite_the_new_owner(stack):
    stack(settings=["LEDGER_TABLE"])
    failed(snowfence.handler(lambda _: stored("id1", write_token={"S": "usurper"}) or 1 / 0), "a")
    assert items()[0]["write_token"] == {"S": "usurper"}


def test_messages_with_one_key_do_not_share_attempts_and_a_redriven_one_starts_again():
    attempts = []

    def work(message):
        attempts.append(message.attempt)
        raise ValueError

    queue = Queue(
        snowfence.handler(idempotency_key=lambda _: "k")(work), max_attempts=2, hold_seconds=0
    )
    queue.send("first")
    queue.send("second")
    queue.drain()
    queue.send("redriven")
    queue.drain()
    assert attempts == [1, 1, 2, 2, 1, 2]


def test_a_done_item_keeps_the_latest_failures_in_whatever_order_they_were_read():
    work = Work(messages={str(at): History(attempts=1, ran_at=at) for at in (5, 4, 3, 2, 1)})
    assert sorted(finished(work, "new", History(), None, 9).messages) == ["3", "4", "5"]


def test_an_item_stays_small_however_many_messages_fail_under_its_key():
    entry = Work(messages={str(n): History(attempts=1) for n in range(5000)})
    histories = with_history(entry, "new", History(), 1).messages
    assert (len(histories), "new" in histories) == (500, True)


def as_0_1_0_reads(item):
    """Every attribute that release 0.1.0 takes from an item, and how."""
    assert item["format"]["N"] == "1"
    assert item["write_token"]["S"]
    assert int(item["expires_at"]["N"]) > time.time()
    histories = [
        (
            int(fields["M"]["attempts"]["N"]),
            float(fields["M"]["not_before"]["N"]) > time.time(),
            fields["M"].get("ending", {}).get("S"),
            fields["M"].get("error_type", {}).get("S"),
        )
        for fields in item.get("messages", {}).get("M", {}).values()
    ]
    leased = float(item.get("lease_until", {}).get("N", 0)) > time.time()
    return "done" if item["done"]["BOOL"] else (leased, *histories)


def test_release_0_1_0_reads_what_this_one_writes(stack):
    aws, found = stack(fifo=True, holds=True), {}

    def look(key):
        [item] = [each for each in items() if each["id"]["S"] == work_id("orders.fifo", key)]
        return as_0_1_0_reads(item)

    @snowfence.handler(idempotency_key=lambda message: message.body)
    def handler(message):
        found["running"] = look(message.body)
        if message.body != "ok":
            raise snowfence.Wait if message.body == "wait" else KeyError

    for body in ("ok", "bad", "wait"):
        handler(aws.event(body, MessageGroupId=body), Context())
        found[body] = look(body)
    assert found == {
        "running": (True, (0, False, "crashed", None)),
        "ok": "done",
        "bad": (False, (1, True, "exhausted", "KeyError")),
        "wait": (False, (0, False, "exhausted", "Wait")),
    }
