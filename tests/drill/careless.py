"""Handlers with the usual mistakes, to show that the drill catches each."""

import json
from contextlib import suppress

from dev.drill import work
from dev.drill.scenarios import Job


def _do(record):
    work.do(Job(**json.loads(record["body"])))


def swallows_errors(event, context):
    for record in event["Records"]:
        with suppress(ValueError):
            _do(record)


def fails_the_whole_batch(event, context):
    for record in event["Records"]:
        _do(record)


def ignores_groups(event, context):
    failures = []
    for record in event["Records"]:
        try:
            _do(record)
        except ValueError:
            failures.append({"itemIdentifier": record["messageId"]})
    return {"batchItemFailures": failures}
