"""Keeps connections to Lambda that can be trusted, since a call that fails is never repeated."""

import socket
import threading
import time
from typing import Any

from botocore.session import Session

from snowfence._edge.connections import Connector

# Lambda purges a frozen process's connections, and nothing shows it until one is written to.
_LONGEST_IDLE_SECONDS = 5
# A NAT gateway forgets a connection that is silent for 350 s. The system's default is two hours.
_KEEP_ALIVE_SECONDS = 60
_KEEP_ALIVE = (
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE_SECONDS)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL")
        if hasattr(socket, name)  # Tests run on macOS too.
    ),
)


class Connections:
    """One connection for each thread, so that the time for which each has been idle is known."""

    def __init__(self, session: Session, connect_seconds: float, read_seconds: float) -> None:
        self._connector = Connector(
            session,
            connect_seconds=connect_seconds,
            read_seconds=read_seconds,
            pool_size=1,
            socket_options=_KEEP_ALIVE,
        )
        # Opens nothing. A botocore whose pools have changed must show that now, and not in a call.
        pool = self._connector.pool_for("https://lambda")
        self._send = type(pool).send
        pool.close()
        self._thread = threading.local()

    def send(self, request: Any, **_: object) -> Any:
        """Handles botocore's before-send event, and so sends the request in its place."""
        own = self._thread
        if not hasattr(own, "pool"):
            own.pool = self._connector.pool_for(request.url)
        # By the wall's clock, since another may stand still while the process is frozen.
        elif time.time() - own.idle_since > _LONGEST_IDLE_SECONDS:
            own.pool.close()
        try:
            return self._send(own.pool, request)
        finally:
            own.idle_since = time.time()
