"""Finds a message's idempotency key, and spells it one way."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from enum import Enum
from typing import Any

from snowfence._errors import InvalidMessage, SnowfenceError
from snowfence._read.message import Message

KeySource = str | Callable[[Message[Any]], object]


def find_key(source: KeySource, message: Message[Any]) -> str:
    if callable(source):
        try:
            key = source(message)
        except SnowfenceError:
            raise
        except Exception as error:
            # Its text is left out, as it tends to quote the body.
            name = type(error).__name__
            raise InvalidMessage(f"The idempotency_key function raised {name}.") from None
        return _spell(key, "from the idempotency_key function")
    value = message.body
    for name in source.split("."):
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return _spell(value, f"in the body's field {source!r}")


def _spell(key: object, where: str) -> str:
    """These spellings are hashed into stored items: changing one would run old work again."""
    from decimal import Decimal
    from uuid import UUID

    match key := key.value if isinstance(key, Enum) else key:
        case bool():
            # Every message would share one of two keys, and all but the first be skipped.
            problem = "true or false"
        case str() if key.strip():
            return key
        case float() if not abs(key) < 1e10:
            # It may have lost digits, and two keys would pass for one.
            problem = "a float too large to be exact"
        case float() | Decimal() if abs(float(key)) < 1e20:
            return format(Decimal(str(key)).normalize(), "f")
        case datetime() if key.tzinfo:
            return str(key.astimezone(UTC))
        case int() | Decimal() | UUID() | date():
            return str(key)
        case bytes() if key:
            return key.hex()
        case list() | tuple() if key:
            return json.dumps([_spell(part, where) for part in key])
        case None | str() | bytes() | list() | tuple():
            problem = "missing or empty"
        case _:
            problem = f"a {type(key).__name__}"
    raise InvalidMessage(
        f"Expected an idempotency key {where} (text, a number, a UUID or a list of those), "
        f"but it is {problem}."
    )
