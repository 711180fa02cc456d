import signal
import subprocess
import sys

import pytest

from tests.cli.support import failure, text

pytestmark = pytest.mark.slow

APP = """
import os, time
import snowfence

print("loading")

@snowfence.handler(body=dict, idempotency_key="id")
def handler(message):
    print("running", message.body["id"], message.attributes)
    match message.body.get("do"):
        case "reject":
            raise snowfence.Reject("[bold]No.")
        case "fail":
            raise ValueError("Again.")
        case "flake" if message.attempt == 1:
            raise ValueError("Once.")
        case "crash":
            os._exit(3)
        case "hang":
            time.sleep(20)

@snowfence.handler(concurrency=2)
def threaded(message):
    time.sleep(60 * (message.body == "hang"))

async def never_awaited(event, context):
    pass

def plain(event, context):
    (record,) = event["Records"]
    print("called")
    if record["body"] == "raise":
        raise KeyError("gone")
    failed = [{"itemIdentifier": record["messageId"]}] if record["body"] == "report" else []
    return {"batchItemFailures": failed}
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/app.py").write_text(APP)
    (tmp_path / "needy.py").write_text("import not_installed")
    (tmp_path / "broken.py").write_text("import os\nos.environ['TABLE']")
    monkeypatch.chdir(tmp_path)


def test_prints_each_fate_apart_from_the_handlers_output(snowfence):
    actions = enumerate(["reject", "fail", "flake", "crash", "pass"])
    lines = [f'{{"id": {number}, "do": "{action}"}}' for number, action in actions]

    result = snowfence("run", "src/app:handler", "-", stdin="\n".join([*lines, lines[-1]]))

    assert result.out.splitlines() == [
        "line 1: dead-lettered",
        "  Reject: [bold]No.",
        "line 2: dead-lettered after 5 failures",
        "  ValueError: Again.",
        "line 3: succeeded",
        "  ValueError: Once.",
        "line 4: crashed",
        "  The process ended with code 3.",
        "line 5: succeeded",
        "line 6: duplicate",
        "6 messages: 2 dead-lettered, 2 succeeded, 1 crashed, 1 duplicate.",
    ]
    assert result.code == 1
    assert "loading" in result.err


def test_runs_a_listing_with_its_ids_and_attributes(snowfence, standard):
    standard.bury('{"id": 1}', failure() | {"tenant": text("acme")})
    listing = snowfence("dlq", "list", "orders", "--json").out

    result = snowfence("run", "src/app.py:handler", "-", "--json", stdin=listing)

    assert result.lines == [{"message": "orders-dlq-1", "fate": "succeeded", "errors": []}]
    assert result.code == 0
    assert "running 1 {'tenant': 'acme'}" in result.err


def test_runs_a_handler_that_does_not_use_snowfence(snowfence):
    options = ("--json", "--max-attempts", 2)
    result = snowfence("run", "src/app.plain", "-", *options, stdin="ok\nraise\nreport")
    assert [(each["fate"], len(each["errors"])) for each in result.lines] == [
        ("succeeded", 0),
        ("dead_lettered", 2),
        ("dead_lettered", 2),
    ]
    assert result.err.count("called\n") == 5


def test_a_hang_that_cannot_be_interrupted_ends_at_the_timeout(snowfence):
    options = ("--json", "--timeout", 3)
    result = snowfence("run", "src/app:threaded", "-", *options, stdin="hang\nok")
    assert [each["fate"] for each in result.lines] == ["crashed", "succeeded"]
    assert "in threaded" in result.err


def test_what_the_handler_prints_cannot_drive_the_terminal(snowfence):
    result = snowfence("run", "src/app:handler", "-", stdin='{"id": "\\u001b]0;title\\u0007"}')
    assert "running \\x1b]0;title\\x07" in result.err


def test_a_handler_that_lambda_would_never_await_has_not_succeeded(snowfence):
    result = snowfence("run", "src/app:never_awaited", "-", stdin="a")
    assert (result.code, "nobody awaited" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("app.py", "names no function"),
        ("app:handler", "Give its folder too"),
        ("needy:handler", "It imports not_installed"),
        ("broken:handler", "KeyError: 'TABLE' (broken.py, line 2)"),
    ],
)
def test_a_handler_that_cannot_be_loaded_is_one_line(snowfence, target, words):
    result = snowfence("run", target, "-", stdin="a")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert words in result.err


def test_ctrl_c_stops_the_run_and_reports_what_had_finished(tmp_path):
    (tmp_path / "bodies").write_text('{"id": 1}\n{"id": 2, "do": "hang"}\n{"id": 3}')
    command = [sys.executable, "-m", "snowfence.cli", "run", "src/app:handler", "bodies"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=_heed_ctrl_c, **pipes) as process:
        next(line for line in process.stderr if line.startswith("running 2"))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()

    assert (process.returncode, out) == (130, "line 1: succeeded\n")
    assert "running" not in err


def _heed_ctrl_c():
    """A test run that was started in the background ignores it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
