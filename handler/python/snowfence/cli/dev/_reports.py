"""What `snowfence dev` and a process of the handler tell each other."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from snowfence._settings import Settings
from snowfence.cli.dev._sources import Listing


class Load(NamedTuple):
    """Asks a new process to import the handler."""

    target: Mapping[str, str]


class Invoke(NamedTuple):
    records: list[dict[str, Any]]
    settings: Settings
    timeout_seconds: int
    reloaded_at: float
    wakes: int


class Watch(NamedTuple):
    """The process is about to read code from this folder."""

    folder: str
    listing: Listing


class Loaded(NamedTuple):
    queue: str
    batch_size: int


class NotLoaded(NamedTuple):
    problem: str


class Named(NamedTuple):
    """What to call a running message, should its process die."""

    message_id: str
    label: str


class Ended(NamedTuple):
    """The engine has given a message its outcome, and the process has printed that."""

    message_id: str
    is_done: bool = False
    waits_for_a_change: bool = False
    """Whether a save or an operator could let it run before its time."""
    is_unlisted: bool = False
    """Whether it was held only as its batch ended. Its next delivery shows that to the commands."""


class Responded(NamedTuple):
    staying: list[str]
