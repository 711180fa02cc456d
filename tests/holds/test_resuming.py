"""What ends a held message's rest, and what people see of it meanwhile."""

import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from email.utils import formatdate

import pytest

import snowfence
from snowfence._decide.items.health import Health
from snowfence._decide.items.history import History
from snowfence._decide.resting import rest_seconds
from snowfence.testing import Queue
from tests.handler.support import stored_values, tamper

HOUR, DAY = 3600, 86400


class Shop(Queue):
    """A message raises what `broken` has for its body."""

    def __init__(self, broken, options=None, **module):
        super().__init__(snowfence.handler(**options or {})(self.work), **module)
        self.broken, self.runs = broken, []

    def work(self, message):
        self.runs.append(message.body)
        if message.body in self.broken:
            raise self.broken[message.body].with_traceback(None)

    def just_after_a_run_of(self, body, seconds=DAY):
        self.drain(seconds)
        self.runs.clear()
        while body not in self.runs:
            self.drain(60)
        self.drain(180)
        self.runs.clear()


@pytest.mark.parametrize(
    ("stuck", "other", "options", "woken"),
    [
        (ConnectionError(), ConnectionError(), {}, True),
        (ConnectionError(), TimeoutError(), {}, False),
        (KeyError(), KeyError(), {"wait_on": KeyError}, True),
        (snowfence.Wait(), snowfence.Wait(), {}, False),
    ],
)
def test_the_success_of_a_message_that_waited_for_the_same_error_ends_a_rest(
    stuck, other, options, woken
):
    queue = Shop({"stuck": stuck, "other": other}, options)
    queue.send("stuck")
    queue.just_after_a_run_of("stuck", 2 * DAY)
    sent = queue.send("other")
    queue.drain(1300)
    del queue.broken["other"]
    while sent.fate == "waiting":
        queue.drain(60)
    queue.drain(480)
    assert ("stuck" in queue.runs) == woken


def test_a_short_wait_of_another_message_is_no_recovery():
    queue = Shop({"stuck": KeyError(), "other": KeyError()}, {"wait_on": KeyError})
    queue.send("stuck")
    queue.just_after_a_run_of("stuck")
    queue.send("other")
    queue.poll()
    del queue.broken["other"]
    queue.drain(900)
    assert queue.runs == ["other", "other"]


def test_the_end_of_an_outage_ends_every_rest_but_no_time_that_was_named():
    broken = {"waits": snowfence.Wait(), "tomorrow": snowfence.Wait(seconds=2 * DAY)}
    queue = Shop(broken | {"order": KeyError()})
    for body in (*broken, *["order"] * 5):
        queue.send(body)
    queue.just_after_a_run_of("waits", 22 * HOUR)
    queue.broken = {}
    queue.send("new")
    queue.drain(480)
    assert len(queue) == 1
    queue.drain(12 * HOUR)
    assert "tomorrow" not in queue.runs


def test_a_last_attempt_whose_hold_was_not_written_is_resumed_when_the_outage_ends():
    def refuse_holds(write, item):
        if any(each.hold_state for each in getattr(item, "messages", {}).values()) and queue.broken:
            raise ConnectionError
        return write()

    queue = Shop({"order": KeyError()}, max_attempts=1, hold_seconds=DAY)
    tamper(queue, refuse_holds)
    for _ in range(10):
        queue.send("order")
        queue.send("order")
    queue.drain(5)
    given_up = len(queue.dead_letters)
    queue.broken = {}
    queue.send("new")
    queue.drain()
    assert len(queue.dead_letters) == given_up == 10


@pytest.mark.parametrize(
    "error", [ConnectionError(), snowfence.Wait(), snowfence.Wait(seconds=600)]
)
def test_an_operators_retry_has_it_run_at_its_next_delivery_and_once(error):
    queue = Shop({"order": error})
    queue.send("order")
    queue.just_after_a_run_of("order")
    queue.retry_held()
    queue.drain(900)
    assert queue.runs == ["order"]


def test_an_operators_retry_cuts_a_named_time_short():
    queue = Shop({"order": snowfence.Wait(seconds=DAY)})
    sent = queue.send("order")
    queue.drain(HOUR)
    queue.broken = {}
    queue.retry_held()
    queue.drain(11 * HOUR)
    assert sent.fate == "succeeded"


@pytest.mark.parametrize("error", [ConnectionError(), snowfence.Wait()])
def test_a_release_lets_what_waits_go_to_the_dead_letter_queue_and_nothing_later(error):
    queue = Shop({"order": error})
    old = queue.send("order")
    queue.drain(DAY)
    queue.release_held()
    queue.sleep(1)
    new = queue.send("order")
    queue.drain(HOUR / 2)
    assert (old.fate, new.fate) == ("dead_lettered", "waiting")


def test_what_messages_wait_for_is_shown_until_they_have_gone():
    broken = {"pay": ConnectionError("No bank."), "ship": snowfence.Wait("No stock.", seconds=DAY)}
    queue = Shop(broken)
    operator, started_at = queue.simulation.operator, queue.simulation.clock.now()
    for body in ("pay", "ship", "ok"):
        queue.send(body)
    queue.drain(6 * HOUR)
    assert sorted((each.reason, each.error, each.since) for each in operator.waiting()) == [
        ("unavailable", "No bank.", started_at),
        ("waiting", "No stock.", started_at),
    ]
    queue.broken = {}
    queue.drain()
    assert (operator.waiting(), "No " in repr(stored_values(queue))) == ([], False)


def test_a_long_wait_is_shown_after_a_shorter_one_that_began_before_it_has_ended():
    queue = Shop({"soon": snowfence.Wait(seconds=60), "late": snowfence.Wait("Late.", seconds=DAY)})
    for body in queue.broken:
        queue.send(body)
        queue.drain(10)
    del queue.broken["soon"]
    queue.drain(HOUR)
    assert [each.error for each in queue.simulation.operator.waiting()] == ["Late."]


def test_a_message_that_was_purged_is_soon_not_shown():
    queue = Shop({"order": snowfence.Wait()})
    sent, source = queue.send("order"), queue.simulation.source
    queue.drain(HOUR)
    source.remove(source.messages[sent.id], "deleted")
    queue.sleep(HOUR / 2)
    assert queue.simulation.operator.waiting() == []


def test_an_outages_error_goes_when_it_ends():
    queue = Shop({"order": KeyError("secret")})
    for _ in range(5):
        queue.send("order")
    queue.drain(HOUR)
    queue.broken = {}
    queue.drain()
    assert [(each.error, each.waiting) for each in stored_values(queue, Health)] == [(None, {})]


def test_thousands_of_short_waits_make_no_hot_item():
    queue, writes = Shop({"order": snowfence.Wait(seconds=1)}), []
    tamper(queue, lambda write, item: writes.append(isinstance(item, Health)) or write())
    for _ in range(50):
        queue.send("order")
    queue.drain(20)
    assert sum(writes) == 0


@pytest.mark.parametrize("kind", ["Wait", "Retry"])
@pytest.mark.parametrize(
    "delay",
    [
        lambda: 600,
        lambda: " 600 ",
        lambda: b"600",
        lambda: Decimal(600),
        lambda: timedelta(minutes=10),
        lambda: datetime.now(UTC) + timedelta(minutes=10),
        lambda: datetime.now() + timedelta(minutes=10),
        lambda: (datetime.now(UTC) + timedelta(minutes=10)).isoformat(),
        lambda: formatdate(time.time() + 600, usegmt=True),
    ],
)
def test_a_delay_as_people_have_it(kind, delay):
    def work(message):
        if message.receive_count == 1:
            raise (
                snowfence.Wait(seconds=delay())
                if kind == "Wait"
                else snowfence.Retry(after_seconds=delay())
            )

    queue = Queue(snowfence.handler(work))
    queue.send("order")
    queue.drain()
    assert 595 <= queue.elapsed_seconds <= (600 if kind == "Wait" else 751)


def test_a_missing_delay_is_none_and_a_past_one_is_zero():
    delays = [None, "", date(2001, 1, 1), "Mon, 01 Jan 2001 00:00:00 GMT"]
    assert [snowfence.Wait(seconds=each).seconds for each in delays] == [None, None, 0, 0]


@pytest.mark.parametrize("delay", ["soon", "nan", float("inf"), [600]])
def test_anything_else_is_refused_with_what_to_give(delay):
    with pytest.raises(ValueError, match="timedelta"):
        snowfence.Wait(seconds=delay)


def test_a_handler_sees_the_kits_time_so_that_not_before_tomorrow_can_be_tested():
    tomorrow, ran_at = datetime.now(UTC) + timedelta(days=1), []

    def work(message):
        if datetime.now(UTC) < tomorrow:
            raise snowfence.Wait(seconds=tomorrow)
        queue.sleep(20)
        ran_at.append(time.time())

    queue = Queue(snowfence.handler(work))
    queue.send("reminder")
    queue.drain()
    assert ran_at == [pytest.approx(tomorrow.timestamp() + 20, abs=5)]
    assert datetime.now(UTC) < tomorrow


def test_a_handler_that_makes_real_calls_can_keep_the_real_time():
    seen = []
    queue = Queue(snowfence.handler(lambda _: seen.append(time.time())), patch_clock=False)
    queue.sleep(DAY)
    queue.send("order")
    queue.drain()
    assert seen[0] <= time.time()


def test_a_failure_in_the_rush_just_after_a_recovery_begins_no_long_rest():
    health = Health(recoveries={"TimeoutError": 1000})
    assert [health.has_recovered("TimeoutError", since=at) for at in (900, 1100, 1200)] == [1, 1, 0]


def test_a_last_attempt_is_held_if_all_fail_again_while_the_breaker_stays_closed():
    queue = Shop({"order": KeyError()}, max_attempts=1, hold_seconds=DAY, batch_size=50)
    for bodies in (["order"] * 25, ["fine"], ["order"] * 25):
        for body in bodies:
            queue.send(body)
        queue.poll()
        queue.sleep(1)
    assert (queue.in_outage, queue.dead_letters) == (False, [])


def test_the_rests_of_a_backlog_are_spread_out():
    history = History(hold_state="waiting", held_since=1, ran_at=901)
    rests = [rest_seconds(history, str(n), holds_up_a_group=False, flaps=False) for n in range(99)]
    assert (375 <= min(rests) < 450, 1050 < max(rests) <= 1125) == (True, True)
