"""Unwraps what SNS, EventBridge and S3 put around a payload."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from snowfence._errors import InvalidMessage
from snowfence._read.event import as_text
from snowfence._read.parsing import parse_json, trimmed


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


class Contents(NamedTuple):
    payload: str | list[S3Object] | None
    """None for a notice that needs no work."""
    id: str | None = None
    """The same on every delivery of one notification."""
    attributes: object = None


def is_sns_notification(document: object) -> bool:
    return (
        isinstance(document, dict)
        and document.get("Type") == "Notification"
        and document.keys() >= {"TopicArn", "Message"}
    )


def _from_sns(text: str) -> Contents:
    if trimmed(text).startswith("{") and (wrapper := _sns_contents(parse_json(text))):
        return wrapper
    raise InvalidMessage(
        "Expected an SNS notification: a JSON object with Message. If the subscription uses raw "
        'message delivery, remove envelope="sns".'
    )


def _from_eventbridge(text: str) -> Contents:
    event, wrapper = _through_sns(text, "detail")
    if event.get("detail") is None:
        raise InvalidMessage(
            "Expected an EventBridge event: a JSON object with detail. If the rule transforms its "
            'input, remove envelope="eventbridge".'
        )
    event_id = as_text(event.get("id")) or wrapper.id
    return Contents(as_text(event["detail"]), event_id, wrapper.attributes)


def _from_s3(text: str) -> Contents:
    notification, wrapper = _through_sns(text, "Records")
    if notification.get("Event") == "s3:TestEvent":
        return Contents(None)
    try:
        records = notification["Records"]
        objects = [_s3_object(record) for record in records]
    except (AttributeError, KeyError, TypeError, ValueError):
        objects = []
    if not objects:
        raise InvalidMessage(
            "Expected an S3 notification: Records, each with s3.bucket.name and s3.object.key. "
            'For S3 events that come through EventBridge, set envelope="eventbridge".'
        )
    return Contents(objects, _s3_id(records) or wrapper.id, wrapper.attributes)


ENVELOPES: dict[str | None, Callable[[str], Contents]] = {
    None: Contents,
    "sns": _from_sns,
    "eventbridge": _from_eventbridge,
    "s3": _from_s3,
}


def _sns_contents(document: object) -> Contents | None:
    if not isinstance(document, dict) or document.get("Message") is None:
        return None
    if document.get("Type") not in (None, "Notification"):
        return None
    message_id = as_text(document.get("MessageId")) or None
    return Contents(as_text(document["Message"]), message_id, document.get("MessageAttributes"))


def _through_sns(text: str, marker: str) -> tuple[dict[str, Any], Contents]:
    """The object that should hold `marker`, and the SNS wrapper around it, if any."""
    document = parse_json(text)
    wrapper = _sns_contents(document)
    if wrapper and marker not in document:
        document = parse_json(as_text(wrapper.payload))
    else:
        wrapper = Contents(None)
    return document if isinstance(document, dict) else {}, wrapper


def _s3_object(record: dict[str, Any]) -> S3Object:
    bucket, details = record["s3"]["bucket"]["name"], record["s3"]["object"]
    if not (isinstance(bucket, str) and bucket and details["key"]):
        raise ValueError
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
