"""What the engine relies on, held against both the in-memory services and boto3's on moto."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Literal, NamedTuple

import boto3
import pytest

from snowfence._decide.items.group_hold import GroupHold
from snowfence._decide.items.health import Health
from snowfence._decide.items.history import History
from snowfence._decide.items.index import Index
from snowfence._decide.items.stored import Item, Swap
from snowfence._decide.items.work import Work
from snowfence._edge.dynamodb import DynamoDbStore
from snowfence.testing._memory_ledger import MemoryStore, UnstorableError
from snowfence.testing._memory_sqs import MemoryQueue, MemorySqs
from tests.handler.support import create_table

NOW = 1000
HISTORIES = {"m1": History(2, 1009.25, "exhausted", "KeyError", slow=True), "m2": History()}
HELD = Item(Work(lease_until=1030.5, messages=HISTORIES), "first", 2000)
DONE = Item(Work(done=True), "second", 3000)
PROBE = Item(Work(), "probe", 2000)


@pytest.fixture(params=["memory", "moto"])
def store(request):
    if request.param == "memory":
        return MemoryStore()
    request.getfixturevalue("aws")
    return DynamoDbStore(boto3.client("dynamodb"), create_table())


@pytest.mark.parametrize("entry", [HELD, DONE])
def test_the_first_write_wins_and_the_loser_gets_the_whole_entry(store, entry):
    assert store.swap(Swap("k", "", entry), NOW) is None
    assert store.swap(Swap("k", "", PROBE), NOW) == entry
    assert store.swap(Swap("other", "", PROBE), NOW) is None


def test_only_the_latest_token_may_write(store):
    store.swap(Swap("k", "", HELD), NOW)
    assert store.swap(Swap("k", "first", DONE), NOW) is None
    assert store.swap(Swap("k", "first", PROBE), NOW) == DONE


def test_a_write_that_is_retried_after_it_landed_succeeds(store):
    assert [store.swap(Swap("k", "", HELD), NOW) for _ in range(2)] == [None, None]
    assert [store.swap(Swap("k", "first", DONE), NOW) for _ in range(2)] == [None, None]


def test_an_expired_item_is_as_good_as_absent(store):
    store.swap(Swap("k", "", DONE), NOW)
    assert store.swap(Swap("k", "", PROBE), 2999.5) == DONE
    assert store.swap(Swap("k", "", PROBE._replace(expires_at=9000)), 3000) is None


@pytest.fixture(params=["memory", "moto"])
def make_queue(request):
    """`receive` gives (body, receipt handle, receive count) for each message."""

    def in_memory(name):
        queue = MemoryQueue(name, time.time)

        def receive():
            return [
                (each["body"], each["receiptHandle"], each["attributes"]["ApproximateReceiveCount"])
                for each in queue.receive(10)
            ]

        return MemorySqs(queue), queue.url, receive

    def on_moto(name):
        request.getfixturevalue("aws")
        sqs = boto3.client("sqs")
        attributes = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]

        def receive():
            reply = sqs.receive_message(
                QueueUrl=url, MaxNumberOfMessages=10, AttributeNames=["All"]
            )
            return [
                (each["Body"], each["ReceiptHandle"], each["Attributes"]["ApproximateReceiveCount"])
                for each in reply.get("Messages", [])
            ]

        return sqs, url, receive

    def make(name="q"):
        sqs, url, receive = (in_memory if request.param == "memory" else on_moto)(name)

        def batch(action):
            def call(*entries):
                numbered = [{"Id": str(n)} | entry for n, entry in enumerate(entries)]
                reply = getattr(sqs, action)(QueueUrl=url, Entries=numbered)
                return [each["Id"] for each in reply.get("Successful", [])]

            return call

        return SimpleNamespace(
            send=batch("send_message_batch"),
            delete=batch("delete_message_batch"),
            hide=batch("change_message_visibility_batch"),
            receive=receive,
        )

    return make


def test_a_received_message_is_hidden_until_released_and_its_count_rises(make_queue):
    queue = make_queue()
    assert queue.send({"MessageBody": "a"}) == ["0"]
    [(body, handle, count)] = queue.receive()
    assert (body, count, queue.receive()) == ("a", "1", [])
    assert queue.hide({"ReceiptHandle": handle, "VisibilityTimeout": 0}) == ["0"]
    time.sleep(0.01)
    assert [(body, count) for body, _, count in queue.receive()] == [("a", "2")]


def test_a_deleted_message_never_returns_and_entries_fail_one_by_one(make_queue):
    queue = make_queue()
    queue.send({"MessageBody": "a"}, {"MessageBody": "b"})
    first, second = ({"ReceiptHandle": handle} for _, handle, _ in queue.receive())
    assert queue.delete({"ReceiptHandle": "nonsense"}, first) == ["1"]
    assert queue.hide(*(each | {"VisibilityTimeout": 0} for each in (first, second))) == ["1"]
    time.sleep(0.01)
    assert [body for body, _, _ in queue.receive()] == ["b"]


def test_a_delayed_message_is_not_received_yet_and_the_delay_has_a_limit(make_queue):
    queue = make_queue()
    entries = [{"MessageBody": str(delay), "DelaySeconds": delay} for delay in (0, 900, 901)]
    assert queue.send(*entries) == ["0", "1"]
    assert [body for body, _, _ in queue.receive()] == ["0"]


def test_a_message_cannot_be_hidden_for_over_twelve_hours(make_queue):
    queue = make_queue()
    queue.send({"MessageBody": "a"})
    [(_, handle, _)] = queue.receive()
    assert queue.hide({"ReceiptHandle": handle, "VisibilityTimeout": 43_201}) == []


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ([{"MessageBody": "a"}] * 11, "TooManyEntriesInBatchRequest"),
        ([{"MessageBody": "a", "Id": "same"}] * 2, "BatchEntryIdsNotDistinct"),
        ([{"MessageBody": "a", "Id": "a.b"}], "InvalidBatchEntryId"),
        ([{"MessageBody": "a", "Id": "a" * 81}], "InvalidBatchEntryId"),
    ],
)
def test_a_malformed_batch_fails_whole(make_queue, entries, code):
    queue = make_queue()
    with pytest.raises(Exception, match=code):
        queue.send(*entries)
    assert queue.receive() == []


def test_fifo_drops_a_repeated_send_and_locks_a_group_behind_its_head(make_queue):
    queue = make_queue("q.fifo")

    def send(body, group):
        return queue.send(
            {"MessageBody": body, "MessageGroupId": group, "MessageDeduplicationId": body}
        )

    assert send("a1", "a") == send("a1", "a") == ["0"]
    [(_, handle, _)] = queue.receive()
    send("a2", "a")
    send("b1", "b")
    assert [body for body, _, _ in queue.receive()] == ["b1"]
    queue.delete({"ReceiptHandle": handle})
    assert [body for body, _, _ in queue.receive()] == ["a2"]


@pytest.mark.parametrize(
    "value",
    [
        Health(
            failures={"m1": 1.5}, repeats={"m2": 2}, error_type="KeyError", error="Zoë", probed_at=3
        ),
        GroupHold(
            "q", "g", "m", "order", 1, 2, "rejected", 1, "E", "why", "handle", "{}", *[True] * 3
        ),
        Index({"held#ab": 5}),
        Work(messages={"m": History(since=1.5, ran_at=2.5, hold_state="outage")}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_kind_of_item_is_read_as_it_was_written_until_it_expires(store, value):
    item, kind = Item(value, "token", 2000), type(value)
    store.swap(Swap("k", "", item), NOW)
    assert store.read(["k"], kind, NOW) == [item]
    assert store.read([*map(str, range(150)), "k"], kind, NOW) == [None] * 150 + [item]
    assert store.read(["k"], kind, 2000) == store.read(["absent"], kind, NOW) == [None]


def test_in_a_bulk_write_each_item_has_its_own_answer(store):
    store.swap(Swap("taken", "", DONE), NOW)
    swaps = [Swap(name, "", HELD) for name in ("a", "taken", "b")]
    assert store.swap_all(swaps, NOW) == store.swap_all(swaps, NOW) == [None, DONE, None]
    assert store.read(["a", "taken", "b"], Work, NOW) == [HELD, DONE, HELD]


class Part(NamedTuple):
    count: int | None = 1
    names: tuple[str, ...] = ()


class Whole(NamedTuple):
    limit: int | None = None
    at: float | None = None
    is_set: bool | None = None
    state: Literal["on"] | None = None
    part: Part | None = None
    parts: Mapping[str, Part] = {}


def test_each_field_is_read_by_its_annotation(store):
    value = Whole(-3, 0.0, False, "on", Part(None), {"a": Part(0, ("x", "y"))})
    store.swap(Swap("k", "", Item(value, "token", 2000)), NOW)
    [item] = store.read(["k"], Whole, NOW)
    assert (item.value, type(item.value.limit), item.value.is_set) == (value, int, False)


def test_times_come_back_to_the_millisecond_also_in_a_large_map(store):
    failures = {str(number): number + 0.12345 for number in range(50)}
    store.swap(Swap("k", "", Item(Health(failures=failures), "token", 2000)), NOW)
    stored = store.read(["k"], Health, NOW)[0].value.failures
    assert stored == {name: round(at, 3) for name, at in failures.items()}
    del (changed := stored | {"1": 7.00001, "new": 8.00001})["2"]
    store.swap(
        Swap("k", "token", Item(Health(failures=changed, probed_at=0.99999), "next", 2000)), NOW
    )
    expected = Health(failures=changed | {"1": 7, "new": 8}, probed_at=1)
    assert store.read(["k"], Health, NOW) == [Item(expected, "next", 2000)]


def test_an_item_cannot_grow_past_400_kb(store):
    def write(parts, expected):
        value = Whole(parts={str(number): Part(1, ("x" * 60_000,)) for number in range(parts)})
        return store.swap(Swap("k", expected, Item(value, "token", 2000)), NOW)

    assert [write(parts, "token") for parts in (5, 6, 5, 6)] == [None] * 4
    with pytest.raises(Exception, match=r"400 KB|Item size"):
        write(7, "token")


class Unknown(NamedTuple):
    either: int | str = 0


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (Unknown(), r"cannot store int \| str"),
        (Whole(limit="3"), "does not match its annotation"),
        (Work(done=1), "does not match its annotation"),
        (Whole(at=float("inf")), "at is inf"),
    ],
)
def test_the_kit_stops_at_a_value_that_dynamodb_would_not_give_back(value, words):
    with pytest.raises(UnstorableError, match=words):
        MemoryStore().swap(Swap("k", "", Item(value, "token", 2000)), NOW)


def test_the_kit_does_not_keep_the_order_of_a_map():
    store = MemoryStore()
    store.swap(Swap("k", "", HELD), NOW)
    assert list(store.read(["k"], Work, NOW)[0].value.messages) != list(HISTORIES)
