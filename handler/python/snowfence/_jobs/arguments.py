"""Writes a job's arguments as JSON, and refuses those that would not arrive as they were passed."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from snowfence._errors import DecodingError, SnowfenceError
from snowfence._read.parameters import Parameters
from snowfence._read.parsing import Payload, exact_json, parse_json
from snowfence._read.schemas import declared_names

# What pydantic raises for a value that it cannot write, and a comparison for an array.
_UNWRITABLE = (ArithmeticError, RecursionError, TypeError, ValueError)
_PASS_AN_ID = "For a secret or a row of a database, pass its id."


class InvalidJob(SnowfenceError, ValueError):
    """`enqueue` refuses this job as it stands. Nothing was sent, and trying again cannot help."""


class Written(NamedTuple):
    data: Payload
    arguments: dict[str, Any]
    """As the worker will read them: equal to those that were passed, and a copy."""


class ArgumentWriter:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters

    def write(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Written:
        job, adapter = self._parameters.job, self._adapter
        try:
            passed = self._parameters.signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{job}.enqueue(): {error}") from None
        with suppress(DecodingError, *_UNWRITABLE):
            data = self._to_json(adapter, passed)
            if (arrived := self._parameters.validate(data)) == passed:
                return Written(data, arrived)
        # Outside any `except`, since pydantic's exception quotes the value.
        for name, value in passed.items():
            if problem := self._problem_with(name, value):
                kind = type(value).__name__
                raise InvalidJob(f"The argument {name} of {job}, of type {kind}, {problem}")
        raise InvalidJob(f"A validator of {job} gives another result each time. Make it steady.")

    @cached_property
    def _adapter(self) -> Any:
        return self._parameters.adapter()

    @cached_property
    def _has_sets(self) -> bool:
        return not declared_names(self._adapter.core_schema).isdisjoint(("set", "frozenset"))

    def _to_json(self, adapter: Any, passed: Mapping[str, object]) -> Payload:
        text = adapter.dump_json(passed, by_alias=True, round_trip=True, warnings=False).decode()
        if self._has_sets:
            text = exact_json(_with_sorted_sets(passed, parse_json(text, exact=True)))
        # JSON escapes the other characters that SQS forbids.
        return Payload(text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff"))

    def _problem_with(self, name: str, value: object) -> str | None:
        try:
            arrived = self._parameters.validate(self._to_json(self._adapter, {name: value}))
            if arrived == {name: value}:
                return None
        except DecodingError as invalid:
            return f"does not fit its annotation once it is JSON. {invalid}"
        except _UNWRITABLE:
            return f"cannot be written as JSON. {_PASS_AN_ID} For bytes, use pydantic.Base64Bytes."
        if (kind := type(arrived[name])) is not type(value):
            return f"would arrive as {kind.__name__}. Convert it, or annotate it as what it is."
        return (
            "would arrive changed. Give it an annotation that has the exact type of each value in "
            f"it. {_PASS_AN_ID}"
        )


def _with_sorted_sets(value: Any, written: Any) -> Any:
    """`written`, which is `value` as JSON, with each set in one order.

    A set's own order differs from process to process, and ids and keys are hashes of this text.
    """
    if isinstance(written, list) and isinstance(value, Collection) and len(value) == len(written):
        items = list(map(_with_sorted_sets, value, written))
        return sorted(items, key=json.dumps) if isinstance(value, Set) else items
    if isinstance(written, dict) and len(members := _members(value)) == len(written):
        return dict(zip(written, map(_with_sorted_sets, members, written.values()), strict=True))
    return written


def _members(value: Any) -> list[object]:
    """The values of a mapping, a dataclass or a model, in the order in which they are written."""
    if isinstance(value, Mapping):
        return list(value.values())
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return list(getattr(value, "__dict__", {}).values())
