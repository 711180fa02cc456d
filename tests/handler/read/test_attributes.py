import pytest

import snowfence
from snowfence.testing import Context, sqs_event
from tests.handler.support import ids_in


def handle(fields):
    seen = []
    event = sqs_event("a", "b")
    event["Records"][0]["messageAttributes"] = {"it": fields}
    return ids_in(snowfence.handler(seen.append)(event, Context())), seen


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"dataType": "String", "stringValue": "Zoë", "binaryValue": None}, "Zoë"),
        ({"dataType": "Number.int", "stringValue": "007", "binaryValue": "not base64"}, "007"),
        ({"dataType": "Number", "stringValue": 0}, "0"),
        ({"dataType": "Binary", "binaryValue": "AP8=", "stringListValues": ["x"]}, b"\x00\xff"),
        (
            {"dataType": "Binary.custom", "binaryValue": "AP\r\n8=", "stringValue": None},
            b"\x00\xff",
        ),
        ({"DataType": "String", "StringValue": "as the SDKs spell it"}, "as the SDKs spell it"),
        ({"binaryValue": "AP8="}, b"\x00\xff"),
        ("bare", "bare"),
        ({"dataType": "String", "stringValue": None}, None),
        (None, None),
    ],
)
def test_an_attribute_reaches_the_handler_as_its_type_says(fields, value):
    _, [message, _] = handle(fields)
    assert message.attributes == ({} if value is None else {"it": value})


def test_an_unreadable_attribute_fails_its_message_alone(output):
    assert handle({"dataType": "Binary", "binaryValue": "%%%"})[0] == ["id1"]
    assert "base64" in output().logs[0]["error"]
