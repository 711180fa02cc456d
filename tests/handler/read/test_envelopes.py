import json

import pytest

import snowfence
from tests.handler.support import deliver, rejection


def sns(payload, message_id="n1", **fields):
    """As a FIFO topic sends it: with no signature."""
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return {"Type": "Notification", "MessageId": message_id, "Message": text, **fields}


def eventbridge(detail, event_id="e1"):
    return {"id": event_id, "detail-type": "Order placed", "resources": [], "detail": detail}


def s3(key="a.txt", event_name="ObjectCreated:Put", **details):
    what = {"bucket": {"name": "uploads"}, "object": {"key": key, **details}}
    return {"Records": [{"eventName": event_name, "s3": what}]}


def bodies(*documents, **options):
    seen, letters = deliver(*documents, **options)
    assert letters == []
    return [message.body for message in seen]


@pytest.mark.parametrize(
    ("envelope", "document"),
    [
        ("sns", sns({"n": 1})),
        ("sns", sns('\ufeff{"n": 1}\r\n', Subject=None, MessageAttributes=None)),
        ("sns", {"Message": {"n": 1}}),
        ("sns", "\ufeff" + json.dumps(sns({"n": 1}), indent=2)),
        ("eventbridge", eventbridge({"n": 1})),
        ("eventbridge", {"detail": '{"n": 1}', "id": None}),
        ("eventbridge", sns(eventbridge({"n": 1}))),
    ],
)
def test_the_payload_is_unwrapped_before_the_body_type_applies(envelope, document):
    assert bodies(document, envelope=envelope, body=dict) == [{"n": 1}]


def test_an_sns_payload_can_be_plain_text():
    assert bodies(sns("hello"), envelope="sns") == ["hello"]


def test_sns_attributes_show_on_the_message():
    attributes = {
        "colour": {"Type": "String", "Value": "grün"},
        "sizes": {"Type": "String.Array", "Value": "[1, 2]"},
        "blob": {"Type": "Binary", "Value": "AP8="},
    }
    [message], _ = deliver(sns("hello", MessageAttributes=attributes), envelope="sns")
    assert message.attributes == {"colour": "grün", "sizes": "[1, 2]", "blob": b"\x00\xff"}


@pytest.mark.parametrize(
    ("envelope", "first", "again", "other"),
    [
        ("sns", sns("a"), sns("a"), sns("a", "n2")),
        ("eventbridge", eventbridge({}), sns(eventbridge({})), eventbridge({}, "e2")),
        ("s3", s3(sequencer="0A"), sns(s3(sequencer="0A")), s3(sequencer="0B")),
        ("s3", sns(s3()), sns(s3()), sns(s3(), "n2")),
    ],
)
def test_a_producers_redelivery_runs_once_and_a_new_event_runs(envelope, first, again, other):
    assert len(bodies(first, again, envelope=envelope)) == 1
    assert len(bodies(first, other, envelope=envelope)) == 2


def test_uploads_that_cannot_be_told_apart_both_run():
    assert len(bodies(s3(eTag="same"), s3(eTag="same"), envelope="s3")) == 2


def test_an_s3_key_is_decoded_exactly_once():
    upload = s3("my+caf%C3%A9%2B100%2525.txt", size=7, versionId="v1")
    expected = snowfence.S3Object(
        bucket="uploads",
        key="my café+100%25.txt",
        size=7,
        event_name="ObjectCreated:Put",
        version_id="v1",
    )
    assert bodies(upload, sns(upload), envelope="s3") == [[expected], [expected]]


def test_a_deleted_object_has_no_size():
    [[deleted]] = bodies(s3(event_name="ObjectRemoved:Delete"), envelope="s3")
    assert deleted.size is None


def test_the_s3_test_event_is_acknowledged_without_a_call():
    notice = {"Service": "Amazon S3", "Event": "s3:TestEvent"}
    assert bodies(notice, sns(notice), envelope="s3") == []


@pytest.mark.parametrize(
    ("envelope", "document", "expected"),
    [
        ("sns", {"n": 1}, "raw message delivery"),
        ("sns", "plain text", "raw message delivery"),
        ("sns", sns("confirm") | {"Type": "SubscriptionConfirmation"}, "an SNS notification"),
        ("sns", sns(" "), "missing or blank"),
        ("eventbridge", {"n": 1}, "a JSON object with detail"),
        ("eventbridge", [1], "a JSON object with detail"),
        ("s3", {"Records": []}, "an S3 notification"),
        ("s3", {"Records": [{"s3": None}]}, "an S3 notification"),
        ("s3", {"Event": "s3:Other"}, "an S3 notification"),
        ("s3", eventbridge({}), 'envelope="eventbridge"'),
    ],
)
def test_any_other_shape_is_rejected_with_what_was_expected(envelope, document, expected):
    assert expected in rejection(document, envelope=envelope)
