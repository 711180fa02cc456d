"""Gives a handler's messages the key and the tenant that its options name."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from snowfence._errors import ConfigurationError
from snowfence._read.contents import Contents
from snowfence._read.fingerprints import canonical, fingerprint
from snowfence._read.keys import find_key, find_tenant, spell_key
from snowfence._read.message import KeySource, Message
from snowfence._read.parsing import Payload
from snowfence._read.tenancy import NO_LIMITS, LimitSources, TenantLimits


class Keying:
    def __init__(
        self,
        key_source: KeySource | None,
        tenant_source: KeySource | None,
        limit_sources: LimitSources,
        type_field: str | None,
    ) -> None:
        self._key_source = key_source
        self._tenant_source = tenant_source
        self._limit_sources = limit_sources
        self._type_field = type_field

    def check(self, body: Any, envelope: str | None) -> None:
        """Refuses a key or a tenant that a body of this type cannot give."""
        for part in key_parts(self._key_source):
            check_source("idempotency_key", part, body, envelope)
        check_source("tenant", self._tenant_source, body, envelope)

    def apply(
        self, message: Message[Any], contents: Contents
    ) -> tuple[Message[Any], str | None, TenantLimits]:
        """Returns the message with its key and tenant, its fingerprint, and its tenant's limits."""
        # Before the user's functions, which could change the parsed body.
        payload = contents.payload
        content = self._key_source and canonical(
            payload if isinstance(payload, Payload) else Payload(str(payload))
        )
        limits = NO_LIMITS
        if self._tenant_source:
            message = replace(message, tenant=find_tenant(self._tenant_source, message))
            limits = self._limit_sources.find(message.tenant)
        if self._key_source is None:
            return message, None, limits
        key = find_key(self._key_source, message)
        if self._type_field and not callable(self._key_source):
            # An order's refund is not a duplicate of its payment.
            key = spell_key([contents.fields[self._type_field], key])
        return replace(message, key=key), fingerprint(key, content or ""), limits


def key_parts(key_source: object) -> Sequence[object]:
    """Each field of a key that has several."""
    if isinstance(key_source, tuple | list) and {type(part) for part in key_source} == {str}:
        return key_source
    return [key_source]


def check_source(option: str, key_source: object, body: Any, envelope: str | None) -> None:
    """Checks the field or the function that gives the key, or the tenant."""
    if inspect.iscoroutinefunction(key_source):
        raise ConfigurationError(f"{option} is an `async def`. Make it a plain function.")
    if key_source is None or callable(key_source):
        return
    if not isinstance(key_source, str) or not all(key_source.split(".")):
        several = "" if option == "tenant" else " a tuple of fields,"
        raise ConfigurationError(
            f'{option} is {key_source!r}. Give a field of the body, such as "order.id",{several} '
            "or a function of the message."
        )
    if body is str or body is list or envelope == "s3":
        raise ConfigurationError(
            f"{option} names the field {key_source!r}, but this body has no fields. "
            "Set body=dict or a model, or give a function of the message."
        )
    fields = getattr(body, "model_fields", None) or getattr(body, "__dataclass_fields__", None)
    takes_any = getattr(body, "model_config", {}).get("extra") == "allow"
    first = key_source.partition(".")[0]
    if fields and not (first in fields or hasattr(body, first) or takes_any):
        raise ConfigurationError(
            f"{option} names {first!r}, which is not an attribute of {body.__name__}. "
            f"Use one of: {', '.join(fields)}."
        )
