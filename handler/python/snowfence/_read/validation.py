"""Describes a pydantic error by what was expected, with nothing of the input in it."""

from __future__ import annotations

import sys
from collections.abc import Set
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeGuard, cast

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails, ValidationError

_SHOWN = 5
# Listing the errors of a huge invalid array would take more memory than the function has.
_LISTABLE = 1000
# pydantic fills its messages in from these, and they come from the schema. Others quote the input.
_FROM_SCHEMA = frozenset(
    "actual_length class class_name decimal_places discriminator expected expected_schemes "  # noqa: SIM905
    "expected_tags expected_version field_type ge gt le lt max_digits max_length min_length "
    "multiple_of pattern whole_digits".split()
)


def is_validation_error(error: BaseException) -> TypeGuard[ValidationError]:
    core = sys.modules.get("pydantic_core")
    return core is not None and isinstance(error, core.ValidationError)


def describe_validation(error: ValidationError, declared: Set[str] = frozenset()) -> str:
    """A path shows only `declared` names, since the keys of a mapping are input too."""
    count = error.error_count()
    if count > _LISTABLE:
        return f"Expected {error.title}, but {count} values are wrong."
    problems = [
        f"{_path(details, declared)}: {_expectation(details)}"
        for details in error.errors(include_input=False, include_url=False)[:_SHOWN]
    ]
    if count > _SHOWN:
        problems.append(f"and {count - _SHOWN} more")
    return f"Expected {error.title}. {'; '.join(problems)}."


def _path(details: ErrorDetails, declared: Set[str]) -> str:
    parts = [str(part) if part in declared else "*" for part in details["loc"]]
    if parts and details["type"] == "missing":
        parts[-1] = str(details["loc"][-1])
    return ".".join(parts) or "body"


def _expectation(details: ErrorDetails) -> str:
    from pydantic_core import PydanticKnownError

    context = details.get("ctx", {})
    if context.keys() <= _FROM_SCHEMA:
        # Worded afresh, since a validator can put any text into an error of any type.
        with suppress(KeyError, TypeError):
            return PydanticKnownError(cast(Any, details["type"]), context or None).message()
    allowed = context.get("expected_tags")
    return f"should be one of {allowed}" if allowed else f"is not valid ({details['type']})"
