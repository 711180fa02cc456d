"""A key's record, in words and as JSON."""

from collections.abc import Iterator
from typing import Any

from snowfence._decide.items.history import History
from snowfence._operator import KeyRecord
from snowfence.cli._aws import Aws
from snowfence.cli._words import counted, duration, log_window, timestamp
from snowfence.cli.operations import step_reports
from snowfence.cli.operations.ledger import Ledger

_MOST_SHOWN = 10
_ENDINGS = {
    "rejected": "got rejected",
    "exhausted": "raised",
    "timed_out": "timed out",
    "crashed": "crashed",
}


def as_json(record: KeyRecord) -> dict[str, Any]:
    work, histories = record.work, _histories(record)
    errors = (history.error_type for history in histories.values() if history.error_type)
    # Release 0.1.0 kept nothing but the word "done".
    is_counted = not work.done or work.done_by
    failures = sum(history.attempts for history in histories.values())
    return {
        "key": record.key,
        "state": record.state,
        "done_at": timestamp(work.done_at) if work.done_at else None,
        "done_by": work.done_by,
        "succeeded_from": timestamp(work.succeeded_from) if work.succeeded_from else None,
        "attempts": (failures + 1 if work.done else failures) if is_counted else None,
        "error_type": next(errors, None),
        "message_ids": _message_ids(record),
        "steps": step_reports.as_json(work),
        "final_failures": step_reports.final_failures(work),
        "expires_at": None if record.state == "unknown" else timestamp(record.item.expires_at),
    }


def headline(record: KeyRecord) -> str:
    work = record.work
    match record.state:
        case "done" if work.done_by:
            return f"done at {timestamp(work.done_at)}, by message {work.done_by}"
        case "done":
            return "done, by a release that kept no time or message id"
        case "running":
            return f"running, until {timestamp(work.lease_until)} at the latest"
        case "waiting" if record.held_ids:
            return "waiting: its message is held in the queue, and will be tried again"
        case "waiting":
            return "waiting: it has finished some steps, and goes on at its next delivery"
        case "caught_up":
            return "caught_up: its last run succeeded, and a job that is sent now runs again"
        case "failing" | "dead_lettered" if work.succeeded_from:
            return f"{record.state}: its last run failed"
        case "failing":
            return "failing: no run has succeeded yet"
        case "dead_lettered":
            return "dead_lettered: no run has succeeded, and none follows without a redrive"
        case _:
            return "unknown: it has not run yet, has been forgotten, or is spelt otherwise"


def rows(record: KeyRecord, ledger: Ledger, aws: Aws) -> Iterator[tuple[str, str]]:
    facts, name = as_json(record), ledger.queue.name
    yield "Key", record.key
    yield "State", headline(record)
    if record.state == "unknown":
        yield "", "A job's key is found only with the job's name, and its tenant if it has one."
    if began_at := facts["succeeded_from"]:
        yield "Succeeded", f"in a run that began at {began_at}"
    if facts["attempts"]:
        yield "Attempts", f"{facts['attempts']:,}"
    histories = _histories(record)
    for message_id, history in list(histories.items())[:_MOST_SHOWN]:
        yield "Message", f"{message_id}: {_fate(message_id, history, record)}"
    if len(histories) > _MOST_SHOWN:
        yield (
            "",
            f"and {len(histories) - _MOST_SHOWN:,} more. `snowfence key show --json` has all.",
        )
    for number, line in enumerate(step_reports.lines(record.work)):
        yield "" if number else "Steps", line
    if record.state == "done":
        yield "Resends", f"are not run until {facts['expires_at']}, or `snowfence key forget`"
    if ids := facts["message_ids"][:_MOST_SHOWN]:
        pattern = " ".join(f'?"{message_id}"' for message_id in ids)
        tail = ("logs", "tail", ledger.consumer.log_group, "--since", _log_window(record, ledger))
        yield "Logs", aws.command(*tail, "--filter-pattern", pattern)
    for command in _next_commands(record, name, aws):
        yield "Next", command


def _next_commands(record: KeyRecord, name: str, aws: Aws) -> Iterator[str]:
    for step in step_reports.without_result(record.work):
        yield aws.own_command("key", "set-step", name, record.key, step, "JSON")
    for step in list(step_reports.final_failures(record.work))[:_MOST_SHOWN]:
        command = aws.own_command("key", "forget", name, record.key, "--step", step)
        yield f"{command}  # to have that step called again"
    if record.held_ids:
        yield f"{aws.own_command('held', 'list', name)}  # to see what it waits for"
    if record.state == "dead_lettered":
        yield f"{aws.own_command('dlq', 'list', name)}  # to find its dead letter"
    # An invalid body has no key, so it may be there although the ledger knows nothing.
    if record.state in ("failing", "unknown"):
        yield f"{aws.own_command('dlq', 'list', name)}  # in case it was dead-lettered"


def _log_window(record: KeyRecord, ledger: Ledger) -> str:
    """Far enough back to reach the key's first run."""
    work = record.work
    times = [history.troubled_since for history in work.messages.values()]
    times += (step.finished_at for step in work.steps.values())
    if work.done_at:
        # A finished key keeps no times of its failures, which may be as old as a message can be.
        times.append(work.done_at - (ledger.queue.retention_seconds if work.messages else 0))
    # Release 0.1.0 kept no times at all.
    unknown = record.read_at - ledger.settings.idempotency_ttl_seconds
    return log_window(record.read_at - min(filter(None, times), default=unknown))


def _histories(record: KeyRecord) -> dict[str, History]:
    """Its messages, the latest first. DynamoDB keeps no order, and a finished item no times."""
    work = record.work
    return dict(
        sorted(
            work.messages.items(),
            key=lambda pair: (pair[0] == work.done_by, pair[1].ran_at, pair[1].not_before),
            reverse=True,
        )
    )


def _message_ids(record: KeyRecord) -> list[str]:
    return list(dict.fromkeys(filter(None, (record.work.done_by, *_histories(record)))))


def _fate(message_id: str, history: History, record: KeyRecord) -> str:
    latest = max(other.ran_at for other in record.work.messages.values())
    # A claim says "crashed" in advance.
    if record.state == "running" and history.suspect and history.ran_at == latest:
        return "has the key now"
    if not history.ending:
        return "has not failed" if record.work.has_steps else "has not run"
    ending = _ENDINGS.get(history.ending, history.ending)
    error = f" ({history.error_type})" if history.error_type else ""
    # A run that only waited has used no attempt.
    parts = [counted(history.attempts, "failed attempt")] if history.attempts else []
    parts.append(f"it last {ending}{error}")
    if message_id in record.held_ids:
        parts.append(f"held ({history.hold_state})")
    if (wait := history.not_before - record.read_at) >= 1:
        parts.append(f"next try in {duration(wait)}")
    return ", ".join(parts)
