"""AWS's rules that moto does not follow, so the contract tests cannot hold them."""

import pytest

from snowfence.testing._memory_sqs import MemoryQueue, MemorySqs, RefusedError, Stored


@pytest.mark.parametrize(
    ("hidden", "expected"),
    [("1", ""), ("2", "1"), ("3", "12"), ("23", "1"), ("", "123")],
)
def test_the_fifo_lock_is_positional(hidden, expected):
    queue = MemoryQueue("q.fifo", lambda: 0)
    for body in "123":
        queue.add(Stored(id="", body=body, group="g"))
    for record in queue.receive(10):
        seconds = 60 if record["body"] in hidden else 0
        queue.change_visibility(
            {"ReceiptHandle": record["receiptHandle"], "VisibilityTimeout": seconds}
        )
    assert "".join(record["body"] for record in queue.receive(10)) == expected


def test_the_receive_after_the_last_moves_a_message_with_its_id():
    dlq = MemoryQueue("dlq", lambda: 0)
    queue = MemoryQueue("q", lambda: 0, 0, dlq, max_receive_count=2)
    queue.add(Stored(id="m", body="a"))
    assert [len(queue.receive(10)) for _ in range(3)] == [1, 1, 0]
    [moved] = dlq.receive(10)
    assert (moved["messageId"], moved["attributes"]["ApproximateReceiveCount"]) == ("m", "3")


@pytest.mark.parametrize("body", ["", "\x00", "\x1b", "\uffff"])
def test_a_body_that_sqs_forbids_is_refused(body):
    with pytest.raises(RefusedError):
        MemoryQueue("q", lambda: 0).send({"MessageBody": body})


def test_a_batch_over_one_mebibyte_is_refused():
    queue = MemoryQueue("q", lambda: 0)
    entries = [{"Id": name, "MessageBody": "x" * 600_000} for name in "ab"]
    with pytest.raises(RefusedError, match="BatchRequestTooLong"):
        MemorySqs(queue).send_message_batch(QueueUrl=queue.url, Entries=entries)
