"""The user's code, the same under both libraries."""

import time
from typing import Any

done: list[str] = []


def charge(order: dict[str, Any]) -> None:
    if order["seconds"]:
        time.sleep(order["seconds"])
    done.append(order["order_id"])
