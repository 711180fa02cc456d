"""Finds a message's idempotency key, and spells it one way."""

import json
from collections.abc import Callable, Mapping
from datetime import date
from enum import Enum
from numbers import Number
from typing import Any

from snowfence._errors import InvalidMessage
from snowfence._read.message import Message

KeySource = str | Callable[[Message[Any]], object]


def find_key(source: KeySource, message: Message[Any]) -> str:
    if callable(source):
        return _spell(source(message), "from the idempotency_key function")
    value = message.body
    for name in source.split("."):
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return _spell(value, f"in the body's field {source!r}")


def _spell(key: object, where: str) -> str:
    """These spellings are hashed into stored items: changing one would run old work again."""
    from uuid import UUID

    if isinstance(key, Enum):
        key = key.value
    match key:
        case bool():
            # Every message would share one of two keys, and all but the first be skipped.
            problem = "true or false"
        case str() if key.strip():
            return key
        case float() if key.is_integer():
            return str(int(key))
        case Number() | UUID() | date():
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
