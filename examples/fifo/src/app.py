"""Applies each account's events in order. Send them with the account as the message group."""

from typing import Literal

from aws_lambda_powertools import Logger
from pydantic import BaseModel

import snowfence

logger = Logger(service="accounts")


class AccountEvent(BaseModel):
    kind: Literal["opened", "deposited", "closed"]


# Four accounts at a time. Within one, a failure holds back the events behind it.
@snowfence.handler(body=AccountEvent, concurrency=4)
def handler(message: snowfence.Message[AccountEvent]) -> None:
    logger.info("event_applied", account=message.group_id, kind=message.body.kind)
