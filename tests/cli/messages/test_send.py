import pytest

from tests.cli.support import Queues, failure, refusing


def test_sends_a_body_as_it_is_and_prints_its_id(snowfence, queues):
    result = snowfence("send", "orders", ' {"a": "é"}\n')
    (message,) = queues.visible(queues.url)
    assert message["Body"] == ' {"a": "é"}\n'
    assert result.out == f"Sent 1 message to orders: {message['MessageId']}\n"


def test_sends_each_line_of_a_file(snowfence, queues):
    lines = [str(each) for each in range(25)]
    result = snowfence("send", "orders", "--file", "-", "--json", stdin="\n".join(lines))
    messages = queues.visible(queues.url)
    assert [each["Body"] for each in messages] == lines
    assert [each["message_id"] for each in result.lines] == [each["MessageId"] for each in messages]


def test_fifo_needs_a_group_and_keeps_equal_bodies(snowfence, aws):
    queues = Queues("orders.fifo", dlq=None, ContentBasedDeduplication="true")
    assert "Pass --group" in snowfence("send", "orders.fifo", "a").err
    assert "no spaces" in snowfence("send", "orders.fifo", "a", "--group", "a b").err

    snowfence("send", "orders.fifo", "-f", "-", "--group", "g", stdin="a\na\nb")
    assert queues.bodies(queues.url) == ["a", "a", "b"]


def test_a_saved_listing_can_be_sent_again(snowfence, queues):
    attributes = {"blob": {"DataType": "Binary", "BinaryValue": b"\xff"}}
    queues.bury("two\nlines", failure() | attributes)

    snowfence("send", "orders", "-f", "-", stdin=snowfence("dlq", "list", "orders", "--json").out)

    (message,) = queues.visible(queues.url)
    assert (message["Body"], message["MessageAttributes"]) == ("two\nlines", attributes)


@pytest.mark.parametrize(("bad", "words"), [("\x1b[0m", "U+001B"), ("x" * 2000, "2,000 bytes")])
def test_one_bad_line_stops_the_file_before_anything_is_sent(snowfence, aws, bad, words):
    queues = Queues(MaximumMessageSize="1024")
    result = snowfence("send", "orders", "-f", "-", stdin="ok\n" * 11 + bad)
    assert "line 12" in result.err
    assert words in result.err
    assert (result.code, queues.bodies(queues.url)) == (2, [])


def test_fifo_stops_at_a_refused_message_and_names_it(snowfence, fifo, calls):
    calls.intercept["SendMessageBatch"] = refusing(lambda entry: entry["MessageBody"] == "b")
    result = snowfence("send", fifo.name, "-f", "-", "--group", "g", stdin="a\nb\nc")
    assert (result.code, fifo.bodies(fifo.source)) == (1, ["a"])
    assert "2 not confirmed as sent. The first is line 2." in result.err


@pytest.mark.parametrize("arguments", [[], [""], [__file__], ["a", "--file", "-"], ["-f", "none"]])
def test_an_unclear_request_sends_nothing(snowfence, standard, arguments):
    assert snowfence("send", "orders", *arguments).code == 2
    assert standard.bodies(standard.source) == []
