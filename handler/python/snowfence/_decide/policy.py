"""The whole rule by which a message runs, is retried, waits or is dead-lettered.

It is asked at three moments: `before_run`, `after_run` and `after_batch`. Each takes the message's
history and the facts, and returns a `Verdict`. The engine gathers the facts and carries the
verdicts out. The lengths of the delays are in `retries`, `pacing`, `resting` and `waking`.
"""

import math
from typing import Literal

from snowfence._decide.facts import BatchEnd, Facts, Ran, Verdict
from snowfence._decide.items.breaker import Breaker, turn_to_probe
from snowfence._decide.items.history import History
from snowfence._decide.items.ownership import Claimant, conflict, undone
from snowfence._decide.items.work import Work, last_failure
from snowfence._decide.outcomes import (
    RETIRING,
    DeadLetter,
    Deferred,
    Done,
    Failed,
    Fault,
    Held,
    HoldReason,
    Outcome,
    Reason,
)
from snowfence._decide.pacing import Life, first_leg, hold_delay, pace, paced
from snowfence._decide.resting import SLOW_SECONDS, rest_seconds
from snowfence._decide.retries import retry_delay, throttle_delay
from snowfence._decide.timing import STALE_PROCESS_SECONDS
from snowfence._decide.waking import spread, until_the_pause_ends
from snowfence._read.describe import Error
from snowfence._sqs_limits import MOST_ENTRIES

# For so many probes, a new message comes back just in time to be the next.
_PROBES_WHILE_NEW = 3
# SQS's clock and the function's may differ by that much.
_CLOCK_MARGIN_SECONDS = 2
# So that the first of a burst runs after the others have been sent.
_GATHERING_SECONDS = 2


def before_run(history: History, work: Work, facts: Facts, claimant: Claimant) -> Verdict:
    """Whether a message may run now, given what the ledger knows of its key."""
    outcome = conflict(work, claimant, facts.route.on_conflict, facts.now) or undone(work, claimant)
    if outcome:
        return Verdict(history, outcome)
    if work.done:
        return Verdict(history, Done(duplicate=True))
    if facts.route.coalesce and (outcome := _coalesced(work, facts)):
        return Verdict(history, outcome)
    if work.lease_until > facts.now:
        return Verdict(history, Deferred("key_busy", math.ceil(work.lease_until - facts.now)))

    is_asked_for = _is_asked_for(history, facts)
    if facts.may_hold:
        history = _update_history(history, facts, is_probe=facts.is_probe and not is_asked_for)
    # A first death alone is evidence, and nobody was left to tell of it.
    evidence = last_failure(history).error if history.suspect and history.attempts == 1 else None
    if _is_out_of_attempts(history, facts):
        return Verdict(history, last_failure(history), evidence)
    if is_asked_for or (facts.life and facts.life.near_limit):
        return Verdict(history, None, evidence)
    if history.not_before > facts.now and not facts.is_probe:
        return _too_early(history, facts)._replace(evidence=evidence)
    if facts.is_probe or not facts.may_hold:
        return Verdict(history, None, evidence)
    return _keep_holding(history, facts)._replace(evidence=evidence)


def after_run(history: History, fault: Fault, ran: Ran, facts: Facts) -> Verdict:
    """What a run that went wrong costs its message. `after_batch` may yet turn that into a hold."""
    if fault.between_steps:
        return Verdict(_after_progress(history, ran, facts), fault.between_steps)
    interrupted = fault.kind == "interrupted"
    history = history._replace(
        slow=interrupted,
        ran_at=ran.started_at,
        ran_seconds=facts.now - ran.started_at,
        cause=_cause_of(fault),
        between_steps=False,
        expected_until=_expected_until(history, fault, ran, facts),
    )
    if facts.may_hold and not (fault.unavailable or fault.kind == "wait"):
        history = _without_unavailable_attempts(history)
    if fault.is_final:
        return Verdict(history, DeadLetter("rejected", history.attempts + 1, fault.error))
    if history.cause == "wait" and (fault.seconds or 0) > facts.settings.hold_seconds > 0:
        return Verdict(history, _wait_too_long(history, fault, facts))
    if fault.throttled and (verdict := _defer_brief_throttle(history, fault, ran, facts)):
        return verdict
    if facts.is_probe and fault.kind == "error" and history.not_before > facts.now:
        # It ran ahead of its own retry, which still stands.
        seconds = math.ceil(max(history.not_before - facts.now, fault.seconds or 0))
        return Verdict(history, Failed(fault.ending, history.attempts, fault.error, seconds))
    if held := _hold_for_fault(history, fault, facts):
        return Verdict(history, held)
    history = history._replace(
        since=history.since or ran.started_at,
        unavailable_attempts=history.unavailable_attempts + fault.unavailable,
    )
    if interrupted and (ran.finished_a_step or not ran.had_fair_time):
        return _cut(history, fault, ran, facts)
    evidence = None if fault.kind in ("reject", "wait") else fault.error
    if _process_takes_the_blame(history, fault, ran, facts):
        return Verdict(history, RETIRING, evidence)
    return Verdict(history, _use_an_attempt(history, fault, ran, facts), evidence)


def after_batch(history: History, outcome: Outcome, end: BatchEnd, facts: Facts) -> Verdict:
    """A message's final outcome. It waits for the batch's end, since any success changes it."""
    if isinstance(outcome, Failed | DeadLetter) and may_become_hold(history, outcome, end, facts):
        if isinstance(outcome, Failed) and _keeps_its_retries(history, facts):
            outcome = _watching_the_outage(outcome, facts)
        elif held := _hold_for_failure(history, outcome, end, facts):
            held = held._replace(
                delay_seconds=_among_a_backlog(held, end, facts),
                needs_attention=_needs_attention(history, held, facts),
            )
            return Verdict(history, held, hold_is_unsaved=True)
    if facts.life and isinstance(outcome, Held):
        delay = _among_a_backlog(outcome, end, facts)
        outcome = outcome._replace(
            delay_seconds=first_leg(facts.life, delay, facts.jitter),
            needs_attention=_needs_attention(history, outcome, facts),
        )
    if facts.life and isinstance(outcome, Failed | Deferred):
        outcome = _within_limits(history, outcome, facts.life, end, facts)
    return Verdict(history, outcome)


def during_pause(tenant: Breaker, facts: Facts) -> Outcome:
    """The outcome of a message whose tenant is paused. Its history is not needed."""
    seconds = tenant.paused_until - facts.now
    if not facts.may_hold:
        delay = until_the_pause_ends(facts.life, facts.delivery, seconds)
        return Deferred("tenant_waiting", delay, is_planned=True, is_booked=True)
    assert facts.life
    seconds = min(seconds, facts.life.hold_seconds_left)
    delay = until_the_pause_ends(facts.life, facts.delivery, seconds)
    held = _hold_for_tenant("waiting", tenant, facts)._replace(delay_seconds=delay)
    # With failures, the pause is a failing service's Retry-After, and no wish of the code's.
    return held if tenant.streak else held._replace(expected_until=tenant.pause_expected_until)


def shows_recovery(history: History, facts: Facts) -> bool:
    """Whether the success of a message says that what it was held for works again."""
    if history.hold_state != "waiting":
        return history.hold_state is not None
    # The end of a `Wait`, or of a short wait, is routine and says nothing of any other.
    is_long = facts.now - history.troubled_since >= facts.settings.retry_window_seconds
    return is_long and history.cause != "wait"


def waits_for_tenant(history: History, outcome: Held | Failed, tenant: Breaker, now: float) -> bool:
    """Whether operators are shown the message under its tenant's name."""
    if history.hold_state == "released" or outcome.reason == "order":
        return False
    if tenant.paused_until > now or outcome.reason == "unavailable":
        return True
    return history.cause == "unavailable"


# Before a run.


def _coalesced(work: Work, facts: Facts) -> Outcome | None:
    """Skips a `coalesce` job if a run that began after it was sent has succeeded."""
    if facts.is_decoding or facts.delivery.sent_at is None:
        return None
    covered_from = max(facts.delivery.sent_at, facts.due_at) + _CLOCK_MARGIN_SECONDS
    if work.succeeded_from >= covered_from:
        return Done(duplicate=True)
    if facts.now < covered_from:
        # A run that began now could not vouch for this job, nor for those that came with it.
        return Deferred("coalescing", math.ceil(covered_from - facts.now) + _GATHERING_SECONDS)
    return None


def _is_asked_for(history: History, facts: Facts) -> bool:
    """Whether an operator has asked for it to run, since it last ran or else was sent."""
    if facts.retry_requested or 0 < history.ran_at < (facts.reloaded_at or 0):
        return True
    # A FIFO group is asked for by its own name, or by its tenant's.
    is_listed = history.hold_reason and not facts.delivery.fifo
    return facts.may_hold and any(
        (history.ran_at or facts.delivery.sent_at or math.inf) <= breaker.retry_asked_at
        for breaker in facts.breakers
        if is_listed or breaker.scope.is_one_dependency
    )


def _update_history(history: History, facts: Facts, *, is_probe: bool) -> History:
    """The history of a message, changed by what has happened to its breakers since it ran."""
    if history.suspect:
        history = _without_unavailable_attempts(history)  # A crash is an ordinary failure too.
    for breaker in _wide_breakers(facts):
        history = _after_outage(history, breaker, facts)
    outage = _outage(facts)
    if outage and is_probe and not _keeps_its_retries(history, facts):
        # If it dies, nothing else would say that it has been held.
        kept = _attempts_kept(history, history.attempts, outage)
        history = history._replace(attempts=kept, unavailable_attempts=0, hold_state="outage")
    elif history.hold_state == "outage" and not outage:
        # It starts afresh. As suspects, a backlog would need an invocation for each message.
        history = history._replace(ending=None, part=0, hold_state="resumed")
    if any(_has_released(breaker, history, facts) for breaker in facts.breakers):
        history = history._replace(hold_state="released")
    return history


def _after_outage(history: History, breaker: Breaker, facts: Facts) -> History:
    """As if the breaker's last outage had held the message, if that failed in it and was not."""
    if not history.attempts or history.ran_at >= breaker.outage_ended_at:
        return history
    if history.attempts >= facts.settings.max_attempts:
        attempts = 0  # Its hold could not be written.
    elif history.hold_state or history.ran_at < breaker.outage_began_at:
        return history
    elif not breaker.outage_was_about_availability:
        attempts = 0
    elif history.cause == "unavailable":
        attempts = history.attempts - history.unavailable_attempts
    else:
        return history
    return history._replace(
        attempts=attempts,
        unavailable_attempts=0,
        not_before=history.not_before if history.delay_was_asked_for else 0,
        since=history.since if attempts else 0,
        held_since=history.troubled_since,
        hold_state="outage",
    )


def _has_released(breaker: Breaker, history: History, facts: Facts) -> bool:
    """Whether the message was held when an operator released that breaker's messages."""
    if not breaker.released_at:
        return False
    if breaker.scope.is_one_dependency:
        # It holds messages that have never run, and no history says so.
        return breaker.was_released_since(facts.delivery.sent_at)
    return history.hold_state not in (None, "order") and 0 < history.ran_at <= breaker.released_at


def _is_out_of_attempts(history: History, facts: Facts) -> bool:
    if history.is_given_up:
        return True
    if history.suspect and history.attempts and facts.life and facts.life.out_of_receives:
        return True  # After one more death there might be no delivery in which to say why.
    return history.attempts >= facts.settings.max_attempts


def _too_early(history: History, facts: Facts) -> Verdict:
    """For a message that is delivered before its next attempt is due."""
    seconds = math.ceil(history.not_before - facts.now)
    if facts.may_hold and history.hold_reason and history.delay_was_asked_for:
        failure = last_failure(history)
        held = _hold(history, history.hold_reason, failure, history.attempts, facts, seconds)
        return Verdict(history, held._replace(changed=False))
    outage = _outage(facts) if facts.may_hold and not history.delay_was_asked_for else None
    if not (outage and _keeps_its_retries(history, facts)):
        return Verdict(history, Deferred("early", seconds, is_planned=True))
    # It looks in as a held message does, to probe, and to go on as soon as the outage is over.
    held = _hold(history, "outage", last_failure(history), history.attempts, facts)
    held = held._replace(delay_seconds=min(held.delay_seconds, seconds), changed=False)
    return Verdict(history, held, may_probe=[outage.scope])


def _keep_holding(history: History, facts: Facts) -> Verdict:
    """Holds a message if one of its breakers is open, or if its rest is not over."""
    holding = [breaker for breaker in facts.breakers if _holds(breaker, history, facts)]
    failure = DeadLetter(history.ending or "exhausted", 1, Error(history.error_type, None))
    if not holding:
        if history.hold_reason and not _has_rested(history, facts):
            held = _hold(history, history.hold_reason, failure, history.attempts, facts)
            return Verdict(history, held._replace(changed=False))
        return Verdict(history)
    narrowest = holding[-1]
    is_ready = _has_rested(history, facts) or narrowest.needs_a_probe(facts.now)
    may_probe = [breaker.scope for breaker in holding] if is_ready else []
    if narrowest.scope.is_one_dependency:
        return Verdict(history, _hold_behind_tenant(history, narrowest, facts), may_probe=may_probe)
    is_new = history.hold_state != "outage"
    attempts = _attempts_kept(history, history.attempts, narrowest)
    held = _hold(history, "outage", failure, attempts, facts)._replace(changed=is_new)
    return Verdict(history, held, may_probe=may_probe, hold_is_unsaved=is_new)


def _holds(breaker: Breaker, history: History, facts: Facts) -> bool:
    """Whether the breaker keeps the message from running, unless as a probe."""
    # A finished step is no success, but a long job that is held after each would never have one.
    if history.between_steps or not breaker.is_open(facts.now):
        return False
    if breaker.scope.is_one_dependency:
        return history.hold_state != "released"
    # A new message may be the success that ends an outage, and a wait keeps its own pace.
    if not history.ran_at or history.hold_state == "waiting":
        return False
    return not _keeps_its_retries(history, facts)


def _hold_behind_tenant(history: History, tenant: Breaker, facts: Facts) -> Held:
    """The hold of a message whose tenant's breaker is open."""
    held, sent_at = _hold_for_tenant("unavailable", tenant, facts), facts.delivery.sent_at or 0
    is_new = not history.ran_at and facts.now - sent_at < _PROBES_WHILE_NEW * tenant.probe_interval
    seconds = math.ceil(turn_to_probe(tenant, sent_at) - facts.now)
    return (
        held._replace(delay_seconds=seconds)
        if is_new and 0 < seconds < held.delay_seconds
        else held
    )


def _hold_for_tenant(reason: HoldReason, tenant: Breaker, facts: Facts) -> Held:
    """A hold that is not written to the ledger, since a backlog would cost a write for each."""
    assert facts.life
    failure = DeadLetter("exhausted", 0, Error(tenant.error_type, tenant.error))
    return Held(
        reason,
        failure,
        attempts=0,
        delay_seconds=pace(facts.life, facts.jitter),
        changed=facts.delivery.receive_count == 1,
        since=max(tenant.since, facts.now - facts.life.age),
    )


def _has_rested(history: History, facts: Facts) -> bool:
    """Whether its rest is over, or has been cut short by a recovery."""
    if facts.is_decoding and facts.route.job and history.cause == "wait":
        return True  # It waits for a deploy. Looking for that calls nothing that could be down.
    error_type, breakers = history.error_type, facts.breakers
    if any(breaker.has_recovered(error_type, since=history.ran_at) for breaker in breakers):
        return True
    if facts.has_slow_neighbour and history.ran_seconds >= SLOW_SECONDS:
        return False  # One of those in a batch is enough. Healthy messages wait behind each.
    # The rows of a bulk call rest alike, so that they can share a call again.
    salt = "" if facts.options.bulk else facts.delivery.id
    recoveries = (breaker.recoveries.get(error_type or "", 0) for breaker in breakers)
    flaps = max(recoveries, default=0) > history.troubled_since
    rest = rest_seconds(history, salt, holds_up_a_group=facts.delivery.fifo, flaps=flaps)
    return facts.now >= history.ran_at + rest


# After a run.


def _cause_of(fault: Fault) -> Literal["unavailable", "wait", "invalid"] | None:
    if fault.unavailable:
        return "unavailable"
    if fault.kind == "invalid":
        return "invalid"
    return "wait" if fault.kind == "wait" and not fault.throttled else None


def _expected_until(history: History, fault: Fault, ran: Ran, facts: Facts) -> float:
    """Only the first time that a `Wait` names counts, until the message gets on with its steps."""
    earlier = 0 if ran.finished_a_step else history.expected_until
    if earlier or _cause_of(fault) != "wait" or not fault.seconds:
        return earlier
    return facts.now + fault.seconds


def _wait_too_long(history: History, fault: Fault, facts: Facts) -> DeadLetter:
    """It would be dead-lettered before its time anyway, but days later and with no word of why."""
    text = (
        f"The code asked to wait for {fault.seconds:,.0f} seconds, and a message is held for "
        f"{facts.settings.hold_seconds:,} at most. To do work that much later, enqueue a job with "
        f"run_after. It said: {fault.error.text}"
    )
    error = fault.error._replace(type="WaitTooLong", text=text)
    return DeadLetter("rejected", history.attempts + 1, error)


def _after_progress(history: History, ran: Ran, facts: Facts) -> History:
    """The history of a job that has got on. It is no suspect, and what it waited for is there."""
    was_in_outage = history.hold_state in ("outage", "unavailable", "resumed")
    attempts = (_without_unavailable_attempts(history) if facts.may_hold else history).attempts
    new = History(attempts, ran_at=ran.started_at, between_steps=True)
    if was_in_outage:
        # So that its success, when it comes, tells the others of the recovery.
        error_type, error_hash = history.error_type, history.error_hash
        return new._replace(hold_state="resumed", error_type=error_type, error_hash=error_hash)
    return new._replace(hold_state="released") if history.hold_state == "released" else new


def _defer_brief_throttle(history: History, fault: Fault, ran: Ran, facts: Facts) -> Verdict | None:
    """Brings a throttled message back soon. After the retry window it is held, as by a `Wait`."""
    history = history._replace(since=history.since or ran.started_at)
    is_brief = facts.now - history.troubled_since < facts.settings.retry_window_seconds
    # Without the ledger, each delivery is an attempt.
    if not (is_brief and facts.life and facts.settings.ledger_table):
        return None
    delay = throttle_delay(facts.life.age, fault.seconds, facts.settings, ran.jitter)
    return Verdict(history, Deferred("throttled", delay))


def _hold_for_fault(history: History, fault: Fault, facts: Facts) -> Held | None:
    """The hold of a message whose run says that it is healthy, but something else is not."""
    if history.hold_state == "released" or not facts.may_hold:
        return None
    reason: HoldReason
    if fault.kind == "wait":
        reason, failure = "waiting", DeadLetter("exhausted", history.attempts, fault.error)
    elif fault.unavailable and _is_last_attempt(history, facts):
        reason, failure = "unavailable", DeadLetter("exhausted", history.attempts + 1, fault.error)
    else:
        return None
    # An attempt is left to it, so that it runs again: under this release, or after a rollback.
    if fault.unavailable:
        return _hold_at_least(history, reason, failure, history.attempts, facts, fault.seconds)
    return _hold(history, reason, failure, history.attempts, facts, fault.seconds)


def _cut(history: History, fault: Fault, ran: Ran, facts: Facts) -> Verdict:
    """The verdict on an interruption that is not the message's fault, and uses no attempt."""
    # When all messages hang, every process is cold. The first to run must do as evidence.
    evidence = fault.error if ran.was_first_in_process and not ran.finished_a_step else None
    if ran.finished_a_step:
        history = _after_progress(history, ran, facts)._replace(slow=True)
    if ran.was_interrupted_with_others:
        # It may have stalled the others, or they it. A run alone will tell.
        history = history._replace(ending="crashed", error_type=None)
    return Verdict(history, Deferred("cut", error=fault.error), evidence)


def _process_takes_the_blame(history: History, fault: Fault, ran: Ran, facts: Facts) -> bool:
    """Whether a message's last attempt should be left to a fresh process.

    Its attempts may have been spread over several broken processes, of which none has seen enough
    to retire. This one is in doubt if it used to succeed, and has not since the trouble began.
    """
    if fault.kind != "error" or not (facts.may_hold and _is_last_attempt(history, facts)):
        return False
    is_stale = ran.process_succeeded_at is not None and ran.process_succeeded_at <= history.since
    return is_stale and facts.now - history.since >= STALE_PROCESS_SECONDS


def _use_an_attempt(history: History, fault: Fault, ran: Ran, facts: Facts) -> Failed | DeadLetter:
    seconds_failing: float | None
    if facts.settings.ledger_table:
        attempt = 1 if fault.kind == "invalid" else history.attempts + 1
        seconds_failing = facts.now - history.since
    else:
        attempt, seconds_failing = facts.delivery.receive_count, None
    if fault.kind in ("reject", "invalid"):
        return DeadLetter("rejected", attempt, fault.error)
    reason: Reason = "timed_out" if fault.kind == "interrupted" else fault.ending
    if attempt >= facts.settings.max_attempts:
        return DeadLetter(reason, attempt, fault.error)
    return Failed(
        reason,
        attempt,
        fault.error,
        retry_delay(fault, attempt, facts.settings, ran.jitter, seconds_failing),
        intended=fault.kind in ("retry", "wait"),
        delay_was_asked_for=fault.seconds is not None,
    )


def _is_last_attempt(history: History, facts: Facts) -> bool:
    return history.attempts + 1 >= facts.settings.max_attempts


# After the batch.


def may_become_hold(
    history: History, outcome: Failed | DeadLetter, end: BatchEnd, facts: Facts
) -> bool:
    if end.skipped or history.is_given_up or not facts.may_hold:
        return False
    if end.failure_is_final:
        # No recovery would mend it, so it waits only for the sake of its group's order.
        return facts.delivery.fifo and facts.options.fifo_hold
    # Reject is the code's own word that the message may be left behind.
    return outcome.reason != "rejected" or history.cause == "invalid"


def _watching_the_outage(failed: Failed, facts: Facts) -> Failed:
    """In an outage it comes back at a hold's pace. The ledger still has the time of its retry."""
    if failed.delay_was_asked_for or not (facts.life and _outage(facts)):
        return failed
    return failed._replace(delay_seconds=min(failed.delay_seconds, pace(facts.life, facts.jitter)))


def _hold_for_failure(
    history: History, outcome: Failed | DeadLetter, end: BatchEnd, facts: Facts
) -> Held | None:
    """The hold of a message that has failed in an outage, or that its FIFO group waits for."""
    failure = DeadLetter(outcome.reason, outcome.attempt, outcome.error._replace(traceback=None))
    # Fewer than all, so that it runs again: under this release, or after a rollback.
    attempts = min(outcome.attempt, facts.settings.max_attempts - 1)
    if reason := _reason_to_wait_for_a_reload(history, outcome, end, facts):
        return _hold(history, reason, failure, attempts, facts, facts.settings.hold_seconds)
    if (outage := _outage(facts)) and not end.failure_is_final:
        asked = None
        if isinstance(outcome, Failed) and outcome.delay_was_asked_for:
            asked = outcome.delay_seconds
        kept = _attempts_kept(history, attempts, outage)
        return _hold_at_least(history, "outage", failure, kept, facts, asked)
    if isinstance(outcome, Failed):
        return None
    if facts.delivery.fifo and facts.options.fifo_hold:
        return _hold(history, "order", failure, attempts, facts)
    all_are_failing = any(breaker.all_are_failing(facts.now) for breaker in _wide_breakers(facts))
    if all_are_failing or not end.breakers_are_known:
        return _hold(history, "outage", failure, attempts, facts)
    return None


def _reason_to_wait_for_a_reload(
    history: History, outcome: Failed | DeadLetter, end: BatchEnd, facts: Facts
) -> HoldReason | None:
    if facts.reloaded_at is None or isinstance(outcome, Failed):
        return None
    if facts.delivery.fifo and facts.options.fifo_hold:
        return "order"
    is_given_up = end.failure_is_final or history.hold_state == "released"
    return None if is_given_up or outcome.reason == "rejected" else "waiting"


def _among_a_backlog(held: Held, end: BatchEnd, facts: Facts) -> int:
    """The delay of a hold. One job's or one tenant's outage must leave room for the others."""
    has_others = (facts.route.job or facts.route.has_tenants) and not facts.delivery.fifo
    # Messages that are spread cost an invocation each, and small batches are apart already.
    is_bunched = end.batch_size >= MOST_ENTRIES or facts.delivery.receive_count == 1
    is_at_its_pace = held.reason in ("outage", "unavailable") and not held.enforce_delay
    if has_others and is_bunched and is_at_its_pace:
        return spread(facts.delivery, held.delay_seconds)
    return held.delay_seconds


def _needs_attention(history: History, held: Held, facts: Facts) -> bool:
    """Whether a hold is trouble of the team's own, which has outlasted the retry window."""
    now, wide = facts.now, _wide_breakers(facts)
    if held.expected_until > now or now - held.since < facts.settings.retry_window_seconds:
        return False
    has_tenant = len(facts.breakers) > len(wide) > 0
    if has_tenant and waits_for_tenant(history, held, facts.breakers[-1], now):
        return wide[-1].census.most_are_down(now)
    return True


def _within_limits(
    history: History, outcome: Failed | Deferred, life: Life, end: BatchEnd, facts: Facts
) -> Outcome:
    """Paces a message that stays, or dead-letters it with a reason before SQS would take it."""
    settings = facts.settings
    # A follower's timer is not what brings it back, but would hold its group up afterwards.
    follows = end.has_earlier_in_group and isinstance(outcome, Deferred) and outcome.is_in_line
    # A job of many steps takes a receive for each, and should get on while it has plenty.
    gets_on = end.finished_a_step and life.receives < settings.max_receives / 2
    if isinstance(outcome, Failed) or not (follows or gets_on):
        outcome = paced(outcome, life, facts.jitter)
    delay = outcome.delay_seconds
    # The module keeps the visibility timeout below half of this.
    wait = settings.retention_seconds / settings.max_receives if delay is None else delay
    expiring = life.age + wait + 2 * end.invocation_seconds >= settings.retention_seconds
    if isinstance(outcome, Failed) and (expiring or life.out_of_receives):
        return DeadLetter(outcome.reason, outcome.attempt, outcome.error)
    if isinstance(outcome, Deferred) and (expiring or life.receives >= settings.max_receives):
        kind, what = ("OutOfRetention", "time") if expiring else ("OutOfReceives", "receives")
        text = f"It ran out of {what} while deferred ({outcome.reason}), and may be healthy."
        return DeadLetter("exhausted", history.attempts, Error(kind, text))
    return outcome


# At any moment.


def _wide_breakers(facts: Facts) -> list[Breaker]:
    """Those that open when every message fails, whatever the error: the queue's and the job's."""
    return [breaker for breaker in facts.breakers if not breaker.scope.is_one_dependency]


def _outage(facts: Facts) -> Breaker | None:
    """The narrowest of the wide breakers that is open."""
    return next((it for it in reversed(_wide_breakers(facts)) if it.is_open(facts.now)), None)


def _keeps_its_retries(history: History, facts: Facts) -> bool:
    """Whether it has its ordinary retries in an outage, since its own breaker is closed.

    That is its tenant's or its job's. The outage may be only that of many others.
    """
    if history.hold_state not in (None, "resumed") or len(facts.breakers) < 2:
        return False
    return not facts.breakers[-1].is_open(facts.now)


def _hold(
    history: History,
    reason: HoldReason,
    failure: DeadLetter,
    attempts: int,
    facts: Facts,
    asked: float | None = None,
) -> Held:
    """A hold at the usual pace, or until the time that was `asked` for."""
    assert facts.life
    delay = hold_delay(facts.life, asked, facts.jitter)
    return Held(
        reason,
        failure,
        attempts,
        delay,
        enforce_delay=asked is not None,
        since=history.troubled_since or facts.now,
        expected_until=history.expected_until if history.cause == "wait" and asked else 0,
    )


def _hold_at_least(
    history: History,
    reason: HoldReason,
    failure: DeadLetter,
    attempts: int,
    facts: Facts,
    seconds: float | None,
) -> Held:
    """A hold with its usual delay, or a longer one that the failing service has asked for."""
    usual = _hold(history, reason, failure, attempts, facts)
    if seconds is None:
        return usual
    return _hold(history, reason, failure, attempts, facts, max(seconds, usual.delay_seconds))


def _attempts_kept(history: History, attempts: int, outage: Breaker) -> int:
    """The attempts that still count as used, once an outage holds the message.

    An outage of refused connections says nothing of a KeyError. If it wiped that out too, poison
    would never leave a queue in which such outages come and go.
    """
    return max(0, attempts - history.unavailable_attempts) if outage.is_about_availability else 0


def _without_unavailable_attempts(history: History) -> History:
    """The history without the attempts that were spent on something else being unavailable."""
    if history.hold_state == "released":
        return history
    if history.hold_state == "unavailable":
        return history._replace(attempts=0, unavailable_attempts=0, since=0, hold_state="resumed")
    attempts = max(0, history.attempts - history.unavailable_attempts)
    return history._replace(attempts=attempts, unavailable_attempts=0)
