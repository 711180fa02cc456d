"""`snowfence.forward`: checks its options, and joins the calls to the engine."""

import functools
import re
from collections.abc import Sequence
from typing import Any, Unpack

from snowfence._errors import ConfigurationError
from snowfence._forward import timing
from snowfence._keywords import OneByOneOptions
from snowfence._read.envelopes import Envelope
from snowfence._read.message import KeySource
from snowfence._wiring import BatchResponse, LambdaHandler, decorator

_FUNCTION = r"(arn:[a-z-]+:lambda:[a-z0-9-]+:\d{12}:function:)?[\w-]{1,64}(:[\w$.-]{1,128})?"


class _Options(OneByOneOptions, total=False):
    body: object
    envelope: Envelope | None
    idempotency_key: KeySource | None


def forward(
    function: str,
    *,
    timeout_seconds: float,
    wait_on: str | Sequence[str] = (),
    **options: Unpack[_Options],
) -> LambdaHandler:
    """Make a Lambda handler that calls another function, in any language, for each message.

    That function gets an SQS event with one record. It fails the message by throwing, or by
    returning `batchItemFailures`. The other options are those of `snowfence.handler`, and a field
    name for `idempotency_key` or `tenant` implies a JSON body.

    Args:
        function: Its name or ARN, with an alias or a version if you like.
        timeout_seconds: Its own timeout. A lower figure could let one key run twice at once.
        wait_on: Names of its error types that mean what `Wait` does, with or without a package.
    """
    waits = tuple(wait_on) if isinstance(wait_on, tuple | list | set) else (wait_on,)
    _check(function, timeout_seconds, waits)
    given: dict[str, Any] = dict(options)
    sources = given.get("idempotency_key"), given.get("tenant")
    if any(source and not callable(source) for source in sources):
        given.setdefault("body", str if given.get("envelope") == "s3" else dict)
    call_seconds = timing.call_seconds(timeout_seconds)
    decorate = decorator(given, OneByOneOptions.__annotations__, call_seconds=call_seconds)

    # Imported here, so that handlers which do not forward start no slower.
    from snowfence._forward.invoking import Invoker

    invoker = Invoker(function, timeout_seconds, waits)
    return _refusing_too_little_time(decorate(invoker.call), function, timeout_seconds)


def _check(function: object, timeout_seconds: Any, waits: Sequence[object]) -> None:
    if not (isinstance(function, str) and re.fullmatch(_FUNCTION, function, re.ASCII)):
        raise ConfigurationError(
            f"function is {function!r}. Give the name or the ARN of a Lambda function."
        )
    longest = timing.LONGEST_FORWARDED_SECONDS
    if not (type(timeout_seconds) in (int, float) and 1 <= timeout_seconds <= longest):
        raise ConfigurationError(
            f"timeout_seconds is {timeout_seconds!r}. Give the timeout of {function}, from 1 to "
            f"{longest}. A call must fit in one invocation, so lower a timeout that is longer."
        )
    if not all(isinstance(name, str) and name for name in waits):
        raise ConfigurationError(
            f"wait_on is {waits!r}, but the errors of {function} are not Python's. Give the names "
            'of their types, such as ["SQLTransientException"].'
        )


def _refusing_too_little_time(
    handler: LambdaHandler, function: str, timeout_seconds: float
) -> LambdaHandler:
    """Otherwise every message would be put back for ever, and no error would say why."""
    is_first = True

    @functools.wraps(handler)
    def lambda_handler(event: Any, context: Any) -> BatchResponse:
        nonlocal is_first
        # Start-up may have taken some of a process's first invocation.
        may_be_shortened, is_first = is_first, False
        milliseconds: object = getattr(context, "get_remaining_time_in_millis", str)()
        seconds = milliseconds / 1000 if isinstance(milliseconds, int | float) else None
        if not (may_be_shortened or seconds is None or timing.fits(timeout_seconds, seconds)):
            raise ConfigurationError(
                f"A call of {function} may take {timing.call_seconds(timeout_seconds):g} s with "
                f"its start-up, which does not fit in this function's {seconds:.0f} s.",
                fix="Set this function's timeout to "
                f"{timing.shortest_invocation_seconds(timeout_seconds)} s or more.",
            )
        return handler(event, context)

    return lambda_handler
