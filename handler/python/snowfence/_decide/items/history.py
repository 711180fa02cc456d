"""History: how one message has fared under a key."""

import math
from typing import Literal, NamedTuple

from snowfence._decide.outcomes import HoldReason, Reason


class History(NamedTuple):
    """One message's runs under a key."""

    attempts: int = 0
    not_before: float = 0
    ending: Reason | None = None
    """How its last run ended."""
    error_type: str | None = None
    slow: bool = False
    """Its last run was interrupted."""
    since: float = 0
    """When the first of its runs that did not succeed began."""
    ran_at: float = 0
    hold_state: HoldReason | Literal["resumed", "released"] | None = None
    """Why it is held, or how its hold ended: with an outage, or for good by an operator."""
    part: int = 0
    """The size of the bulk call that it died in, or of the largest that it may be in next."""
    error_hash: str | None = None
    """A hash of the type of its last error."""
    held_since: float = 0
    """When the trouble began for which it was first held."""
    ran_seconds: float = 0
    """How long its last run took."""
    unavailable_attempts: int = 0
    """How many of its latest attempts have found something else unavailable."""
    cause: Literal["unavailable", "wait", "invalid"] | None = None
    """What its last run found, unless that was an ordinary failure."""
    delay_was_asked_for: bool = False
    """Whether its code or a service named `not_before`, so that no recovery brings that forward."""
    between_steps: bool = False
    """Whether its last run got on with its steps, and was stopped through no fault of its own."""
    expected_until: float = 0
    """The time that its first `Wait` named. Waiting on after that is trouble."""
    is_given_up: bool = False
    """Whether it must run no more, since its `on_dead_letter` may have undone its steps."""

    @property
    def hold_reason(self) -> HoldReason | None:
        """Why it is held, if it still is."""
        return (
            None
            if self.hold_state == "resumed" or self.hold_state == "released"
            else self.hold_state
        )

    @property
    def troubled_since(self) -> float:
        return self.held_since or self.since or self.ran_at

    @property
    def suspect(self) -> bool:
        """Whether its last run never ended. Another function's crash has an error, and did."""
        return self.ending == "crashed" and self.error_type is None

    @property
    def max_call_size(self) -> float:
        """The size of the largest call that it may be in."""
        # Quarters, since each death costs a visibility timeout.
        return max(1, math.ceil(self.part / 4)) if self.suspect else self.part or math.inf


FRESH = History()
