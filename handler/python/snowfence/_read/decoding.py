"""Makes a Message from a delivery, as the decorator's options ask.

Envelopes and keys are imported by the handlers that have them, for the others' cold start.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from snowfence._errors import ConfigurationError, InvalidMessage
from snowfence._read.attributes import read_attributes
from snowfence._read.bodies import body_parser
from snowfence._read.contents import NO_DATA, TYPE_FIELDS, Contents, Reader, bare
from snowfence._read.event import Delivery
from snowfence._read.message import KeySource, Message, Metric, Steps
from snowfence._read.parsing import Payload, trimmed
from snowfence._read.tenancy import NO_LIMITS, NO_SOURCES, LimitSources, TenantLimits
from snowfence._read.wrappers import Pointer, as_pointer

Fetch = Callable[[Pointer], tuple[str, float]]


@dataclass(slots=True, eq=False, repr=False)
class Decoded:
    message: Message[Any]
    fingerprint: str | None
    """Of the payload, where the key is the user's and another payload could share it."""
    fetched: float
    """What was fetched for it from S3, as a share of the size limit."""
    tenant_limits: TenantLimits


class Decoder:
    def __init__(
        self,
        body: Any,
        envelope: str | None,
        key_source: KeySource | None,
        tenant_source: KeySource | None = None,
        limit_sources: LimitSources = NO_SOURCES,
    ) -> None:
        by_type = isinstance(body, Mapping)
        if by_type and not (envelope in tuple(TYPE_FIELDS) and body and _all_text(body)):
            raise ConfigurationError(
                'A mapping as body= needs envelope="eventbridge" or "cloudevents", and gives a '
                'type for each type of event: body={"Order paid": Paid}.'
            )
        self._type_field = TYPE_FIELDS[envelope] if by_type else None
        bodies = body if by_type else {None: body}
        self._unwrap = _unwrapper(envelope, bodies.values())
        self._keying = None
        if key_source is not None or tenant_source is not None:
            from snowfence._read.keying import Keying

            self._keying = Keying(key_source, tenant_source, limit_sources, self._type_field)
            for body_type in bodies.values():
                self._keying.check(body_type, envelope)
        self._parsers = {
            name: body_parser(str if envelope == "s3" else body_type)
            for name, body_type in bodies.items()
        }
        self._exact = any(parser.exact for parser in self._parsers.values())
        self._takes_text = {name for name, body_type in bodies.items() if body_type is str}
        self.runs_user_code = any(
            map(callable, (key_source, tenant_source, *limit_sources))
        ) or any(body_type not in (str, dict, list) for body_type in bodies.values())

    def decode(
        self, context: Any, metrics: list[Metric], steps: Steps, fetch: Fetch, delivery: Delivery
    ) -> Decoded | None:
        """None for a notice that needs no work."""
        fetched = 0.0

        def follow(payload: Payload) -> Payload:
            nonlocal fetched
            if pointer := as_pointer(payload.text):
                text, share = fetch(pointer)
                payload, fetched = Payload(text), fetched + share
            if not trimmed(payload.text):
                raise InvalidMessage("Expected a body, but it is missing or blank.")
            return payload

        try:
            contents = self._unwrap(follow(Payload(delivery.raw_body)), Reader(follow, self._exact))
            if contents.payload is None:
                return None
            body = self._body(contents)
        except RecursionError:
            raise InvalidMessage(
                "Expected the body to be JSON that is less deeply nested."
            ) from None
        message = Message(
            body=body,
            attributes=attributes_of(contents, delivery),
            envelope=contents.fields,
            attempt=delivery.receive_count,
            context=context,
            key=delivery.id if contents.replayed else contents.id or delivery.id,
            _delivery=delivery,
            _metrics=metrics,
            _steps=steps,
        )
        if self._keying is None:
            return Decoded(message, None, fetched, NO_LIMITS)
        message, fingerprint, limits = self._keying.apply(message, contents)
        return Decoded(message, fingerprint, fetched, limits)

    def _body(self, contents: Contents) -> Any:
        if not isinstance(contents.payload, Payload):
            return contents.payload
        name = contents.fields.get(self._type_field) if self._type_field else None
        if self._type_field and not (isinstance(name, str) and name in self._parsers):
            known = ", ".join(map(repr, self._parsers))
            raise InvalidMessage(f"Expected the event's {self._type_field} to be one of {known}.")
        parse = self._parsers[name].parse
        if contents.payload.text != NO_DATA or name in self._takes_text:
            return parse(contents.payload)
        try:
            # Not {}, from which a model of optional fields would make up a body.
            return parse(Payload("null"))
        except InvalidMessage:
            raise InvalidMessage(
                "Expected the CloudEvent to have data. To take events that have none, allow None "
                "in the body's type, as in body=Order | None."
            ) from None


def attributes_of(contents: Contents, delivery: Delivery) -> dict[str, str | bytes]:
    wrapped = contents.fields and contents.fields.get("MessageAttributes")
    own = delivery.record.get("messageAttributes")
    if not (wrapped or own):
        return {}
    attributes = read_attributes(wrapped) | read_attributes(own)
    return {name: attribute.value for name, attribute in attributes.items()}


def _all_text(names: Mapping[object, object]) -> bool:
    return all(isinstance(name, str) and name.strip() for name in names)


def _unwrapper(
    envelope: str | None, bodies: Iterable[Any]
) -> Callable[[Payload, Reader], Contents]:
    if envelope is None:
        return bare
    from snowfence._read.envelopes import ENVELOPES, S3Object

    if envelope not in tuple(ENVELOPES):
        *others, last = (f'"{name}"' for name in ENVELOPES)
        raise ConfigurationError(f"envelope is {envelope!r}. Use {', '.join(others)} or {last}.")
    if envelope == "s3" and any(body not in (str, list, list[S3Object]) for body in bodies):
        raise ConfigurationError('With envelope="s3" the body is a list of S3Object. Remove body=.')
    return ENVELOPES[envelope]
