import base64
import gzip
import json
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Json, field_validator
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict

import snowfence
from snowfence.testing import Context, Queue, sqs_event
from tests.handler.support import decorated, deliver, every_mode, failed, ids_in, rejection

SECRET = "4111111111111111"


class Order(BaseModel):
    name: str


@dataclass
class OrderData:
    name: str


class OrderDict(TypedDict):
    name: str


class Refund(BaseModel):
    cents: int


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Zoë 雪"}',
        '\ufeff{"name": "Zoë 雪"}',
        '\r\n {\r\n\t"name": "Zo\\u00eb \\u96ea"\r\n}\r\n',
        '\u00a0{"name": "Zoë 雪"}\u00a0',
    ],
)
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (dict, {"name": "Zoë 雪"}),
        (Order, Order(name="Zoë 雪")),
        (OrderData, OrderData("Zoë 雪")),
        (OrderDict, {"name": "Zoë 雪"}),
        (Refund | Order, Order(name="Zoë 雪")),
    ],
)
def test_ordinary_variation_gives_the_same_body(text, body, expected):
    [message], _ = deliver(text, body=body)
    assert (message.body, message.raw_body) == (expected, text)


def test_text_loses_only_its_byte_order_mark():
    [message], _ = deliver("\ufeff a,b\r\n")
    assert message.body == " a,b\r\n"


@pytest.mark.parametrize("number", ["1e400", "-1.5E+400", "9" * 400 + ".0"], ids=lambda n: n[:9])
@pytest.mark.parametrize("body", [list, list[float], list[object], tuple[float, Decimal]], ids=str)
def test_no_number_becomes_infinity(number, body):
    text = f"[{number}, 1.10]"
    assert "infinity" in rejection(text, body=body)
    assert "infinity" in rejection(f'{{"detail": {text}}}', body=body, envelope="eventbridge")


def test_numbers_are_judged_one_by_one_and_not_by_their_sum():
    assert deliver("[1.5e308, 1.5e308]", body=list)[0][0].body == [1.5e308, 1.5e308]
    assert "infinity" in rejection("[1e400, -1e400]", body=list)


@pytest.mark.parametrize(
    "inner", [Json, Json[list[float]], Json[list], Json[list[object]]], ids=str
)
def test_no_number_inside_a_json_field_becomes_infinity(inner):
    assert "infinity" in rejection(["[1e400]"], body=list[inner])
    assert deliver(["[1.10, 1e3]"], body=list[inner])[0][0].body == [[1.1, 1000.0]]


def test_a_huge_number_reaches_only_a_type_that_can_hold_it():
    huge = "[" + "9" * 309 + "]"
    assert "infinity" in rejection(huge, body=list[float])
    assert deliver(huge, body=list)[0][0].body == [10**309 - 1]
    assert deliver("[1e400]", body=list[Decimal])[0][0].body == [Decimal("1e400")]


def test_empty_json_is_a_body():
    assert [deliver(text, body=body)[0][0].body for text, body in [("{}", dict), ("[]", list)]] == [
        {},
        [],
    ]


def test_a_strict_model_takes_json_dates():
    class Tick(BaseModel):
        model_config = ConfigDict(strict=True)
        at: datetime

    [message], _ = deliver({"at": "2026-01-01T00:00:00Z"}, body=Tick)
    assert message.body.at == datetime(2026, 1, 1, tzinfo=UTC)


@every_mode
@pytest.mark.parametrize("blank", ["", " \r\n", "\ufeff", None])
def test_a_blank_body_fails_alone(mode, blank):
    ran = []
    event = sqs_event("a", "b", "c")
    event["Records"][1]["body"] = blank
    assert ids_in(decorated(mode, ran.append)(event, Context())) == ["id2"]
    assert len(ran) == 2


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        ("{'a': 1}", dict, "JSON, but it is invalid at line 1, column 2"),
        ("[1]", dict, "an object, not an array"),
        ("null", list, "an array, not null"),
        ('"{}"', dict, "an object, not a string"),
        ('{"cents": NaN}', Refund, "NaN"),
        ("[" + "9" * 5000 + "]", list, "thousands of digits"),
        ("[" * 500_000, list, "nested too deeply"),
        ('{"a":' * 100_000, Order, "nested too deeply"),
        ("{}", Order, "Expected Order. name: Field required"),
        ('{"cents": "x"}', Refund, "cents: Input should be a valid integer"),
        (json.dumps(["x"] * 2000), list[int], "2000 values are wrong"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_rejected_with_what_was_expected(text, body, expected):
    assert expected in rejection(text, body=body)


@pytest.mark.parametrize("body", [dict, list, Order])
def test_an_undeclared_sns_wrapper_says_to_set_the_envelope(body):
    wrapper = {"Type": "Notification", "TopicArn": "arn", "Message": "{}"}
    assert 'Set envelope="sns"' in rejection(wrapper, body=body)


def test_a_model_of_the_wrapper_itself_may_have_it():
    class Wrapper(BaseModel):
        topic: str = Field(alias="TopicArn")

    [message], _ = deliver({"Type": "Notification", "TopicArn": "t", "Message": "m"}, body=Wrapper)
    assert message.body.topic == "t"


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Leaky(BaseModel):
    """Every way in which pydantic's own errors quote their input."""

    model_config = ConfigDict(extra="forbid")
    small: Annotated[int, Field(lt=5)] = 0
    by_key: dict[str, int] = {}
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None
    id: UUID | None = None
    checked: str = ""

    @field_validator("checked")
    @classmethod
    def check(cls, value):
        raise {
            "v": ValueError(value),
            "k": PydanticCustomError("value_error", value),
            "m": PydanticCustomError("int_type", value),
            "c": PydanticCustomError("custom", value),
        }[value[0]]


@pytest.mark.parametrize(
    "document",
    [
        {"small": int(SECRET)},
        {"small": f"x{SECRET}"},
        {"by_key": {SECRET: "x"}},
        {SECRET: 1},
        {"pet": {"kind": SECRET}},
        {"id": SECRET},
        *({"checked": kind + SECRET} for kind in "vkmc"),
        f"not json {SECRET}",
    ],
    ids=str,
)
def test_no_input_value_reaches_the_log_or_the_reason(document, output):
    assert SECRET not in rejection(document, body=Leaky) + output().text


@pytest.mark.parametrize(
    ("exception", "expected"),
    [
        (
            ConnectionError(SECRET),
            ("exhausted", 5, "A validator of Checked raised ConnectionError."),
        ),
        (snowfence.Reject("why"), ("rejected", 1, "why")),
    ],
)
def test_a_validator_that_breaks_is_retried_and_one_that_rejects_is_not(
    exception, expected, output
):
    class Checked(BaseModel):
        name: str

        @field_validator("name")
        @classmethod
        def look_up(cls, value):
            raise exception

    _, [letter] = deliver({"name": "n"}, body=Checked)
    assert (letter.reason, letter.attempts, letter.error) == expected
    assert "in look_up" in output().logs[0]["traceback"]
    assert SECRET not in output().text


def test_a_missing_pydantic_is_named_at_decoration(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic", None)
    with pytest.raises(snowfence.ConfigurationError, match="pip install pydantic"):
        snowfence.handler(body=OrderData)


def test_a_model_with_an_undefined_name_is_refused_at_decoration():
    class Unfinished(BaseModel):
        part: "Undefined"  # noqa: F821

    with pytest.raises(snowfence.ConfigurationError, match="Undefined"):
        snowfence.handler(body=Unfinished)


def test_the_largest_body_is_read():
    assert failed(snowfence.handler(body=Order)(lambda _: None), {"name": "x" * (2**20 - 12)}) == []


ANY_TEXT = st.text(st.characters(categories=["L", "N", "P", "Z", "Cc", "Cf", "Cs"]), max_size=8)
WORDS = """Message MessageId MessageAttributes Type Value Records s3 bucket object key size name id
detail dataType stringValue binaryValue Binary ApproximateReceiveCount AWSTraceHeader"""
NAMES = st.sampled_from(WORDS.split()) | ANY_TEXT
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | NAMES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(NAMES, inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)
S3_RECORD = {"s3": {"bucket": {"name": "b"}, "object": {"key": "k"}}}
READERS = [
    ({}, "text"),
    ({"body": dict}, {}),
    ({"body": Order}, {"name": "n"}),
    ({"body": Order, "envelope": "sns"}, {"TopicArn": "t", "Message": '{"name": "n"}'}),
    ({"body": dict, "envelope": "eventbridge"}, {"detail": {}}),
    ({"envelope": "s3"}, {"Records": [S3_RECORD]}),
]


@pytest.mark.parametrize(("options", "good"), READERS, ids=str)
@given(field=st.sampled_from(["body", "messageAttributes", "attributes"]), value=ANY_JSON)
def test_no_body_or_attribute_raises_or_changes_a_neighbours_outcome(options, good, field, value):
    def work(message):
        ran.append(message.id)
        if message.id != "id1":
            raise snowfence.Reject(str(message.attributes))

    def spoil(event, context):
        event["Records"][1][field] = value
        return handler(event, context)

    ran, handler = [], snowfence.handler(**options)(work)
    queue = Queue(spoil)
    before, _, after = queue.send_event(sqs_event(good, good, good))
    queue.poll()

    assert (before.fate, after.fate) == ("succeeded", "dead_lettered")
    assert (ran.count("id1"), ran.count("id3")) == (1, 1)


def unpack(text):
    return json.loads(gzip.decompress(base64.b64decode(text, validate=True)), parse_float=Decimal)


PACKED = base64.b64encode(gzip.compress('{"name": "Zoë"}'.encode(), mtime=0)).decode()


def test_a_validator_can_decode_a_body_that_is_not_json():
    body = Annotated[Order, BeforeValidator(unpack)]
    [message], _ = deliver(PACKED + "\r\n", PACKED, body=body, idempotency_key="name")
    assert message.body == Order(name="Zoë")


@pytest.mark.parametrize("text", ["not base64!", "AAAA", PACKED[:-12], PACKED[:16] + "AAAA" * 9])
def test_a_body_that_does_not_decode_is_rejected(text):
    assert "or to decode" in rejection(text, body=Annotated[Order, BeforeValidator(unpack)])
