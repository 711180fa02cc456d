"""What user code is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, TypeVar

from snowfence._read.event import Delivery

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
    from aws_lambda_powertools.utilities.typing import LambdaContext
    from typing_extensions import TypeVar as TypeVarWithDefault

    # So that a job may say just `message: Message`.
    Body_co = TypeVarWithDefault("Body_co", covariant=True, default=Any)
else:
    Body_co = TypeVar("Body_co", covariant=True)

P = ParamSpec("P")
T = TypeVar("T")

Encoding = Literal["json", "tagged", "annotation", "supplied"]
"""How a step's result is read: as plain JSON, as JSON whose objects each name a type, by the
function's return annotation, or, for an operator's JSON, by that annotation if it fits."""
Steps = Callable[[str, str, Callable[[], Any], object], Any]
"""Runs a step, given its message's id, its name, the call to make and the bare function."""


Metric = tuple[str, float, str]
"""A name, a value and a unit."""


# No generated repr: a message that is logged by accident must not show its body.
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Message(Generic[Body_co]):
    """One SQS message, unwrapped and decoded."""

    body: Body_co
    attributes: Mapping[str, str | bytes]
    envelope: Mapping[str, Any]
    """The wrapper's own fields, without the payload. Empty if there is none."""
    attempt: int
    """1 on the first run. Without a ledger, the same as `receive_count`."""
    context: LambdaContext
    key: str
    """The idempotency key as text, to pass on to a provider.

    Without `idempotency_key` it is the envelope's id, or else `id`, which a redrive changes.
    """
    job: str | None = None
    """The job's name, on a `Worker`."""
    tenant: str | None = None
    """Whose it is, if the handler has `tenant=`."""
    _delivery: Delivery
    _metrics: list[Metric]
    _steps: Steps

    if not TYPE_CHECKING:
        # A frozen dataclass's own takes four times as long, and one is made for every message.
        def __init__(self, **fields):
            object.__setattr__(self, "__dict__", fields)

    @property
    def id(self) -> str:
        return self._delivery.id

    @property
    def raw_body(self) -> str:
        """The body exactly as SQS delivered it, envelope included."""
        return self._delivery.raw_body

    @property
    def group_id(self) -> str | None:
        return self._delivery.group_id

    @property
    def receive_count(self) -> int:
        """SQS's count, which includes deliveries in which the message did not run."""
        return self._delivery.receive_count

    @property
    def sent_at(self) -> datetime:
        """When SQS accepted the message; now, for a hand-made event that does not say."""
        seconds = self._delivery.sent_at
        return datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)

    @property
    def record(self) -> SQSRecord:
        # Imported on first use: Powertools' data classes add a third to a cold start. From the
        # top down, since on Python 3.13 a thread that starts further in can deadlock another.
        import_module("aws_lambda_powertools")
        import_module("aws_lambda_powertools.utilities.data_classes")
        from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

        record: dict[str, Any] = dict(self._delivery.record)
        return SQSRecord(record)

    def step(self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call the function once for this message's key, and return its result.

        When the message runs again, a finished step returns its stored result without a call. The
        result is what JSON gives back, at most 32 KB. If the function is async, await the step.
        """
        result: T = self._steps(self.id, name, lambda: function(*args, **kwargs), function)
        return result

    def add_metric(self, name: str, value: float = 1, unit: str = "Count") -> None:
        """Emit a CloudWatch metric with this batch. Safe from any thread or task."""
        self._metrics.append((name, value, unit))

    def __repr__(self) -> str:
        return f"Message(id={self.id!r}, attempt={self.attempt})"


Fields = str | tuple[str, ...] | list[str]
KeySource = Fields | Callable[[Message[Any]], object]
"""What `idempotency_key` and `tenant` take."""
