"""Reads from pydantic's core schema which names a type declares."""

from collections.abc import Mapping, Set
from typing import Any

# Where a core schema keeps the schemas that are given the same value as itself.
_SAME_LEVEL = ("schema", "choices", "steps", "lax_schema", "json_schema")


def declared_names(schema: object) -> set[str]:
    """Every word in a core schema: its field names, aliases and tags among them."""
    names: set[str] = set()
    pending = [schema]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            names.add(item)
        elif isinstance(item, dict):
            pending += [*item.keys(), *item.values()]
        elif isinstance(item, list | tuple):
            pending += item
        elif isinstance(item, type):
            names.add(item.__name__)
    return names


def top_level_fields(schema: Mapping[str, Any]) -> set[str]:
    """The names that a core schema reads from the outermost object, and from none inside it."""
    definitions = {inner["ref"]: inner for inner in schema.get("definitions", ())}
    names: set[str] = set()
    pending: list[Any] = [schema]
    while pending:
        match pending.pop():
            case {"type": "definition-ref", "schema_ref": reference}:
                pending.append(definitions.pop(reference, None))
            case {"type": "dataclass-args", "fields": fields}:
                names.update(*(_names_of(field["name"], field) for field in fields))
            case {"fields": dict(fields)}:
                names.update(*(_names_of(name, field) for name, field in fields.items()))
            case {"choices": dict(tagged)}:
                pending += tagged.values()
            case dict(wrapper):
                pending += [wrapper.get(name) for name in _SAME_LEVEL]
            case [*schemas]:
                pending += schemas
    return names


def _names_of(name: str, field: Mapping[str, Any]) -> list[str]:
    match field.get("validation_alias"):
        case str(alias) | [str(alias), *_]:
            return [name, alias]
        case [*paths]:
            return [name, *(path[0] for path in paths)]
    return [name]


def needs_exact_numbers(declared: Set[str]) -> bool:
    """Whether a schema with these names needs a body's numbers as they were sent.

    pydantic would round one for a Decimal, and in a Json field let one become infinity.
    """
    return not declared.isdisjoint(("decimal", "json"))
