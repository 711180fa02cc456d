"""What a message holds, once any envelope is off."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from snowfence._read.parsing import Payload, split_object
from snowfence._read.wrappers import is_set_up_notice

if TYPE_CHECKING:
    from snowfence._read.envelopes import S3Object

NO_DATA = ""
"""The payload of a CloudEvent that has none. Any other blank payload is refused."""
TYPE_FIELDS: dict[str | None, str] = {"eventbridge": "detail-type", "cloudevents": "type"}
"""For the envelopes that have one, the field that says what kind of event it is."""


@dataclass(slots=True, eq=False, repr=False)
class Contents:
    payload: "Payload | list[S3Object] | None"
    """None for a notice that needs no work."""
    id: str | None = None
    """The same on every delivery of one notification."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    replayed: bool = False
    """From an SNS archive. It keeps its id, and nothing tells one replay from the next."""


@dataclass(slots=True, eq=False, repr=False)
class Reader:
    follow: Callable[[Payload], Payload]
    """Gives the payload itself, or what it points to. It refuses a blank."""
    exact: bool
    """Whether the body will need the digits of its numbers."""

    def split(self, payload: Payload, *names: str) -> dict[str, Any]:
        return split_object(payload.text, names, exact=self.exact)


def bare(body: Payload, reader: Reader) -> Contents:
    """The contents of a message that has no envelope."""
    return Contents(None if is_set_up_notice(body.text) else body)
