"""Two workers that each get every signup, and retry it on their own."""

from aws_lambda_powertools import Logger
from pydantic import BaseModel

import snowfence

logger = Logger()


class Signup(BaseModel):
    user_id: str
    plan: str


@snowfence.handler(envelope="sns", body=Signup, idempotency_key="user_id")
def welcome(message: snowfence.Message[Signup]) -> None:
    logger.info("welcome_sent", user_id=message.body.user_id)


@snowfence.handler(envelope="sns", body=Signup, idempotency_key="user_id")
def billing(message: snowfence.Message[Signup]) -> None:
    if message.body.plan not in ("free", "pro"):
        raise snowfence.Reject("unknown plan")
    logger.info("account_opened", user_id=message.body.user_id, plan=message.body.plan)
