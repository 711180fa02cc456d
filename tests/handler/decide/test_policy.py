"""The policy's verdicts, one row for each case, with no engine around it."""

import pytest

from snowfence._decide import policy
from snowfence._decide.facts import BatchEnd, Facts, Ran
from snowfence._decide.items.health import Health, JobHealth
from snowfence._decide.items.history import History
from snowfence._decide.items.ownership import Claimant
from snowfence._decide.items.tenant import Tenant
from snowfence._decide.items.work import Work
from snowfence._decide.outcomes import DeadLetter, Deferred, Done, Failed, Fault, Held
from snowfence._decide.pacing import Life
from snowfence._options import Options, Route
from snowfence._read.describe import Error
from snowfence._read.event import Delivery
from snowfence._settings import Settings

NOW, HOUR, DAY = 1_000_000, 3600, 86_400
SETTINGS = Settings(
    ledger_table="ledger", retention_seconds=7 * DAY, max_receives=1000, hold_seconds=3 * DAY
)
NO_HOLDS = SETTINGS._replace(hold_seconds=0)

ERROR = Error("KeyError", "'id'")
BUG = Fault("error", ERROR)
DOWN = Fault("error", Error("ConnectionError", "Refused."), unavailable=True)
WAIT = Fault("wait", Error("Wait", "Not yet."))
HANG = Fault("interrupted", Error("TimeoutError", "Still running."))
THROTTLED = Fault("wait", Error("TooManyRequestsException", "Rate Exceeded."), throttled=True)
STOPPED = Fault("wait", Error(None, None), between_steps=Deferred("next_step"))

STREAK = {"failures": dict.fromkeys("abc", NOW - HOUR), "failed_at": NOW - HOUR}
OUTAGE, JOB_OUTAGE, TENANT_DOWN = Health(**STREAK), JobHealth(**STREAK), Tenant("a", **STREAK)
ENDED = Health(outage_began_at=NOW - HOUR, outage_ended_at=NOW - 200)
ENDED_DOWN = ENDED._replace(outage_was_about_availability=True)

FAILED = History(2, ending="exhausted", error_type="KeyError", since=NOW - 400, ran_at=NOW - 300)
FOUND_DOWN = FAILED._replace(attempts=4, unavailable_attempts=4, cause="unavailable")
RESTING = FOUND_DOWN._replace(hold_state="unavailable", held_since=NOW - DAY)
CRASHED = {"ending": "crashed", "error_type": None, "cause": None}


def facts(age=HOUR, receives=5, settings=SETTINGS, fifo=False, **others):
    record = {"attributes": {"SentTimestamp": str((NOW - age) * 1000)}}
    delivery = Delivery("1", record, "arn", receives, None, fifo)
    return Facts(delivery, settings, NOW, Life(settings, age, receives, fifo), **others)


def in_words(verdict):
    """The outcome, its reason, and the attempts that count as used after it."""
    match verdict.outcome:
        case None:
            return f"runs {verdict.history.attempts}"
        case Done():
            return "done"
        case Deferred(reason):
            return f"deferred {reason} {verdict.history.attempts}"
        case Held(reason, _, attempts):
            return f"held {reason} {attempts}"
        case Failed(_, attempt):
            return f"retried {attempt}"
        case DeadLetter(reason, attempt):
            return f"dead {reason} {attempt}"


BEFORE_A_RUN = {
    "a new message runs": (History(), {}, "runs 0"),
    "it waits for its retry": (FAILED._replace(not_before=NOW + 9), {}, "deferred early 2"),
    "near its retention's end it does not": (
        FAILED._replace(not_before=NOW + 9),
        {"age": 7 * DAY - HOUR},
        "runs 2",
    ),
    "it is out of attempts": (FAILED._replace(attempts=5), {}, "dead exhausted 5"),
    "a held message rests": (RESTING, {}, "held unavailable 4"),
    "until its rest is over": (RESTING._replace(ran_at=NOW - DAY / 2), {}, "runs 4"),
    "or an operator asks": (RESTING, {"breakers": [Health(retry_asked_at=NOW)]}, "runs 4"),
    "or its error has recovered": (
        RESTING,
        {"breakers": [Health(recoveries={"KeyError": NOW})]},
        "runs 4",
    ),
    "or the hold limit has come": (RESTING, {"age": 4 * DAY}, "runs 4"),
    "a crash gives an outage's attempts back": (FOUND_DOWN._replace(**CRASHED), {}, "runs 0"),
    "in an outage a new message runs": (History(), {"breakers": [OUTAGE]}, "runs 0"),
    "one that has failed is held": (FAILED, {"breakers": [OUTAGE]}, "held outage 0"),
    "unless it is the probe": (FAILED, {"breakers": [OUTAGE], "is_probe": True}, "runs 0"),
    "or stopped between steps": (
        History(ran_at=NOW - 1, between_steps=True),
        {"breakers": [OUTAGE, JOB_OUTAGE, TENANT_DOWN]},
        "runs 0",
    ),
    "or its job's breaker is closed": (FAILED, {"breakers": [OUTAGE, JobHealth()]}, "runs 2"),
    "or its tenant's": (FAILED, {"breakers": [OUTAGE, Tenant("a")]}, "runs 2"),
    "its job's outage holds it": (FAILED, {"breakers": [Health(), JOB_OUTAGE]}, "held outage 0"),
    "a tenant that is down holds new messages too": (
        History(),
        {"breakers": [Health(), TENANT_DOWN]},
        "held unavailable 0",
    ),
    "but none that an operator has released": (
        History(),
        {"breakers": [Health(), TENANT_DOWN._replace(released_at=NOW)]},
        "runs 0",
    ),
    "an outage that has ended gives attempts back": (
        FAILED._replace(not_before=NOW + 9),
        {"breakers": [ENDED]},
        "runs 0",
    ),
    "but keeps a time that was asked for": (
        FAILED._replace(not_before=NOW + 9, delay_was_asked_for=True),
        {"breakers": [ENDED]},
        "deferred early 0",
    ),
    "and gives none back that were used before it": (
        FAILED._replace(ran_at=NOW - 2 * HOUR),
        {"breakers": [ENDED]},
        "runs 2",
    ),
    "an outage of connections says nothing of a bug": (
        FAILED,
        {"breakers": [ENDED_DOWN]},
        "runs 2",
    ),
    "though it does of connections": (FOUND_DOWN, {"breakers": [ENDED_DOWN]}, "runs 0"),
    "a coalescing job waits for its burst": (
        History(),
        {"route": Route("sync", coalesce=True), "age": 1},
        "deferred coalescing 0",
    ),
}


@pytest.mark.parametrize("case", BEFORE_A_RUN)
def test_before_a_run(case):
    history, given, expected = BEFORE_A_RUN[case]
    assert in_words(policy.before_run(history, Work(), facts(**given), Claimant("1"))) == expected


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (Work(done=True), "done"),
        (Work(done=True, fingerprint="another", done_by="2"), "dead rejected 1"),
        (Work(lease_until=NOW + 9), "deferred key_busy 0"),
        (Work(lease_until=NOW), "runs 0"),
        (Work(succeeded_from=NOW - HOUR + 2), "done"),
        (Work(succeeded_from=NOW - HOUR + 1), "runs 0"),
    ],
)
def test_before_a_run_the_key_comes_first(work, expected):
    given, claimant = facts(route=Route("sync", coalesce=True)), Claimant("1", fingerprint="mine")
    assert in_words(policy.before_run(History(), work, given, claimant)) == expected


LAST = FAILED._replace(attempts=4)
AFTER_A_RUN = {
    "an error uses an attempt": (FAILED, BUG, {}, {}, "retried 3"),
    "up to the last": (LAST, BUG, {}, {}, "dead exhausted 5"),
    "which a stale process leaves to a fresh one": (
        LAST,
        BUG,
        {"process_succeeded_at": NOW - HOUR},
        {},
        "deferred retiring 4",
    ),
    "a probe ahead of its own retry uses none": (
        LAST._replace(not_before=NOW + 300),
        BUG,
        {},
        {"is_probe": True},
        "retried 4",
    ),
    "a rejection ends it": (FAILED, Fault("reject", ERROR), {}, {}, "dead rejected 3"),
    "so does a step's final failure": (
        FAILED,
        BUG._replace(is_final=True),
        {},
        {},
        "dead rejected 3",
    ),
    "an unavailable error is retried": (FAILED, DOWN, {}, {}, "retried 3"),
    "and held at the last attempt": (LAST, DOWN, {}, {}, "held unavailable 4"),
    "unless holds are off": (LAST, DOWN, {}, {"settings": NO_HOLDS}, "dead exhausted 5"),
    "or it was released": (LAST._replace(hold_state="released"), DOWN, {}, {}, "dead exhausted 5"),
    "an ordinary error gives those attempts back": (FOUND_DOWN, BUG, {}, {}, "retried 1"),
    "so does progress": (FOUND_DOWN, STOPPED, {}, {}, "deferred next_step 0"),
    "a Wait uses none": (FAILED, WAIT, {}, {}, "held waiting 2"),
    "until the hold limit": (FAILED, WAIT, {}, {"age": 4 * DAY}, "retried 3"),
    "one past that is refused": (FAILED, WAIT._replace(seconds=4 * DAY), {}, {}, "dead rejected 3"),
    "a hang uses an attempt": (FAILED, HANG, {}, {}, "retried 3"),
    "unless it had too little time": (FAILED, HANG, {"had_fair_time": False}, {}, "deferred cut 2"),
    "or finished a step": (FOUND_DOWN, HANG, {"finished_a_step": True}, {}, "deferred cut 0"),
    "a throttle uses none": (FAILED, THROTTLED, {}, {}, "deferred throttled 2"),
    "one that lasts is held": (
        FAILED._replace(since=NOW - 900),
        THROTTLED,
        {},
        {},
        "held waiting 2",
    ),
    "up to the hold limit": (
        FAILED._replace(since=NOW - DAY),
        THROTTLED,
        {},
        {"age": 4 * DAY},
        "retried 3",
    ),
    "without the ledger each receive is an attempt": (
        History(),
        BUG,
        {},
        {"settings": NO_HOLDS._replace(ledger_table=None), "receives": 4},
        "retried 4",
    ),
}


@pytest.mark.parametrize("case", AFTER_A_RUN)
def test_after_a_run(case):
    history, fault, ran, given, expected = AFTER_A_RUN[case]
    assert in_words(policy.after_run(history, fault, Ran(NOW, **ran), facts(**given))) == expected


@pytest.mark.parametrize(
    ("fault", "is_evidence"),
    [(BUG, True), (HANG, True), (WAIT, False), (THROTTLED, False), (Fault("reject", ERROR), False)],
)
def test_only_a_failure_counts_toward_an_outage(fault, is_evidence):
    assert bool(policy.after_run(History(), fault, Ran(NOW), facts()).evidence) == is_evidence


@pytest.mark.parametrize(
    ("age", "jitter", "asked", "settings", "seconds"),
    [
        (0, 0.5, None, SETTINGS, 1),
        (400, 0.5, None, SETTINGS, 100),
        (400, 0, None, SETTINGS, 50),
        (400, 1, None, SETTINGS, 150),
        (DAY, 0.5, None, SETTINGS, 225),
        (0, 0.5, 30, SETTINGS, 30),
        (0, 0.5, None, NO_HOLDS, 1),
    ],
)
def test_a_throttled_message_comes_back_after_a_quarter_of_its_age(
    age, jitter, asked, settings, seconds
):
    fault, given = THROTTLED._replace(seconds=asked), facts(age, settings=settings)
    verdict = policy.after_run(History(), fault, Ran(NOW, jitter), given)
    assert verdict.outcome[:2] == ("throttled", seconds)


@pytest.mark.parametrize(("history", "is_recovery"), [(RESTING, True), (FAILED, False)])
def test_a_long_job_that_was_held_still_shows_the_recovery_when_it_ends(history, is_recovery):
    after_a_step = policy.after_run(history, STOPPED, Ran(NOW), facts()).history
    assert policy.shows_recovery(after_a_step, facts()) == is_recovery
    assert (after_a_step.error_type == "KeyError") == is_recovery


RETRY, EXHAUSTED = Failed("exhausted", 3, ERROR, 243), DeadLetter("exhausted", 5, ERROR)
REJECTED, INVALID = DeadLetter("rejected", 1, ERROR), History(cause="invalid")
AFTER_THE_BATCH = {
    "a retry stands": (FAILED, RETRY, {}, {}, "retried 3"),
    "so does a dead letter": (LAST, EXHAUSTED, {}, {}, "dead exhausted 5"),
    "an outage holds the one": (FAILED, RETRY, {}, {"breakers": [OUTAGE]}, "held outage 0"),
    "and the other": (LAST, EXHAUSTED, {}, {"breakers": [OUTAGE]}, "held outage 0"),
    "and an invalid body": (INVALID, REJECTED, {}, {"breakers": [OUTAGE]}, "held outage 0"),
    "but no rejection": (History(), REJECTED, {}, {"breakers": [OUTAGE]}, "dead rejected 1"),
    "a closed breaker of its own leaves it its retries": (
        FAILED,
        RETRY,
        {},
        {"breakers": [OUTAGE, JobHealth()]},
        "retried 3",
    ),
    "but not its dead letter": (
        LAST,
        EXHAUSTED,
        {},
        {"breakers": [OUTAGE, JobHealth()]},
        "held outage 0",
    ),
    "a breaker that cannot be read may be open": (
        LAST,
        EXHAUSTED,
        {"breakers_are_known": False},
        {},
        "held outage 4",
    ),
    "on FIFO its group waits": (LAST, EXHAUSTED, {}, {"fifo": True}, "held order 4"),
    "for an invalid body too": (INVALID, REJECTED, {}, {"fifo": True}, "held order 1"),
    "not for a rejection": (History(), REJECTED, {}, {"fifo": True}, "dead rejected 1"),
    "nor once it is skipped": (
        LAST,
        EXHAUSTED,
        {"skipped": True},
        {"fifo": True},
        "dead exhausted 5",
    ),
    "nor without fifo_hold": (
        LAST,
        EXHAUSTED,
        {},
        {"fifo": True, "options": Options(fifo_hold=False)},
        "dead exhausted 5",
    ),
    "out of receives it leaves with a reason": (
        FAILED,
        Deferred("out_of_time"),
        {},
        {"receives": 1000},
        "dead exhausted 2",
    ),
    "and out of retention": (FAILED, RETRY, {}, {"age": 7 * DAY - 30}, "dead exhausted 3"),
}


@pytest.mark.parametrize("case", AFTER_THE_BATCH)
def test_after_the_batch(case):
    history, outcome, end, given, expected = AFTER_THE_BATCH[case]
    verdict = policy.after_batch(history, outcome, BatchEnd(30, **end), facts(**given))
    assert in_words(verdict) == expected
