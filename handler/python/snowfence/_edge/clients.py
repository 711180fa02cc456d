"""botocore's clients, set up for a function with little time and less CPU."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import botocore.session
from botocore.config import Config

from snowfence._edge.dev_url import announce, dev_session, dev_url
from snowfence._edge.fallbacks import log_fallback
from snowfence._read.describe import summarize

_CONNECT_SECONDS = 1
_READ_SECONDS = 2


def client_factory(concurrency: int, *, region: str | None = None) -> Callable[[str], Any]:
    if endpoint := dev_url():
        announce(endpoint)
    # Not boto3's default session, which user code may change or use from other threads.
    session = dev_session() if endpoint else botocore.session.get_session()
    # If botocore's loader changes, the first client is only slower again.
    with suppress(Exception):
        _list_services_by_folder(session.get_component("data_loader"))
    proxies: dict[str, str] | None = {} if endpoint else None
    connections = max(10, concurrency)
    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_READ_SECONDS,
        retries={"mode": "standard", "total_max_attempts": 3},
        parameter_validation=False,
        max_pool_connections=connections,
        proxies=proxies,
    )
    one_at_a_time = threading.Lock()

    @functools.cache
    def connector() -> Any:
        from snowfence._edge.connections import Connector

        return Connector(
            session,
            connect_seconds=_CONNECT_SECONDS,
            read_seconds=_READ_SECONDS,
            pool_size=connections,
            proxies=proxies,
        )

    @functools.cache
    def client(service: Any) -> Any:
        with one_at_a_time:
            made: Any = session.create_client(
                service, region_name=region, endpoint_url=endpoint, config=config
            )
            # These two modules reach into botocore, which AWS updates without asking.
            try:
                from snowfence._edge.thin_client import ThinClient

                # S3 speaks XML, and so does SQS in a botocore from before 1.32.
                if made.meta.service_model.metadata["protocol"] == "json":
                    return ThinClient(made, connector().pool_for)
            except Exception as error:
                log_fallback("thin_client", summarize(error))
            return made

    return client


def _list_services_by_folder(loader: Any) -> None:
    """Otherwise botocore checks a service's name by searching, twice, the folders of all 400."""
    folders = filter(os.path.isdir, loader.search_paths)
    names = sorted({name for folder in folders for name in os.listdir(folder)})  # noqa: PTH208
    loader.list_available_services = lambda type_name: names
