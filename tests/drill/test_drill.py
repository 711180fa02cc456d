"""The drill itself. One fixture starts every run, since they mostly wait."""

from collections import Counter

import pytest

from dev.drill.runner import POWERTOOLS, SNOWFENCE, Contender, run_all
from dev.drill.scenarios import SCENARIOS
from dev.drill.verdict import Verdict

pytestmark = pytest.mark.slow

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
BAD = 4
# A hang is `crashed` where it cannot be interrupted, or a busy machine lets the timeout win.
REASONS = {"poison": {"exhausted"}, "hang": {"timed_out", "crashed"}, "crash": {"crashed"}}


def careless(name):
    return Contender(f"tests.drill.careless:{name}", max_receive_count=2)


OTHER_RUNS = {
    "swallows_errors": (careless("swallows_errors"), BY_NAME["poison"]),
    "fails_the_whole_batch": (careless("fails_the_whole_batch"), BY_NAME["poison"]),
    "ignores_groups": (careless("ignores_groups"), BY_NAME["FIFO poison"]),
    "no_idempotency": (careless("ignores_groups"), BY_NAME["duplicate keys"]),
    "powertools": (POWERTOOLS, BY_NAME["poison"]),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    ours = [(SNOWFENCE, scenario) for scenario in SCENARIOS]
    return run_all([*ours, *OTHER_RUNS.values()], tmp_path_factory.mktemp("drill"))


@pytest.fixture
def result(runs, name):
    return runs[OTHER_RUNS.get(name) or (SNOWFENCE, BY_NAME[name])].result()


def starts(result):
    return Counter(entry.number for entry in result.journal if entry.event == "started")


@pytest.mark.parametrize("name", BY_NAME)
def test_a_bad_message_costs_only_itself(name, result):
    assert result.verdict == Verdict()
    bad = {job.number: job.fault for job in BY_NAME[name].jobs if not job.healthy}
    assert {letter.number for letter in result.dead_letters} == set(bad)
    assert all(letter.reason in REASONS[bad[letter.number]] for letter in result.dead_letters)


@pytest.mark.parametrize("name", ["crash", "crash, threads", "FIFO crash", "FIFO crash, threads"])
def test_a_crash_really_ends_the_process(result):
    assert result.crashes > 0
    assert result.crashes + result.timeouts >= starts(result)[BAD]


@pytest.mark.parametrize("name", ["hang, threads"])
def test_a_hung_thread_is_really_killed(result):
    assert result.timeouts >= starts(result)[BAD] > 0


@pytest.mark.parametrize("name", ["hang", "hang, tasks"])
def test_other_hangs_are_interrupted_before_the_kill(result):
    assert result.timeouts < starts(result)[BAD]


@pytest.mark.parametrize("name", ["outage", "outage, threads"])
def test_the_outage_really_causes_retries(result):
    assert max(starts(result).values()) > 1


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("swallows_errors", Verdict(lost={BAD})),
        (
            "fails_the_whole_batch",
            Verdict(
                healthy_dead_lettered=set(range(10)) - {BAD},
                run_again={0, 1, 2, 3},
                without_reason=set(range(10)),
            ),
        ),
        ("ignores_groups", Verdict(out_of_order={6, 8}, without_reason={BAD})),
    ],
)
def test_the_drill_catches_a_careless_handler(result, found):
    assert result.verdict == found


@pytest.mark.parametrize("name", ["no_idempotency"])
def test_the_drill_catches_a_key_that_runs_twice(result):
    keys = {job.key for job in BY_NAME["duplicate keys"].jobs}
    assert len(result.verdict.run_again) == len(BY_NAME["duplicate keys"].jobs) - len(keys)


@pytest.mark.parametrize("name", ["powertools"])
def test_powertools_is_set_up_to_work(result):
    assert any(entry.event == "finished" for entry in result.journal)
    assert not result.verdict.lost
