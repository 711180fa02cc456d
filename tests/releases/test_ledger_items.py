"""Releases run side by side during a deploy and a rollback, so each must read the others' items.

Each file beside this one is the ledger after that release had handled the three messages below
once, at WRITTEN_AT. Release 0.1.0 has no `Wait`, so there the third failed like the second.
"""

import json
import time
from pathlib import Path

import boto3
import pytest
import time_machine

import snowfence
from snowfence._decide.items.group_hold import GroupHold
from snowfence._decide.items.health import Health
from snowfence._decide.items.history import History
from snowfence._decide.items.index import Index
from snowfence._decide.items.rate import Rate
from snowfence._decide.items.tenant import Tenant
from snowfence._decide.items.work import Work
from snowfence._edge.dynamodb import DynamoDbStore
from snowfence._edge.item_format import attribute_names, from_attributes, to_attributes
from snowfence._operator import Operator
from snowfence.testing import sqs_record
from tests.handler.support import failed

WRITTEN_AT = 1_800_000_000
KINDS = {"health": Health, "held": GroupHold, "held-index": Index, "rate": Rate}
# The attributes that 0.2.0 takes from each kind. It refuses an item in which one has another type.
READ_BY_0_2_0 = {
    Work: "done:bool lease_until:number messages:map fingerprint:text done_at:number done_by:text",
    History: "attempts:number not_before:number ending:text error_type:text slow:bool since:number "
    "ran_at:number held:text part:number symptom:text",
    Health: "failures:map repeats:map error_type:text error:text succeeded_at:number "
    "probed_at:number released_at:number cured:text relapsed_at:number",
    GroupHold: "queue:text group_id:text message_id:text reason:text since:number "
    "next_try_at:number ending:text attempts:number error_type:text error:text "
    "receipt_handle:text body:text body_is_cut:bool retry:bool skip:bool",
    Index: "holds:map",
    Rate: "next_slot:number next_return:number",
}


def written_by(release):
    lines = Path(__file__).with_name(f"written_by_{release}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def record(name):
    body = {"id": name, "pad": "x" * (1100 if name == "waits" else 0)}
    return sqs_record(body, id=f"m-{name}", group=name, receive_count=2)


@pytest.mark.parametrize(
    ("release", "attempt", "held"), [("0.1.0", 2, []), ("0.2.0", 1, ["waits"])]
)
def test_this_release_goes_on_where_an_earlier_one_stopped(stack, release, attempt, held):
    aws, ran, dynamodb = stack(settings=["LEDGER_TABLE"]), [], boto3.client("dynamodb")
    for item in written_by(release):
        dynamodb.put_item(TableName="ledger", Item=item)
    operator = Operator(DynamoDbStore(dynamodb, "ledger"), aws.sqs, "/test.fifo", time.time)
    handler = snowfence.handler(body=dict, idempotency_key="id")(ran.append)

    with time_machine.travel(WRITTEN_AT + 1000):
        assert [json.loads(each.body)["id"] for each in operator.holds()] == held
        assert failed(handler, *map(record, ("done", "failed", "waits"))) == []
    assert [(each.body["id"], each.attempt) for each in ran] == [("failed", 2), ("waits", attempt)]


def test_every_attribute_of_0_2_0_is_read():
    for item in written_by("0.2.0"):
        item_id = item["id"]["S"]
        read = from_attributes(item, KINDS.get(item_id.partition("#")[0], Work))
        assert to_attributes(item_id, read) == item


def test_the_tenants_of_0_3_0_are_read_whole_and_still_listed(stack):
    """After 50 minutes: one tenant is down, one is paused, and one has recovered."""
    aws, dynamodb = stack(settings=["LEDGER_TABLE"]), boto3.client("dynamodb")
    kinds = {"health": Health, "tenant": Tenant, "tenant-index": Index}
    for line in Path(__file__).with_name("tenants_written_by_0.3.0.jsonl").read_text().splitlines():
        item = json.loads(line)
        read = from_attributes(item, kinds[item["id"]["S"].partition("#")[0]])
        assert to_attributes(item["id"]["S"], read) == item
        dynamodb.put_item(TableName="ledger", Item=item)
    store = DynamoDbStore(dynamodb, "ledger")
    tenants = Operator(store, aws.sqs, "/test", lambda: WRITTEN_AT + 3000).waiting_tenants()
    errors = {tenant.name: tenant.latest_error.text for tenant in tenants}
    assert errors == {"down": "No route.", "paused": "Slow down."}


@pytest.mark.parametrize("kind", READ_BY_0_2_0)
def test_what_0_2_0_reads_keeps_its_name_and_its_type(kind):
    names = {
        bool: "bool",
        int: "number",
        dict: "map",
        str: "text",
        type(None): "text",
        tuple: "list",
    }
    stored = zip(attribute_names(kind), kind._field_defaults.values(), strict=True)
    ours = {f"{name}:{names.get(type(default))}" for name, default in stored}
    assert set(READ_BY_0_2_0[kind].split()) <= ours
