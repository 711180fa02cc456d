import os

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


@pytest.fixture
def aws(monkeypatch):
    """moto, in process. It intercepts AWS's own host names, so the endpoint override goes."""
    from moto import mock_aws

    with mock_aws():
        monkeypatch.delenv("AWS_ENDPOINT_URL")
        yield
        monkeypatch.undo()
