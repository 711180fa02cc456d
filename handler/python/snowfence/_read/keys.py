"""Finds a message's idempotency key or its tenant, and spells it one way."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from itertools import count
from typing import Any
from uuid import UUID

from snowfence._errors import InvalidMessage, KeyFunctionError, SnowfenceError
from snowfence._read.message import Fields, KeySource, Message

# What code raises on a body that lacks a field, or has the wrong thing in it.
_WRONG_SHAPE = (LookupError, AttributeError, TypeError, ValueError)
# A list's spelling escapes those of the lists inside it, so it can double at each level.
_MOST_LEVELS = 8
_MOST_VALUES = 10_000
_MOST_CHARACTERS = 8_000_000
# A tenant is written to logs, dead letters and the ledger.
_LONGEST_TENANT = 256


def find_key(source: KeySource, message: Message[Any], option: str = "idempotency_key") -> str:
    """The key, or the tenant, that the decorator's `option` finds in the message."""
    return _find(source, message if callable(source) else message.body, option)


def find_fields(fields: Fields, body: object, option: str = "idempotency_key") -> str:
    """As `find_key`, where there is a body and no message yet."""
    return _find(fields, body, option)


def find_tenant(source: KeySource, message: Message[Any]) -> str:
    return _checked_tenant(find_key(source, message, "tenant"))


def find_tenant_field(field: str, body: object) -> str:
    return _checked_tenant(find_fields(field, body, "tenant"))


def _checked_tenant(tenant: str) -> str:
    if len(tenant) > _LONGEST_TENANT or not tenant.isprintable():
        raise InvalidMessage(f"Expected a tenant of up to {_LONGEST_TENANT} printable characters.")
    return tenant


def _find(source: KeySource, subject: Any, option: str) -> str:
    what = "function"
    try:
        if callable(source):
            key = source(subject)
        elif isinstance(source, str):
            what = f"field {source!r}"
            key = _field(source, subject)
        else:
            what = f"fields {', '.join(map(repr, source))}"
            key = [_field(path, subject) for path in source]
    except SnowfenceError:
        raise
    except Exception as error:
        # Its text is left out, as it tends to quote the body.
        problem = f"The {option} {what} raised {type(error).__name__}."
        # Some network errors are ValueErrors too.
        if isinstance(error, _WRONG_SHAPE) and not isinstance(error, OSError):
            raise InvalidMessage(problem) from error
        raise KeyFunctionError(problem) from error
    noun = "a tenant" if option == "tenant" else "an idempotency key"
    where = f"from the {option}" if callable(source) else "in the body's"
    return spell_key(key, f"{noun} {where} {what}")


def _field(path: str, value: object) -> object:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def spell_key(key: object, where: str = "an idempotency key here") -> str:
    """These spellings are hashed into stored items: changing one would run old work again."""
    return _spell(key, where, 0, count(1))


def _spell(key: object, where: str, levels: int, values: Iterator[int]) -> str:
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
            return _spell_list(key, where, levels + 1, values)
        case None | str() | bytes() | list() | tuple():
            problem = "missing or empty"
        case _:
            problem = f"a {type(key).__name__}"
    raise InvalidMessage(
        f"Expected {where} (text, a number, a UUID or a list of those), but it is {problem}."
    )


def _spell_list(
    parts: list[object] | tuple[object, ...], where: str, levels: int, values: Iterator[int]
) -> str:
    def refusal(limit: str) -> InvalidMessage:
        return InvalidMessage(
            f"Expected {where} of at most {limit}. Use a smaller key, such as an id or a hash."
        )

    if levels > _MOST_LEVELS:
        raise refusal(f"{_MOST_LEVELS} levels of lists")
    spelt, size = [], 0
    for part in parts:
        if next(values) > _MOST_VALUES:
            raise refusal(f"{_MOST_VALUES:,} values")
        spelt.append(json.dumps(_spell(part, where, levels, values)))
        if (size := size + len(spelt[-1]) + 2) > _MOST_CHARACTERS:
            raise refusal(f"{_MOST_CHARACTERS:,} characters as JSON")
    return f"[{', '.join(spelt)}]"
