import pytest

from tests.cli.support import failure, refusing


def test_deletes_only_what_matches_and_sends_nothing(snowfence, queues):
    queues.bury("hopeless", failure("rejected"))
    queues.bury("worth another try", failure("exhausted"))

    result = snowfence("dlq", "drop", "orders", "--reason", "rejected", stdin="yes\n")

    assert result.code == 0
    assert "Dropped 1 dead letter." in result.out
    assert (queues.bodies(queues.dlq), queues.bodies(queues.url)) == (["worth another try"], [])


@pytest.mark.parametrize(
    "options", [[], ["--dry-run", "-y"], ["-y", "--id", ""], ["-y", "--reason", "rejectd"]]
)
def test_deletes_nothing_unless_clearly_told_to(snowfence, standard, options):
    standard.bury("a")
    snowfence("dlq", "drop", "orders", *options)
    assert standard.bodies(standard.dlq) == ["a"]


def test_deletes_only_what_was_shown_however_long_the_user_thinks(
    snowfence, standard, clock, monkeypatch
):
    standard.bury("shown")

    def think(*_, **__):
        assert standard.hidden() == []
        # A message that SQS moves keeps the time at which it was first sent.
        standard.bury("moved meanwhile")
        list(standard.dlq.messages.values())[-1].sent_at -= 3600
        clock.sleep(3600)
        return True

    monkeypatch.setattr("typer.confirm", think)
    assert snowfence("dlq", "drop", "orders").code == 0
    assert standard.bodies(standard.dlq) == ["moved meanwhile"]


def test_fifo_may_drop_from_behind_a_letter_that_stays(snowfence, fifo):
    fifo.bury("stays", failure("exhausted"), group="g")
    fifo.bury("goes", failure("rejected"), group="g")
    assert snowfence("dlq", "drop", fifo.name, "-y", "--reason", "rejected").code == 0
    assert (fifo.bodies(fifo.dlq), fifo.hidden()) == (["stays"], [])


def test_fifo_letters_that_could_not_be_shown_are_not_dropped_on_a_yes(snowfence, fifo):
    for number in range(25):
        fifo.bury(str(number), failure("rejected"), group="g")
    assert "up to 15 more" in snowfence("dlq", "drop", fifo.name, "--dry-run").out
    result = snowfence("dlq", "drop", fifo.name, stdin="yes\n")
    assert (result.code, "Run this again" in result.out) == (1, True)
    assert fifo.bodies(fifo.dlq) == [str(number) for number in range(10, 25)]


def test_never_drops_another_queues_letters(snowfence, standard):
    standard.source_names.append("refunds")
    standard.bury("theirs", moved_from="refunds")
    snowfence("dlq", "drop", "orders", "-y", "--include-unknown-source")
    assert standard.bodies(standard.dlq) == ["theirs"]


def test_a_refused_delete_is_reported(snowfence, standard, calls):
    standard.bury("a")
    calls.intercept["DeleteMessageBatch"] = refusing(lambda entry: True)
    result = snowfence("dlq", "drop", "orders", "-y", "--json")
    assert (result.code, result.json["done"], result.json["failed"]) == (1, 0, 1)
