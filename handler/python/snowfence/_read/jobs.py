"""A job on the wire: a CloudEvent with the job's name as `type` and its arguments as `data`."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from snowfence._errors import DecodingError, InvalidMessage, Reject, Wait
from snowfence._read.contents import Contents, Reader
from snowfence._read.describe import printable
from snowfence._read.envelopes import ENVELOPES
from snowfence._read.keys import spell_key
from snowfence._read.parsing import Payload

SOURCE = "snowfence"
LONGEST_NAME = 200
CHAIN_FIELD = "snowfencechain"
"""The job's place in a chain of jobs that each enqueued the next. It is left out for the first."""
DUE_FIELD = "snowfencerunat"
"""The time before which the job must not run, in RFC 3339."""

_LIKELY_NAME = re.compile(r'"type": ?"([^"]*)"')
_LONGEST_HEAD = 1000


class NotAJob(Reject):
    """A worker was sent a body that is no CloudEvent."""


class UnknownJob(Wait):
    """The worker has no job of this name, perhaps since the sender was deployed first."""


class UnknownArgument(Wait):
    """The job has no parameter of this name, perhaps since the sender was deployed first."""


class MissingArgument(Wait):
    """The job needs an argument that was not sent, perhaps since the worker was deployed first."""


class InvalidArgument(DecodingError):
    """An argument does not fit its annotation. It is an ordinary failure."""


class JobEvent(NamedTuple):
    """One job, as it was read from a message, before any validation."""

    name: str
    data: Payload
    contents: Contents

    @property
    def default_key(self) -> str:
        return default_key(self.name, self.contents.fields)

    @property
    def due_at(self) -> float:
        """Epoch seconds, or 0 if the job names no time."""
        if isinstance(text := self.contents.fields.get(DUE_FIELD), str):
            with suppress(ValueError):
                if (due := datetime.fromisoformat(text)).tzinfo:
                    return due.timestamp()
        return 0


def read_job(body: str, needs_digits: Callable[[str], bool] = lambda job: False) -> JobEvent | None:
    """The job in a message's body, or None for a notice that needs no work. Raises `NotAJob`.

    `needs_digits` says whether a job's validator wants numbers as they were written. With a guess
    at the name, its arguments are parsed that way at once. A wrong guess costs a second parse.
    """
    guess = _LIKELY_NAME.search(body, 0, _LONGEST_HEAD)
    reader = Reader(follow=lambda payload: payload, exact=bool(guess and needs_digits(guess[1])))
    with suppress(InvalidMessage, RecursionError):
        contents = ENVELOPES["cloudevents"](Payload(body), reader)
        if not isinstance(data := contents.payload, Payload):
            return None
        name = printable(str(contents.fields["type"])[: LONGEST_NAME + 1])[: LONGEST_NAME + 1]
        return JobEvent(name, data if data.text else Payload("{}"), contents)
    raise NotAJob(
        "Expected a job: one JSON object with specversion, id, source, the job's name as type, and "
        "its arguments as data. Send it with job.enqueue(...)."
    )


def write_job(job: str, job_id: str, data: str, extensions: Mapping[str, object]) -> str:
    """A message's body. `data` is the arguments as a JSON object."""
    fields = {"specversion": "1.0", "id": job_id, "source": SOURCE, "type": job, **extensions}
    return f'{_compact_json(fields)[:-1]},"data":{data}}}'


def chain_position(envelope: Mapping[str, Any]) -> int:
    """1 for the first job of a chain."""
    position = envelope.get(CHAIN_FIELD)
    return position if type(position) is int and position > 1 else 1


def default_key(job: str, envelope: Mapping[str, Any]) -> str:
    """The key of a job that has no `idempotency_key`. It names one send, and its repeats."""
    return spell_key([job, str(envelope["source"]), str(envelope["id"])])


def own_key(job: str, key: str, tenant: str | None) -> str:
    """The key of a job whose `idempotency_key` gives `key`. Jobs and tenants share none."""
    return spell_key([job, key] if tenant is None else [job, tenant, key])


_compact_json = json.JSONEncoder(separators=(",", ":")).encode
