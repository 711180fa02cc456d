import functools
import gc
import json
import logging
import os
import signal
from types import SimpleNamespace

import botocore.loaders
import pytest
from hypothesis import HealthCheck, settings

from dev.isolation import isolated_environment

# Before any test module is imported, so that even a client made at import time is isolated.
_environment = isolated_environment()
os.environ.clear()
os.environ.update(_environment)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# A shell ignores SIGINT in a job that it starts with &, and the tests of Ctrl-C would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# By default the collector takes a tenth of the run, to walk the same imported modules.
gc.set_threshold(50_000)

# These take minutes, mostly in waiting, so the others should fill the CPU beside them.
_START_FIRST = (
    "end_to_end/test_stack.py",
    "end_to_end/test_adopt.py",
    "drill/test_drill.py",
    "terraform/test_stacks.py",
    "terraform/test_refusals.py",
    "console/test_pages.py",
    "terraform/test_packaging.py",
)
# Days of virtual time would write a line for every delivery.
_WITHOUT_LOGS = {"bulk", "holds", "limits", "outages", "promises", "tenants"}


def pytest_collection_modifyitems(items):
    def turn(item):
        name = f"{item.path.parent.name}/{item.path.name}"
        return _START_FIRST.index(name) if name in _START_FIRST else len(_START_FIRST)

    items.sort(key=turn)


@pytest.fixture(autouse=True)
def _no_logs_unless_they_are_read(request):
    if request.path.parent.name in _WITHOUT_LOGS and "capsys" not in request.fixturenames:
        logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture(autouse=True, scope="session")
def _read_service_models_once():
    """Each session of botocore would read them from disk again."""
    with pytest.MonkeyPatch.context() as patch:
        loader = functools.cache(botocore.loaders.create_loader)
        patch.setattr("botocore.session.create_loader", loader)
        yield


@pytest.fixture
def aws(monkeypatch):
    """moto, in process. It intercepts AWS's own host names, so the endpoint override goes."""
    from moto import mock_aws

    with mock_aws():
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        # moto has no PartiQL. Otherwise whichever test comes first would find that in its log.
        monkeypatch.setattr("snowfence._edge.fallbacks._logged", {"partiql"})
        yield
        monkeypatch.undo()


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
    from tests.handler.support import make_stack

    return lambda **options: make_stack(monkeypatch, **options)
