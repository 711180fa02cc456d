"""One test for each row of "Private interfaces" in docs/internals/architecture.md.

A failure here says that the library has changed, and names what snowfence reads of it.
"""

import ast
import asyncio
import inspect
import os
from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import botocore.loaders
import botocore.session
import pydantic
import pytest
from aws_lambda_powertools.logging import formatter

import snowfence
from snowfence._edge import fallbacks
from snowfence._edge.clients import client_factory
from snowfence._edge.connections import Connector
from tests.handler.edge.test_thin_client import GET, sent_by

PACKAGE = Path(snowfence.__file__).parent
DOCUMENTED = ("config", "exceptions", "loaders", "session")


def test_only_the_modules_with_a_fallback_import_undocumented_parts_of_botocore():
    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((start + alias.name).split(".") for alias in node.names)

    reaching_in = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        if not path.is_relative_to(PACKAGE / "cli") and "botocore" in path.read_text()
        for library, *parts in imported(path)
        if library == "botocore" and parts and parts[0] not in DOCUMENTED
    }
    assert reaching_in == {"_edge/connections.py", "_edge/thin_client.py"}


def test_botocore_has_all_that_the_thin_client_uses(monkeypatch):
    monkeypatch.setattr(fallbacks, "_logged", set())
    client = client_factory(1)("dynamodb")
    sent_by(client, client._client.meta.events, "get_item", GET)
    assert (list(client._routes), fallbacks._logged) == (["get_item"], set())


def test_botocores_pool_asks_get_ssl_context_for_its_context():
    session = botocore.session.get_session()
    connector = Connector(session, connect_seconds=1, read_seconds=1, pool_size=1)
    pool = connector.pool_for("https://127.0.0.1")
    assert pool._manager.connection_pool_kw["ssl_context"] is connector._tls


@pytest.mark.parametrize("service", ["dynamodb", "s3", "scheduler", "sqs", "sts"])
def test_botocore_makes_a_client_without_looking_at_any_other_service(monkeypatch, service):
    # Other tests share one loader, which may have this service already.
    monkeypatch.setattr(botocore.session, "create_loader", botocore.loaders.create_loader)
    listed, list_folder = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or list_folder(path))
    client_factory(1)(service)
    assert {Path(path).name for path in listed if Path(path).parent.name == "data"} == {service}


def test_a_task_lists_its_callbacks_and_that_of_gather_knows_the_outer_future():
    message = ContextVar("message")

    async def main():
        message.set("mine")
        branch = asyncio.create_task(asyncio.sleep(0))
        outer = asyncio.gather(branch)
        [(callback, context)] = branch._callbacks
        assert context[message] == "mine"
        assert callback.__qualname__ == "gather.<locals>._done_callback"
        assert inspect.getclosurevars(callback).nonlocals["outer"] is outer
        await outer

    asyncio.run(main())


def test_a_task_group_shows_its_tasks_its_errors_and_that_it_is_failing():
    seen = []

    async def fail():
        raise LookupError

    async def sibling(group, parent):
        try:
            await asyncio.Event().wait()
        finally:
            this = asyncio.current_task()
            owners = [callback.__self__ for callback, _ in this._callbacks]
            seen.extend([owners == [group], group._parent_task is parent, this in group._tasks])
            seen.extend([group._aborting, [type(error) for error in group._errors]])

    async def main():
        async with asyncio.TaskGroup() as group:
            assert not (group._aborting or group._errors)
            group.create_task(sibling(group, asyncio.current_task()))
            group.create_task(fail())

    with pytest.raises(ExceptionGroup):
        asyncio.run(main())
    assert seen == [True, True, True, True, [LookupError]]


def test_pydantics_core_schema_leads_to_a_models_fields_and_their_types():
    class Order(pydantic.BaseModel):
        amounts: Annotated[list[Decimal], pydantic.Field(alias="Amounts")]
        rates: dict[str, pydantic.Json[set[int]]]

    schema = pydantic.TypeAdapter(Order).core_schema
    amounts, rates = map(schema["schema"]["fields"].get, ("amounts", "rates"))
    assert amounts["validation_alias"] == "Amounts"
    assert amounts["schema"]["items_schema"]["type"] == "decimal"
    inside = rates["schema"]["values_schema"]
    assert (inside["type"], inside["schema"]["type"]) == ("json", "set")


def test_powertools_keeps_a_contexts_keys_in_thread_local_keys(monkeypatch):
    monkeypatch.setattr(formatter, "THREAD_LOCAL_KEYS", ContextVar("tags", default={"a": 1}))  # noqa: B039
    keys = formatter.LambdaPowertoolsFormatter().thread_safe_get_current_keys()
    assert keys == {"a": 1}
