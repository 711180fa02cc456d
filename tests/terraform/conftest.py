import threading
from http.server import ThreadingHTTPServer

import pytest

from tests.terraform.account import ReadOnlyAccount
from tests.terraform.workspace import EVERY_CLI


@pytest.fixture(scope="session")
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), ReadOnlyAccount) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module", params=EVERY_CLI, ids=lambda tool: tool.name)
def cli(request):
    return request.param
