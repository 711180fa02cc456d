"""What the guides show a command printing is what it prints, apart from its numbers.

Such a block follows `<!-- snowfence ARGUMENTS -->`.
"""

import re
from pathlib import Path

import pytest

from snowfence import Reject
from tests.cli.support import SimulatedWorker, add_archive

DOCS = Path(__file__).parents[2] / "docs"
SHOWN = re.compile(r"<!-- snowfence (.*?) -->\n```text\n(.*?)```", re.DOTALL)
REFUSED = ConnectionRefusedError(111, "Connection refused")


class Orders(SimulatedWorker):
    def work(self, message):
        if message.body == "no country":
            raise Reject("Not a phone number.")
        if message.body == "odd":
            raise KeyError("postcode")
        if message.body == "foreign":
            raise REFUSED


def signups(calls):
    worker = Orders(calls, fifo=False)
    worker.send("no country")
    worker.drain()
    # moto dates the letter in real time, and the command asks the kit's clock.
    worker.sleep(3600)
    add_archive(worker.queues)
    worker.copy_dead_letters()


def orders(calls):
    worker = Orders(calls, fifo=False)
    for body in ["odd", "foreign", "good"] * 3:
        worker.send(body)
        worker.drain(60)
    for _ in range(12):
        worker.send("good")
        worker.drain(300)
    add_archive(worker.queues)
    worker.copy_dead_letters()


def shape(text):
    return re.sub(r"\d+ (d|h|min|s)( \d+ (h|min|s))?\b|\d+", "#", text).split()


@pytest.mark.parametrize(
    ("page", "trouble"), [("tutorial.md", signups), ("guides/on-call.md", orders)]
)
def test_a_guide_shows_what_the_command_prints(snowfence, aws, calls, page, trouble):
    trouble(calls)
    queue = trouble.__name__
    shown = SHOWN.findall((DOCS / page).read_text())
    assert shown
    for command, output in shown:
        printed = snowfence(*command.replace(queue, "test").split()).out
        assert shape(re.sub(r"\btest\b", queue, printed)) == shape(output)
