"""The keyword options that users give to the decorators and to a worker: types and checks.

A new option gets its type and its check here. If it steers the engine, it also gets a field of the
same name, with its default, in `Options` or `Route`.
"""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypedDict

from snowfence._errors import ConfigurationError
from snowfence._options import MOST_RUNNING, Options, Route
from snowfence._read.message import KeySource, Message
from snowfence._run.calling import WaitOn

# Lambda allows 1,024 threads and as many descriptors, and user code needs some.
_MOST_CONCURRENCY = 256
_MOST_ATTEMPTS = 1000


class _Function(TypedDict, total=False):
    fifo_hold: bool
    on_error: Callable[[Exception], object] | None


class _Concurrency(TypedDict, total=False):
    concurrency: int


class _Waiting(TypedDict, total=False):
    wait_on: type[Exception] | tuple[type[Exception], ...] | Callable[[Any], object]


class _Route(TypedDict, total=False):
    on_conflict: Literal["skip", "reject"]
    rate_per_second: float | None


class _OneByOneLimits(TypedDict, total=False):
    max_running: int | None
    tenant_max_running: int | Callable[[str], int | None] | None
    tenant_rate_per_second: float | Callable[[str], float | None] | None


class _OneRoute(_Function, _Route, total=False):
    fifo_stop: Literal["group", "batch"]


class OneByOneOptions(_OneRoute, _Concurrency, _OneByOneLimits, total=False):
    """Those that `handler` and `forward` share."""

    tenant: str | Callable[[Message[Any]], object] | None


class HandlerOptions(OneByOneOptions, _Waiting, total=False):
    pass


class BatchOptions(_OneRoute, _Waiting, total=False):
    pass


class WorkerOptions(_Function, _Concurrency, _Waiting, total=False):
    max_chain: int


class JobOptions(_Route, _OneByOneLimits, _Waiting, total=False):
    name: str
    max_attempts: int | None
    coalesce: bool
    idempotency_key: KeySource | None
    tenant: str | None


def check_options(given: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuses a wrong name or value. Options that describe a body are checked by its decoder."""
    for name, value in given.items():
        if name not in known:
            raise ConfigurationError(f"{name} is not an option. Use one of: {', '.join(known)}.")
        if fix := _fix_for(name, value):
            raise ConfigurationError(f"{name} is {value!r}. {fix}")
        if name.startswith("tenant_") and value is not None and given.get("tenant") is None:
            raise ConfigurationError(
                f'{name} needs to know the tenant. Set tenant="customer_id" too.'
            )


def _fix_for(name: str, value: Any) -> str | None:  # noqa: C901
    """What to give instead, if the value is wrong."""
    match name:
        case "concurrency" if not _is_count(value, _MOST_CONCURRENCY):
            return f"Set it from 1 to {_MOST_CONCURRENCY}."
        case "max_attempts" if not (value is None or _is_count(value, _MOST_ATTEMPTS)):
            return f"Set it from 1 to {_MOST_ATTEMPTS}."
        case "max_chain" if not _is_count(value, math.inf):
            return "Set it to a whole number from 1 up."
        case "fifo_stop" if value not in ("group", "batch"):
            return 'Use "group" or "batch".'
        case "on_conflict" if value not in ("skip", "reject"):
            return 'Use "skip" or "reject".'
        case "fifo_hold" | "coalesce" if not isinstance(value, bool):
            return "Set it to True or False."
        case "wait_on" if not all(map(_is_wait_rule, wait_rules(value))):
            return "Give an exception class, a tuple of them, or a plain function of the exception."
        case "rate_per_second" if not (value is None or _is_rate(value)):
            return "Give a number above 0, such as 10, or 1 / 60."
        case "tenant_rate_per_second" if not (value is None or _is_rate(value) or _is_plain(value)):
            return "Give a number above 0, or a plain function from the tenant to a number or None."
        case "max_running" if not (value is None or _is_count(value, MOST_RUNNING)):
            return f"Give a whole number from 1 to {MOST_RUNNING}."
        case "tenant_max_running" if not (
            value is None or _is_count(value, MOST_RUNNING) or _is_plain(value)
        ):
            return (
                f"Give a whole number from 1 to {MOST_RUNNING}, or a plain function from the "
                "tenant to such a number or None."
            )
        case "on_error" if not (value is None or _is_plain(value)):
            return "Give a plain function of one exception."
    return None


def options_from(given: Mapping[str, Any]) -> Options:
    return Options(**{name: given[name] for name in Options._fields if name in given})


def route_from(given: Mapping[str, Any]) -> Route:
    return Route(
        **{name: given[name] for name in Route._fields if name in given},
        has_key=given.get("idempotency_key") is not None,
        has_tenants=given.get("tenant") is not None,
    )


def wait_rules(wait_on: Any) -> WaitOn:
    return tuple(wait_on) if isinstance(wait_on, tuple | list) else (wait_on,)


def _is_count(value: Any, most: float) -> bool:
    return type(value) is int and 1 <= value <= most


def _is_rate(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf


def _is_wait_rule(rule: object) -> bool:
    return issubclass(rule, Exception) if isinstance(rule, type) else _is_plain(rule)


def _is_plain(function: object) -> bool:
    return callable(function) and not inspect.iscoroutinefunction(function)
