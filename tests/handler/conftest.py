import json
from types import SimpleNamespace

import pytest

from tests.handler.support import make_stack


@pytest.fixture
def output(capsys):
    """Call it for what has been printed so far: `text`, and parsed, `logs` and `metrics`."""
    chunks = []

    def read():
        chunks.append("".join(capsys.readouterr()))
        text = "".join(chunks)
        lines = [json.loads(line) for line in text.split("\n") if line.startswith("{")]
        metrics = {}
        for document in (line for line in lines if "_aws" in line):
            for metric in document["_aws"]["CloudWatchMetrics"][0]["Metrics"]:
                metrics.setdefault(metric["Name"], []).extend(document[metric["Name"]])
        logs = [line for line in lines if "_aws" not in line]
        return SimpleNamespace(text=text, lines=lines, logs=logs, metrics=metrics)

    return read


@pytest.fixture
def stack(aws, monkeypatch):
    """Makes a queue, its DLQ and a ledger on moto, and points the SNOWFENCE_* settings at them."""
    return lambda **options: make_stack(monkeypatch, **options)
