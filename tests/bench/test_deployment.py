"""Keeps the benchmark's functions working. Nothing here is timed."""

import pytest

from dev.bench.deployment import Deployment, Function
from dev.bench.stub import running_stub

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with running_stub() as stub:
        yield Deployment(tmp_path_factory.mktemp("bench"), stub)


@pytest.mark.parametrize("library", ["snowfence", "powertools"])
@pytest.mark.parametrize(("idempotent", "calls"), [(False, 0), (True, 6)])
def test_each_function_does_its_work_as_deployed(deployment, library, idempotent, calls):
    function = Function(library, idempotent)
    deployment.compile(function)
    with deployment.start(function, bytecode=False) as invoke:
        report = invoke(3, 0)
    assert (len(report.done), len(report.calls)) == (3, calls)
    assert ("snowfence" in report.from_source) == (library == "snowfence")
