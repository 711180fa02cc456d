"""The decorators, as users and their type checkers see them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Never, TypeVar, Unpack, overload

from snowfence._errors import ConfigurationError
from snowfence._keywords import BatchOptions, HandlerOptions
from snowfence._read.message import Fields, Message
from snowfence._wiring import LambdaHandler, decorator

if TYPE_CHECKING:
    from snowfence._read.envelopes import S3Object, Wrapper

    T = TypeVar("T")

    _Function = Callable[[Message[T]], object]
    _Decorator = Callable[[_Function[T]], LambdaHandler]
    _Failures = Mapping[Message[T], Exception] | list[Never] | None
    _BulkFunction = Callable[[list[Message[T]]], _Failures[T] | Awaitable[_Failures[T]]]
    _BulkDecorator = Callable[[_BulkFunction[T]], LambdaHandler]


@overload
def handler(function: _Function[str], /) -> LambdaHandler: ...
@overload
def handler(
    *,
    envelope: Literal["s3"],
    idempotency_key: _Function[list[S3Object]] | None = None,
    **options: Unpack[HandlerOptions],
) -> _Decorator[list[S3Object]]: ...
@overload
def handler(
    *,
    envelope: Wrapper | None = None,
    idempotency_key: _Function[str] | None = None,
    **options: Unpack[HandlerOptions],
) -> _Decorator[str]: ...
@overload
def handler(
    *,
    body: type[T],
    envelope: Wrapper | None = None,
    idempotency_key: Fields | _Function[T] | None = None,
    **options: Unpack[HandlerOptions],
) -> _Decorator[T]: ...
# A union is not a `type`, so there the function's own annotation gives the body's type.
@overload
def handler(
    *,
    body: object,
    envelope: Wrapper | None = None,
    idempotency_key: Fields | _Function[Any] | None = None,
    **options: Unpack[HandlerOptions],
) -> _Decorator[Any]: ...
def handler(function: Any = None, /, **options: Any) -> Any:
    """Make a Lambda handler from a `def` or `async def` of one `Message`.

    Returning means done. Raising means that this message, and no other, is tried again.

    Args:
        body: `str`; `dict` or `list` for JSON; or any type that pydantic can validate. With
            EventBridge or CloudEvents, it may be a mapping from each event type to such a type.
        envelope: "sns", "eventbridge", "cloudevents" or "s3", to unwrap the message first.
        idempotency_key: A field of the body (dotted for nesting), a tuple of fields, or a function
            of the message. Messages with one key run once. It needs the ledger.
        on_conflict: Whether to "reject" or "skip" a done key that comes with another payload.
        concurrency: How many messages (on FIFO, groups) run at once.
        fifo_stop: Whether a failure on a FIFO queue stops its "group" or the whole "batch".
        fifo_hold: Whether a FIFO message that is invalid or out of attempts holds up its group.
        wait_on: Exception classes that mean what `Wait` does, or a function of the exception.
        rate_per_second: The most messages to start, across all processes. It needs the ledger.
        max_running: The most messages that run at once, across all processes. It needs the ledger.
        tenant: A field of the body, or a function of the message, that says whose it is. Each
            tenant then has a circuit breaker of its own. It needs the ledger.
        tenant_rate_per_second: The most messages of one tenant to start: a number, or a function
            from the tenant to a number or None.
        tenant_max_running: The most messages of one tenant that run at once, given in the same way.
        on_error: Called with each exception that fails a message, for Sentry and the like.
    """
    decorate = decorator(options, HandlerOptions.__annotations__)
    return decorate if function is None else decorate(function)


@overload
def batch_handler(function: _BulkFunction[str], /) -> LambdaHandler: ...
@overload
def batch_handler(
    *,
    envelope: Literal["s3"],
    idempotency_key: _Function[list[S3Object]] | None = None,
    **options: Unpack[BatchOptions],
) -> _BulkDecorator[list[S3Object]]: ...
@overload
def batch_handler(
    *,
    envelope: Wrapper | None = None,
    idempotency_key: _Function[str] | None = None,
    **options: Unpack[BatchOptions],
) -> _BulkDecorator[str]: ...
@overload
def batch_handler(
    *,
    body: type[T],
    envelope: Wrapper | None = None,
    idempotency_key: Fields | _Function[T] | None = None,
    **options: Unpack[BatchOptions],
) -> _BulkDecorator[T]: ...
@overload
def batch_handler(
    *,
    body: object,
    envelope: Wrapper | None = None,
    idempotency_key: Fields | _Function[Any] | None = None,
    **options: Unpack[BatchOptions],
) -> _BulkDecorator[Any]: ...
def batch_handler(function: Any = None, /, **options: Any) -> Any:
    """Make a Lambda handler from a `def` or `async def` of a list of `Message`, for one bulk write.

    Returning None means that all are done. A mapping from message to exception fails just those.
    If it raises, the list is split and tried again, so the write must be atomic or idempotent.

    It takes `handler`'s options, apart from `concurrency`, `max_running` and those for tenants.
    """
    if "concurrency" in options:
        raise ConfigurationError(
            "batch_handler makes one call at a time. Remove concurrency, or use @snowfence.handler."
        )
    if options.pop("tenant", None) is not None:
        raise ConfigurationError(
            "batch_handler has no tenants, since one call has many tenants' messages. Remove "
            "tenant, or use @snowfence.handler."
        )
    decorate = decorator(options, BatchOptions.__annotations__, bulk=True)
    return decorate if function is None else decorate(function)
