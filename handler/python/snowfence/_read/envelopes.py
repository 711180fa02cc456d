"""Unwraps what SNS, EventBridge, CloudEvents and S3 put around a payload."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from snowfence._errors import InvalidMessage
from snowfence._read.attributes import read_attributes
from snowfence._read.contents import NO_DATA, Contents, Reader
from snowfence._read.event import as_text
from snowfence._read.parsing import Payload, trimmed
from snowfence._read.wrappers import (
    is_cloud_event,
    is_set_up_notice,
    is_sns_notification,
    refuse_confirmation,
)

Wrapper = Literal["sns", "eventbridge", "cloudevents"]
"""The envelopes that hold a body of the user's own."""
Envelope = Literal[Wrapper, "s3"]

_CLOUD_EVENT_FIELDS = ("specversion", "id", "source", "type")


@dataclass(frozen=True, kw_only=True)
class S3Object:
    """One object of an S3 notification."""

    bucket: str
    key: str
    """Already decoded: pass it to S3 as it is."""
    size: int | None
    """None where S3 gives none, as for a deletion."""
    event_name: str
    version_id: str | None = None


def _from_sns(body: Payload, reader: Reader) -> Contents:
    if is_set_up_notice(body.text):
        return Contents(None)
    document = reader.split(body, "Message") if trimmed(body.text).startswith("{") else {}
    if wrapper := _sns_contents(document, reader):
        return wrapper
    raise InvalidMessage(
        "Expected an SNS notification: a JSON object with Type, TopicArn and Message. If the "
        'subscription uses raw message delivery, remove envelope="sns".'
    )


def _from_eventbridge(body: Payload, reader: Reader) -> Contents:
    event, wrapper = _through_sns(body, reader, "detail")
    if event is None:
        return Contents(None)
    if event.get("detail") is None:
        raise InvalidMessage(
            "Expected an EventBridge event: a JSON object with detail. If the rule transforms its "
            'input, remove envelope="eventbridge".'
        )
    payload = reader.follow(event.pop("detail"))
    event_id = _once_for_each_replay(as_text(event.get("id")) or wrapper.id, event)
    return Contents(payload, event_id, {**wrapper.fields, **event}, wrapper.replayed)


def _once_for_each_replay(event_id: str | None, event: Mapping[str, Any]) -> str | None:
    """A replay from an EventBridge archive is meant to run again, once."""
    if event_id and event.get("replay-name"):
        return json.dumps([event_id, as_text(event["replay-name"])])
    return event_id


def _from_cloudevents(body: Payload, reader: Reader) -> Contents:
    event, wrapper = _through_sns(body, reader, "data")
    if event is None:
        return Contents(None)
    bus: dict[str, Any] = {}
    if "detail-type" in event and "detail" in event and not is_cloud_event(event):
        assert wrapper.payload is None or isinstance(wrapper.payload, Payload)
        bus = reader.split(wrapper.payload or body, "detail")
        event = reader.split(bus.pop("detail") or Payload("{}"), "data")
    if lacking := [name for name in _CLOUD_EVENT_FIELDS if not _is_name(event.get(name))]:
        raise InvalidMessage(
            f"Expected a CloudEvent: one JSON object, but it has no {', '.join(lacking)}. If the "
            'body is just the data, as in binary mode, remove envelope="cloudevents".'
        )
    payload = _cloud_event_data(event, reader)
    event_id = _once_for_each_replay(json.dumps([str(event["source"]), str(event["id"])]), bus)
    return Contents(payload, event_id, {**wrapper.fields, **bus, **event}, wrapper.replayed)


def _is_name(value: object) -> bool:
    """Producers write an id, or a specversion of 1.0, as a number too."""
    return isinstance(value, str | int | float) and bool(str(value).strip())


def _cloud_event_data(event: dict[str, Any], reader: Reader) -> Payload:
    """Takes it out of the event."""
    data, encoded = event.pop("data", None), event.pop("data_base64", None)
    if data and encoded:
        raise InvalidMessage("Expected a CloudEvent to have data or data_base64, but not both.")
    if encoded:
        try:
            data = Payload(base64.b64decode("".join(encoded.split()), validate=True).decode())
        except (AttributeError, ValueError):
            raise InvalidMessage(
                "Expected the CloudEvent's data_base64 to be UTF-8 text in base64. For binary "
                "data, remove envelope= and use a model that declares data_base64."
            ) from None
    return reader.follow(data) if data and trimmed(data.text) else Payload(NO_DATA)


def _from_s3(body: Payload, reader: Reader) -> Contents:
    notification, wrapper = _through_sns(body, reader, "Records")
    if notification is None:
        return Contents(None)
    try:
        records = notification["Records"].parse(exact=reader.exact).value
        objects = [_s3_object(record) for record in records]
    except (AttributeError, InvalidMessage, KeyError, OverflowError, TypeError, ValueError):
        objects = []
    if not objects:
        raise InvalidMessage(
            "Expected an S3 notification: Records, each with s3.bucket.name and s3.object.key. "
            'For S3 events that come through EventBridge, set envelope="eventbridge".'
        )
    return replace(wrapper, payload=objects, id=_s3_id(records) or wrapper.id)


ENVELOPES: dict[str, Callable[[Payload, Reader], Contents]] = {
    "sns": _from_sns,
    "eventbridge": _from_eventbridge,
    "cloudevents": _from_cloudevents,
    "s3": _from_s3,
}


def _sns_contents(document: dict[str, Any], reader: Reader) -> Contents | None:
    refuse_confirmation(document)
    if not is_sns_notification(document):
        return None
    payload = reader.follow(document.pop("Message"))
    attributes = read_attributes(document.get("MessageAttributes"))
    replayed = (
        attributes["Replayed"].value if "Replayed" in attributes else document.get("Replayed")
    )
    return Contents(
        None if is_set_up_notice(payload.text) else payload,
        as_text(document.get("MessageId")) or None,
        document,
        str(replayed).lower() == "true",
    )


def _through_sns(
    body: Payload, reader: Reader, name: str
) -> tuple[dict[str, Any] | None, Contents]:
    """The object that should hold `name`, or None for a notice; and its SNS wrapper, if any."""
    if is_set_up_notice(body.text):
        return None, Contents(None)
    document = reader.split(body, name, "Message")
    wrapper = None if name in document else _sns_contents(document, reader)
    if wrapper is None:
        # Then a Message is one of the event's own fields.
        return reader.split(body, name) if "Message" in document else document, Contents(None)
    if not isinstance(wrapper.payload, Payload):
        return None, wrapper
    return reader.split(wrapper.payload, name), wrapper


def _s3_object(record: dict[str, Any]) -> S3Object:
    bucket, details = record["s3"]["bucket"]["name"], record["s3"]["object"]
    if not (isinstance(bucket, str) and bucket and details["key"]):
        raise ValueError
    from urllib.parse import unquote_plus  # Here, since it is a twentieth of a cold start.

    return S3Object(
        bucket=bucket,
        key=unquote_plus(details["key"]),
        size=None if details.get("size") is None else int(details["size"]),
        event_name=as_text(record.get("eventName")),
        version_id=as_text(details.get("versionId")) or None,
    )


def _s3_id(records: list[dict[str, Any]]) -> str | None:
    """Only the sequencer tells two uploads to one key apart, so without it there is no id."""
    events = []
    for record in records:
        bucket, details = record["s3"]["bucket"]["name"], record["s3"]["object"]
        if not details.get("sequencer"):
            return None
        what = [details.get(name) for name in ("key", "versionId", "sequencer")]
        events.append([bucket, *what, record.get("eventName"), record.get("eventTime")])
    return json.dumps(events)
