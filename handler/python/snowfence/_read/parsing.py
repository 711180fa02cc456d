"""JSON whose errors never quote the text, and whose numbers can keep their digits."""

import json
import math
import re
import threading
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from snowfence._errors import InvalidMessage

BYTE_ORDER_MARK = "\ufeff"

_BEFORE_NAME = re.compile(r'[ \t\n\r]*([{,])[ \t\n\r]*(?=")')
_BEFORE_VALUE = re.compile(r"[ \t\n\r]*:[ \t\n\r]*")
_END_OF_OBJECT = re.compile(r"[ \t\n\r]*\}\Z")
_LONG_NUMBER = re.compile(r"[0-9]{15}")


class Literal(float):
    """A number whose text a float may not keep: 1.10, 1e3, or one with too many digits."""

    __slots__ = ("text",)
    text: str


@dataclass(slots=True, eq=False, repr=False)
class Document:
    """Parsed JSON."""

    value: Any
    floats: list[float]
    """Each number in it that has a fraction or an exponent."""
    exact: bool
    """Whether those are a Literal where a float would not keep their digits."""


class Payload:
    """Text that may be JSON, and that is parsed at most once for each kind of number."""

    __slots__ = ("document", "text")

    def __init__(self, text: str, document: Document | None = None) -> None:
        self.text = text
        self.document = document

    def parse(self, *, exact: bool = False) -> Document:
        known = self.document
        if known is None or (known.floats and known.exact != exact):
            floats: list[float] = []
            value = _decode(_noting_decoder(floats, exact), self.text)
            known = self.document = Document(value, floats, exact)
        return known


def trimmed(text: str) -> str:
    text = text.strip()
    return text[1:].lstrip() if text[:1] == BYTE_ORDER_MARK else text


def parse_json(text: str, *, exact: bool = False) -> Any:
    return _decode(_EXACT if exact else _PLAIN, text)


def split_object(text: str, names: Container[str], *, exact: bool) -> dict[str, Any]:
    """A JSON object's members, or none for other JSON.

    One of `names` that is not null comes as a Payload: a string's contents, or else its own JSON,
    cut from the text and already parsed.
    """
    text, members, at = trimmed(text), dict[str, Any](), 0
    try:
        while (found := _BEFORE_NAME.match(text, at)) and (found[1] == ",") == bool(at):
            name, after_name = _PLAIN.raw_decode(text, found.end())
            if not (colon := _BEFORE_VALUE.match(text, after_name)):
                break
            floats: list[float] = []
            decoder = _noting_decoder(floats, exact) if name in names else _EXACT
            value, at = decoder.raw_decode(text, colon.end())
            if name in names and isinstance(value, str):
                value = Payload(value)
            elif name in names and value is not None:
                value = Payload(text[colon.end() : at], Document(value, floats, exact))
            members[name] = value
    except ValueError:
        at = 0
    if at and _END_OF_OBJECT.match(text, at):
        return members
    # It raises if the text is not JSON at all, and says where.
    parse_json(text)
    return {}


def refuse_infinite(numbers: Sequence[float]) -> None:
    # The sum is quicker than the search, but it can overflow by itself.
    if not math.isfinite(sum(numbers)) and math.inf in map(abs, numbers):
        raise InvalidMessage(
            "Expected each number to fit a float, but one is beyond 1.8e308 and would become "
            "infinity. Send it as a string, or give it a Decimal field."
        )


def long_integers(text: str) -> list[float]:
    """As floats, the integers of a JSON text, if any might be too large for one."""
    found: list[float] = []
    # Such an integer has 309 digits, so 15 in a row show in every twentieth character.
    if _LONG_NUMBER.search(text[::20]):
        _decode(json.JSONDecoder(parse_int=lambda digits: found.append(float(digits))), text)
    return found


def _decode(decoder: json.JSONDecoder, text: str) -> Any:
    try:
        value, end = decoder.raw_decode(text := trimmed(text))
        # With more after its end, this raises and says where.
        return value if end == len(text) else decoder.decode(text)
    except json.JSONDecodeError as error:
        problem = f"it is invalid at line {error.lineno}, column {error.colno} ({error.msg})"
    except RecursionError:
        problem = "it is nested too deeply"
    except ValueError:
        problem = "it holds NaN, Infinity or a number with thousands of digits"
    raise InvalidMessage(f"Expected the body to be JSON, but {problem}.")


def exact_json(value: object) -> str:
    """As `json.dumps`, but each Literal is written as it was sent."""
    if isinstance(value, Literal):
        return value.text
    if isinstance(value, dict):
        members = [f"{_dumps(name)}: {exact_json(member)}" for name, member in value.items()]
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(exact_json, value))}]"
    return _dumps(value)


class _NotingDecoder(threading.local):
    """One for each thread, since making a decoder takes longer than parsing a small body."""

    def __init__(self) -> None:
        floats: list[float] = []

        def noted(text: str) -> float:
            floats.append(number := float(text))
            return number

        def adding_to(other: list[float]) -> json.JSONDecoder:
            nonlocal floats
            floats = other
            return decoder

        decoder = json.JSONDecoder(parse_constant=_refuse, parse_float=noted)
        self.adding_to = adding_to


def _noting_decoder(floats: list[float], exact: bool) -> json.JSONDecoder:
    """A decoder for one use, which adds each number with a fraction to `floats`."""
    if not exact:
        return _NOTING.adding_to(floats)
    # Only a model asks for exact numbers here, and pydantic writes a float in a fifth of the time.
    from pydantic_core import to_json

    return _exact_decoder(floats.append, to_json)


def _exact_decoder(
    note: Callable[[float], object], write: Callable[[float], bytes]
) -> json.JSONDecoder:
    def read(text: str) -> float:
        if text[-1] != "0" and "e" not in text and "E" not in text and "0.0000" not in text:
            number = float(text)
            # A float keeps any 15 digits.
            if len(text) < 17 or write(number) == text.encode():
                note(number)
                return number
        literal = Literal(text)
        literal.text = text
        note(literal)
        return literal

    return json.JSONDecoder(parse_constant=_refuse, parse_float=read)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_NOTING = _NotingDecoder()
_PLAIN = json.JSONDecoder(parse_constant=_refuse)
_EXACT = _exact_decoder(lambda _: None, lambda number: repr(number).encode())
_dumps = json.JSONEncoder(ensure_ascii=False).encode
