"""The format of the ledger's items: each field of a value is the attribute of that name.

Releases run side by side during a deploy, so fields are only ever added. A reader ignores those
that it does not know, and reads the others by their annotations.
"""

import functools
from collections.abc import Callable, Mapping
from operator import itemgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from snowfence._decide.items.health import Health
from snowfence._decide.items.history import History
from snowfence._decide.items.index import Index
from snowfence._decide.items.stored import Item, LedgerError
from snowfence._decide.items.tenant import Tenant
from snowfence._read.describe import Error

_Reader = Callable[[dict[str, Any]], Any]
"""Turns one of DynamoDB's attributes into a value, and raises if it has another type."""
_read_bool, _read_text = itemgetter("BOOL"), itemgetter("S")

# They have one layout. Format 2 only keeps the releases that read 1 away from an item.
_FORMATS = (1, 2)
# Any other field is left out while it has its default.
_REQUIRED = {"done", "attempts", "not_before"}
# These fields are stored under another name.
_STORED_NAMES: dict[type, dict[str, str]] = {
    History: {"hold_state": "held", "error_hash": "symptom"},
    Health: {"last_outage_error": "cured", "same_error_again_at": "relapsed_at"},
    Tenant: {"outage_ended_at": "recovered_at"},
    Index: {"expiries": "holds"},
}


def to_attributes(item_id: str, item: Item) -> dict[str, Any]:
    return {
        "id": {"S": item_id},
        "format": {"N": "2" if getattr(item.value, "needs_format_2", False) else "1"},
        "write_token": {"S": item.token},
        "expires_at": {"N": str(item.expires_at)},
        **_encode(item.value)["M"],
    }


def from_attributes(attributes: dict[str, Any], kind: type) -> Item | LedgerError:
    read = _reader(kind)
    try:
        version = _read_number(attributes["format"])
        if version in _FORMATS:
            token, expires_at = attributes["write_token"]["S"], attributes["expires_at"]
            return Item(read({"M": attributes}), token, _read_number(expires_at))
        problem = f"has format {version!r:.20}, and this release reads 1 and 2"
    except (AttributeError, KeyError, TypeError, ValueError):
        problem = "is not as snowfence writes it"
    advice = "Upgrade snowfence, or give it a table of its own."
    where = attributes.get("id", {}).get("S")
    return LedgerError(
        Error("SnowfenceError", f"The ledger item {where} {problem}. {advice}"), "item"
    )


def _encode(value: Any) -> dict[str, Any]:
    match value:
        case str():
            return {"S": value}
        case bool():
            return {"BOOL": value}
        case int() | float():
            return {"N": str(round(value, 3))}
        case tuple() if hasattr(value, "_fields"):
            fields = zip(value, _layout(value.__class__), strict=True)
            return {"M": {name: _encode(it) for it, (name, omitted) in fields if it != omitted}}
        case tuple():
            return {"L": [_encode(element) for element in value]}
        case None:
            return {"NULL": True}
    return {"M": {name: _encode(inner) for name, inner in value.items()}}


@functools.cache
def attribute_names(kind: Any) -> tuple[str, ...]:
    return tuple(_STORED_NAMES.get(kind, {}).get(name, name) for name in kind._fields)


@functools.cache
def _layout(kind: Any) -> list[tuple[str, object]]:
    """Each field's stored name, and the value at which it is left out."""
    fields = zip(attribute_names(kind), kind._field_defaults.values(), strict=True)
    return [(name, object() if name in _REQUIRED else default) for name, default in fields]


@functools.cache
def _reader(annotation: Any) -> _Reader:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is bool:
        return _read_bool
    if annotation in (int, float):
        return _read_number
    # Any text will do for a Literal, since a later release may add to it.
    if annotation is str or (origin is Literal and set(map(type, arguments)) == {str}):
        return _read_text
    if origin in (Union, UnionType):
        read, *others = {_reader(member) for member in arguments if member is not NoneType}
        if not others:
            may_be_none = NoneType in arguments
            return lambda stored: None if may_be_none and "NULL" in stored else read(stored)
    if origin is Mapping and arguments[0] is str:
        read = _reader(arguments[1])
        return lambda stored: {name: read(inner) for name, inner in stored["M"].items()}
    if origin is tuple and arguments[1:] == (...,):
        read = _reader(arguments[0])
        return lambda stored: tuple(map(read, stored["L"]))
    if hasattr(annotation, "_fields") and len(annotation._field_defaults) == len(
        annotation._fields
    ):
        return _fields_reader(annotation)
    raise TypeError(
        f"The ledger cannot store {annotation}. Use bool, int, float, str, a Literal of text, "
        "X | None, Mapping[str, X], tuple[X, ...] or a NamedTuple whose fields all have defaults."
    )


def _fields_reader(kind: Any) -> _Reader:
    fields = zip(attribute_names(kind), get_type_hints(kind).items(), strict=True)
    readers = {stored: (name, _reader(annotation)) for stored, (name, annotation) in fields}

    def read_fields(stored: dict[str, Any]) -> Any:
        values = {}
        for stored_name, attribute in stored["M"].items():
            if stored_name in readers:
                name, read = readers[stored_name]
                values[name] = read(attribute)
        return kind(**values)

    return read_fields


def _read_number(stored: dict[str, Any]) -> Any:
    digits = stored["N"]
    return int(digits) if digits.removeprefix("-").isdecimal() else float(digits)
