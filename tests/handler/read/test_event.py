from datetime import UTC, datetime

import pytest

import snowfence
from snowfence.testing import Context, sqs_event, sqs_record
from tests.handler.support import decorated, every_mode, fail_on_bad, failed, ids_in


def recording(ran, mode="def", **options):
    def work(message):
        ran.append(message.id)
        fail_on_bad(message)

    return decorated(mode, work, **options)


@pytest.mark.parametrize(
    ("event", "guess"),
    [
        ({"Records": [{"eventSource": "aws:kinesis", "kinesis": {}}]}, "aws:kinesis"),
        ({"Records": [{"EventSource": "aws:sns", "Sns": {}}]}, "aws:sns"),
        ({"requestContext": {}, "body": "secret"}, "HTTP request"),
        ({"detail-type": "Scheduled Event"}, "EventBridge"),
        ({"messageId": "1", "body": "secret"}, "one SQS record"),
        ({"Records": [{"messageId": "1", "body": "a"}, {"body": "secret"}]}, "no messageId"),
        ({"Records": ["secret"]}, "list of str"),
        ({"key1": "secret"}, "direct invocation"),
        ("secret", "bare str"),
        (None, "bare NoneType"),
    ],
)
def test_an_event_from_elsewhere_raises_and_says_what_it_looks_like(event, guess):
    ran = []
    with pytest.raises(snowfence.UnexpectedEventError, match=guess) as raised:
        recording(ran)(event, Context())
    assert "secret" not in str(raised.value)
    assert ran == []


def test_a_repeated_id_runs_once_and_is_reported_once():
    ran = []
    assert failed(recording(ran), *[sqs_record("bad", id="twin")] * 2) == ["twin"]
    assert ran == ["twin"]


@pytest.mark.parametrize(
    "rest",
    [
        {},
        {"attributes": None, "messageAttributes": None, "eventSourceARN": None},
        {"attributes": {"ApproximateReceiveCount": 1, "SentTimestamp": "soon"}},
        {"attributes": [], "eventSourceARN": "arn:{partition}:sqs:{region}:1:MyQueue"},
    ],
)
def test_a_hand_made_record_needs_only_an_id_and_a_body(rest):
    seen = []
    event = {"Records": [{"messageId": "1", "body": {"n": 1}, **rest}]}

    assert ids_in(snowfence.handler(body=dict)(seen.append)(event, Context())) == []
    [message] = seen
    assert (message.body, message.attributes, message.attempt) == ({"n": 1}, {}, 1)
    assert message.sent_at.tzinfo is UTC


def test_a_message_has_its_records_facts_and_hides_its_body_in_repr():
    seen, context = [], Context()
    record = sqs_record('{"pin": 4321}', id="m", group="g", receive_count=3)
    record["attributes"]["SentTimestamp"] = "1700000000500"
    snowfence.handler(body=dict)(seen.append)(sqs_event(record), context)

    [message] = seen
    assert (message.id, message.group_id, message.receive_count, message.attempt) == (
        "m",
        "g",
        3,
        3,
    )
    assert message.raw_body == message.record.body == '{"pin": 4321}'
    assert message.sent_at == datetime(2023, 11, 14, 22, 13, 20, 500_000, UTC)
    assert message.context is context
    assert "4321" not in repr(message)


def two_groups():
    bodies = [("ok", "a"), ("bad", "a"), ("ok", "b"), ("ok", "a"), ("ok", "b")]
    return [sqs_record(body, group=group) for body, group in bodies]


@every_mode
def test_a_fifo_failure_stops_its_group_alone(mode):
    ran = []
    assert failed(recording(ran, mode), *two_groups()) == ["id2", "id4"]
    assert sorted(ran) == ["id1", "id2", "id3", "id5"]


@every_mode
def test_fifo_stop_batch_stops_everything_after_a_failure(mode):
    ran = []
    handler = recording(ran, mode, fifo_stop="batch")
    assert failed(handler, *two_groups()) == ["id2", "id3", "id4", "id5"]
    assert ran == ["id1", "id2"]


def test_a_failed_group_is_not_remembered_in_the_next_invocation():
    handler = snowfence.handler(fail_on_bad)
    assert failed(handler, sqs_record("bad", group="a")) == ["id1"]
    assert failed(handler, sqs_record("ok", group="a")) == []


@pytest.mark.parametrize(("sequenced", "expected"), [(False, ["id2"]), (True, ["id2", "id4"])])
def test_fifo_is_known_by_a_sequence_number_and_never_by_a_group(sequenced, expected):
    records = two_groups()
    for record in records:
        record["eventSourceARN"] = record["eventSourceARN"].removesuffix(".fifo")
        record["attributes"]["SequenceNumber"] = "1" * 20 if sequenced else None
    assert failed(snowfence.handler(fail_on_bad), *records) == expected


def test_fifo_stop_batch_means_nothing_on_a_standard_queue():
    assert failed(snowfence.handler(fifo_stop="batch")(fail_on_bad), "bad", "ok") == ["id1"]


def test_the_most_received_run_first_and_the_response_keeps_batch_order():
    ran = []
    records = [sqs_record("bad", receive_count=count) for count in (1, 3, 1, 3)]
    assert failed(recording(ran), *records) == ["id1", "id2", "id3", "id4"]
    assert ran == ["id2", "id4", "id1", "id3"]
