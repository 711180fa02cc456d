"""The ledger's store on DynamoDB, and the format of its items."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from snowfence._decide.ledger_rules import Entry, History
from snowfence._errors import SnowfenceError

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

FORMAT_VERSION = 1


class DynamoDbStore:
    def __init__(self, client: DynamoDBClient, table: str) -> None:
        self._client = client
        self._table = table
        self._refused = client.exceptions.ConditionalCheckFailedException

    def swap(self, item_id: str, expected: str, new: Entry, now: float) -> Entry | None:
        try:
            self._client.put_item(
                TableName=self._table,
                Item=_to_item(item_id, new),
                # DynamoDB removes expired items days late, so expiry is compared here.
                ConditionExpression=(
                    "attribute_not_exists(id) OR expires_at <= :now "
                    "OR write_token = :expected OR write_token = :new"
                ),
                ExpressionAttributeValues={
                    ":now": {"N": str(int(now))},
                    ":expected": {"S": expected or new.token},
                    ":new": {"S": new.token},
                },
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
            )
        except self._refused as refusal:
            response: Any = refusal.response
            return _from_item(response["Item"])
        return None


def _to_item(item_id: str, entry: Entry) -> dict[str, Any]:
    item: dict[str, Any] = {
        "id": {"S": item_id},
        "format": {"N": str(FORMAT_VERSION)},
        "write_token": {"S": entry.token},
        "expires_at": {"N": str(entry.expires_at)},
        "done": {"BOOL": entry.done},
    }
    if not entry.done:
        item["lease_until"] = {"N": f"{entry.lease_until:.3f}"}
        item["messages"] = {"M": {id_: _to_map(each) for id_, each in entry.histories.items()}}
    return item


def _to_map(history: History) -> dict[str, Any]:
    words = {"ending": history.ending, "error_type": history.error_type}
    return {
        "M": {
            "attempts": {"N": str(history.attempts)},
            "not_before": {"N": f"{history.not_before:.3f}"},
            **{name: {"S": word} for name, word in words.items() if word},
        }
    }


def _from_item(item: dict[str, Any]) -> Entry:
    version = item.get("format", {}).get("N")
    if version != str(FORMAT_VERSION):
        raise SnowfenceError(
            f"A ledger item has format {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade snowfence, or give it a table of its own."
        )
    messages = item.get("messages", {}).get("M", {})
    return Entry(
        token=item["write_token"]["S"],
        expires_at=int(item["expires_at"]["N"]),
        done=item["done"]["BOOL"],
        lease_until=float(item.get("lease_until", {}).get("N", 0)),
        histories={id_: _from_map(each["M"]) for id_, each in messages.items()},
    )


def _from_map(fields: dict[str, Any]) -> History:
    return History(
        attempts=int(fields["attempts"]["N"]),
        not_before=float(fields["not_before"]["N"]),
        ending=fields.get("ending", {}).get("S"),
        error_type=fields.get("error_type", {}).get("S"),
    )
