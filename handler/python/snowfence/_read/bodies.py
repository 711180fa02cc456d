"""Turns a payload's text into the type that `body=` names."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from snowfence._errors import InvalidMessage
from snowfence._read.parsing import BYTE_ORDER_MARK, Payload, refuse_infinite
from snowfence._read.wrappers import refuse_wrapper

_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    type(None): "null",
}
_NOTHING: frozenset[str] = frozenset()


class BodyParser(NamedTuple):
    parse: Callable[[Payload], Any]
    exact: bool = False
    """Whether it needs the digits of numbers as they were sent."""


def body_parser(body: Any) -> BodyParser:
    if body is str:
        return BodyParser(lambda payload: payload.text.removeprefix(BYTE_ORDER_MARK))
    if body is dict or body is list:
        return BodyParser(partial(_parse_plain, body))
    from snowfence._read.typed_bodies import TypedParser

    parser = TypedParser(body)
    return BodyParser(parser, parser.exact)


def _parse_plain(expected: type, payload: Payload) -> Any:
    parsed = payload.parse()
    if parsed.floats:
        refuse_infinite(parsed.floats)
    document = parsed.value
    refuse_wrapper(document, _NOTHING)
    if not isinstance(document, expected):
        found = _JSON_NAMES.get(type(document), "a number")
        raise InvalidMessage(f"Expected the JSON body to be {_JSON_NAMES[expected]}, not {found}.")
    return document
