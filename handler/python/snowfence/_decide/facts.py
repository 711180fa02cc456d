"""What the policy is given at each of its moments, and what it returns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from snowfence._decide.items.history import History
from snowfence._decide.outcomes import (
    Outcome,
)
from snowfence._decide.pacing import Life
from snowfence._options import Options, Route
from snowfence._read.describe import Error
from snowfence._read.event import Delivery
from snowfence._settings import Settings

if TYPE_CHECKING:
    from snowfence._decide.items.breaker import Breaker, Scope


class Facts(NamedTuple):
    """What is known of a message and its surroundings, apart from its history."""

    delivery: Delivery
    settings: Settings
    now: float
    life: Life | None
    """None if the queue's limits are not known. Then no message is held."""
    options: Options = Options()
    route: Route = Route()
    jitter: float = 0
    """From 0 to 1. It is the same for a whole batch, so that its held messages return together."""
    breakers: Sequence["Breaker"] = ()
    """Its queue's, its job's and its tenant's, as far as it has them. The widest is first."""
    retry_requested: bool = False
    """Whether an operator has asked for its FIFO group to run now."""
    is_probe: bool = False
    is_decoding: bool = False
    """Whether the run in question is that of its decoding, and not of its function."""
    due_at: float = 0
    has_slow_neighbour: bool = False
    """Whether a held message has run in this batch, taken long, and been held again."""
    reloaded_at: float | None = None
    """Only under `snowfence dev`, where a failed message waits for new code: when that came."""

    @property
    def may_hold(self) -> bool:
        """Whether holds are on, and it has the time and the receives left for one."""
        return self.life is not None and self.life.may_be_held


class Ran(NamedTuple):
    """What the engine saw of a run that went wrong."""

    started_at: float
    jitter: float = 0
    """From 0 to 1, and drawn for this message alone."""
    had_fair_time: bool = True
    """Whether it had so much of the invocation that a timeout is its own doing."""
    finished_a_step: bool = False
    was_first_in_process: bool = False
    was_interrupted_with_others: bool = False
    process_succeeded_at: float | None = None


class BatchEnd(NamedTuple):
    """What the engine knows of a message once nothing more will run."""

    invocation_seconds: float
    breakers_are_known: bool = True
    """False if a breaker could not be read, so that an outage cannot be ruled out."""
    skipped: bool = False
    """Whether an operator has asked for it to be dead-lettered."""
    has_earlier_in_group: bool = False
    finished_a_step: bool = False
    failure_is_final: bool = False
    batch_size: int = 1


class Verdict(NamedTuple):
    history: History
    outcome: Outcome | None = None
    """None lets it run."""
    evidence: Error | None = None
    """The failure that counts toward an outage, if there is one."""
    may_probe: Sequence["Scope"] = ()
    """The open breakers for which it may run, to find out whether their outage is over."""
    hold_is_unsaved: bool = False
    """Whether its hold must be written to the ledger, since no record of a run will do that."""
