"""Gets a JSON number to a Decimal field with the digits that were sent.

pydantic reads every JSON number as a float first. It reads a string exactly, in strict models too,
so the numbers that are bound for a Decimal are put in quotes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from snowfence._errors import InvalidMessage
from snowfence._read.parsing import Document, Literal, Payload, exact_json
from snowfence._read.schemas import declared_names, needs_exact_numbers

Schema = Mapping[str, Any]
_Tags = dict[str, set[object]]
"""The values that each discriminating field may have."""

_SEES_RAW_INPUT = ("function-before", "function-wrap")
_WRAPS = ("schema", "json_schema", "lax_schema", "arguments_schema")
_ANY: Schema = {"type": "any"}
_ANY_OTHER_NAME = "\0"
_PLAIN = frozenset([float, int, bool, type(None)])


class _Place(NamedTuple):
    """A schema that a value of the document may be validated against."""

    schema: Schema
    seen_raw: bool = False
    """By a validator of the user's, which expects a number there."""
    path: tuple[str | int, ...] = ()
    """What is left of the alias that leads to it."""


class _Tally:
    """The Literals of one body."""

    def __init__(self) -> None:
        self.unquoted: dict[int, Literal] = {}
        """By identity, since 1.10 may be bound for a Decimal in one place and not in another."""
        self.changed = False

    def add(self, document: Document) -> None:
        self.unquoted |= {
            id(number): number for number in document.floats if type(number) is Literal
        }


class Decimals:
    """Where one type's Decimals are. Each position is worked out when a body first reaches it."""

    def __init__(self, schema: Schema, *, has_json_fields: bool) -> None:
        self._has_json_fields = has_json_fields
        self._root = _Positions(schema).at([_Place(schema)])

    def quote(self, document: Document) -> tuple[bytes | None, list[Literal]]:
        """Changes the document. Gives its new JSON, if any, and the numbers that it left alone."""
        tally, value = _Tally(), document.value
        tally.add(document)
        if self._root and (tally.unquoted or self._has_json_fields):
            value = self._root.quoted(value, tally)
        try:
            return to_json(value) if tally.changed else None, list(tally.unquoted.values())
        except (PydanticSerializationError, ValueError):
            raise InvalidMessage(
                "Expected the body to be JSON, but it is nested too deeply or is not valid Unicode."
            ) from None

    def refuse_rounded(self, value: object, unquoted: Iterable[Literal]) -> None:
        """For a Decimal that the schema did not lead to, such as one that a validator moved."""
        rounded = {Decimal(repr(number)) for number in unquoted if _loses_digits(number)}
        pending, seen = [value] if rounded else [], set()
        while pending:
            each = pending.pop()
            if isinstance(each, Decimal) and each in rounded:
                raise InvalidMessage(
                    "A number would reach a Decimal rounded. Send it as a string, or give it a "
                    "field whose type is just Decimal."
                )
            if id(each) not in seen and not isinstance(each, type):
                seen.add(id(each))
                if isinstance(each, list | tuple | set | frozenset):
                    pending += each
                else:
                    pending += (
                        each if isinstance(each, dict) else getattr(each, "__dict__", {})
                    ).values()


class _Position:
    """A position in a document at which, or below which, there may be a Decimal or a Json field."""

    def __init__(self, positions: _Positions, places: list[_Place]) -> None:
        self._positions = positions
        self._places = places
        """With unions and wrappers opened."""
        ends = [place.schema for place in places if not place.path]
        types = {end["type"] for end in ends}
        self._takes_text = "decimal" in types and "str" not in types
        self._is_noticed = bool(types & {"float", "any"}) or any(place.seen_raw for place in places)
        """Whether something here could tell a number from its text."""
        self._json = [_Place(end.get("schema", _ANY)) for end in ends if end["type"] == "json"]

    def quoted(self, value: Any, tally: _Tally) -> Any:
        kind = type(value)
        if kind is Literal:
            if self._takes_text and (not self._is_noticed or _loses_digits(value)):
                del tally.unquoted[id(value)]
                tally.changed = True
                return value.text
        elif kind is dict:
            named, other = self._fields
            for name in value if other else named:
                if type(each := value.get(name)) not in _PLAIN and (at := named.get(name, other)):
                    value[name] = at.quoted(each, tally)
        elif kind is list:
            first, other = self._items
            for index, element in enumerate(value):
                if type(element) not in _PLAIN and (at := first.get(index, other)):
                    value[index] = at.quoted(element, tally)
        elif kind is str and self._json:
            return self._quoted_inside(value, tally)
        return value

    def _quoted_inside(self, text: str, tally: _Tally) -> str:
        """For a field of pydantic's type Json."""
        with suppress(InvalidMessage):
            tally.add(document := Payload(text).parse(exact=True))
            if self._inside:
                tally.changed = True
                return exact_json(self._inside.quoted(document.value, tally))
        return text

    @cached_property
    def _inside(self) -> _Position | None:
        return self._positions.at(self._json)

    @cached_property
    def _fields(self) -> tuple[dict[str, _Position | None], _Position | None]:
        """The members that the schema names, and all the others."""
        other = self._member(_ANY_OTHER_NAME)
        named = {key: self._member(key) for key in self._keys() if isinstance(key, str)}
        return {name: field for name, field in named.items() if field or other}, other

    @cached_property
    def _items(self) -> tuple[dict[int, _Position | None], _Position | None]:
        """The items that the schema names, as a tuple's, and all the others."""
        count = max([-1, *(key for key in self._keys() if isinstance(key, int))]) + 1
        return {index: self._member(index) for index in range(count)}, self._member(count)

    def _keys(self) -> Iterator[str | int]:
        for schema, _, path in self._places:
            if path:
                yield path[0]
                continue
            yield from (path[0] for _, _, paths in _named_fields(schema) for path in paths)
            if isinstance(items := schema.get("items_schema"), list):
                yield len(items)

    def _member(self, key: str | int) -> _Position | None:
        return self._positions.at([member for at in self._places for member in _members(at, key)])


class _TaggedPosition(_Position):
    """One at which a field of the value picks among the members of a union."""

    def __init__(
        self,
        positions: _Positions,
        places: list[_Place],
        name: str,
        by_tag: Mapping[object, _Position],
    ) -> None:
        super().__init__(positions, places)
        self._name = name
        self._by_tag = by_tag

    def quoted(self, value: Any, tally: _Tally) -> Any:
        tag = value.get(self._name) if type(value) is dict else None
        if isinstance(tag, (str, int)) and (picked := self._by_tag.get(tag)):
            return picked.quoted(value, tally)
        return super().quoted(value, tally)


class _Positions:
    """The positions of one schema. A recursive type comes back to those that it has."""

    def __init__(self, schema: Schema) -> None:
        self._definitions = {
            definition["ref"]: definition for definition in schema.get("definitions", ())
        }
        self._known: dict[frozenset[object], _Position | None] = {}

    def at(self, places: list[_Place]) -> _Position | None:
        """None if no Decimal or Json field can be there, or below."""
        distinct = {(id(place.schema), place.seen_raw, place.path): place for place in places}
        key, places = frozenset(distinct), list(distinct.values())
        if key not in self._known:
            is_needed = needs_exact_numbers(self._names_within(places))
            self._known[key] = self._opened(places, {}) if is_needed else None
        return self._known[key]

    def _opened(self, places: list[_Place], given: Mapping[str, object]) -> _Position:
        """Opens unions and wrappers, for a value that has the `given` tags."""
        met: _Tags = {}
        leaves = [leaf for place in places for leaf in self._leaves(place, given, met)]
        if (name := next((seen for seen in met if seen not in given), None)) is None:
            return _Position(self, leaves)
        by_tag = {tag: self._opened(places, {**given, name: tag}) for tag in met[name]}
        return _TaggedPosition(self, leaves, name, by_tag)

    def _names_within(self, places: list[_Place]) -> set[str]:
        names = declared_names([place.schema for place in places])
        followed: set[str] = set()
        while references := (names & self._definitions.keys()) - followed:
            followed |= references
            names |= declared_names([self._definitions[reference] for reference in references])
        return names

    def _leaves(self, place: _Place, given: Mapping[str, object], met: _Tags) -> Iterator[_Place]:
        schema, name = place.schema, place.schema.get("discriminator")
        tag = None
        if isinstance(name, str):
            met.setdefault(name, set()).update(schema["choices"])
            tag = given.get(name)
        inner: list[Schema]
        if schema["type"] == "definition-ref":
            inner = [self._definitions[schema["schema_ref"]]]
        elif schema["type"] == "json":
            inner = []
        elif isinstance(tag, str | int) and tag in schema["choices"]:
            inner = [schema["choices"][tag]]
        elif choices := schema.get("choices"):
            choices = choices.values() if isinstance(choices, dict) else choices
            inner = [choice[0] if isinstance(choice, tuple) else choice for choice in choices]
        else:
            inner = [schema[name] for name in _WRAPS if isinstance(schema.get(name), dict)]
        if place.path or not inner:
            yield place
            return
        for part in inner:
            seen_raw = place.seen_raw or schema["type"] in _SEES_RAW_INPUT
            yield from self._leaves(_Place(part, seen_raw), given, met)


def _loses_digits(number: Literal) -> bool:
    try:
        return Decimal(number.text) != Decimal(repr(number))
    except ArithmeticError:
        return True  # Its exponent is beyond even a Decimal.


def _named_fields(schema: Schema) -> Iterator[tuple[str, Schema, list[list[str | int]]]]:
    """Each field's name, its schema, and the paths at which a document may have it."""
    fields = schema.get("fields") or ()
    named = fields if isinstance(fields, dict) else {field["name"]: field for field in fields}
    for name, field in named.items():
        alias = field.get("validation_alias") or name
        paths = [[alias]] if isinstance(alias, str) else alias
        yield name, field, [[name], *(paths if isinstance(paths[0], list) else [paths])]


def _members(place: _Place, key: str | int) -> Iterator[_Place]:
    schema, seen_raw, path = place
    if path:
        yield from [_Place(schema, seen_raw, path[1:])] if path[0] == key else []
        return
    named = set[object]()
    for name, field, paths in _named_fields(schema):
        named.add(name)
        for first, *rest in paths:
            if first == key:
                yield _Place(field, seen_raw, tuple(rest))
                break
    items = schema.get("values_schema" if isinstance(key, str) else "items_schema")
    items = items or (None if key in named else schema.get("extras_schema"))
    if isinstance(items, list) and isinstance(key, int):
        items = items[min(key, len(items) - 1)] if items else None
    if items:
        yield _Place(items, seen_raw)
