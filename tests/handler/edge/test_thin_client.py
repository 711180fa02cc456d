"""The thin client, beside botocore's own, against a server on loopback."""

import json
import socket
import ssl
import sys
import threading
import zlib
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import botocore.session
import pytest
import time_machine
import trustme
from botocore.awsrequest import AWSResponse
from botocore.client import ClientMeta
from botocore.credentials import RefreshableCredentials
from botocore.errorfactory import BaseClientExceptions
from botocore.exceptions import ChecksumError, ClientError, NoCredentialsError, SSLError
from botocore.httpsession import URLLib3Session

from snowfence._edge import fallbacks, thin_client
from snowfence._edge.clients import client_factory
from snowfence._forward.invoking import Invoker
from snowfence._run.calling import Faulted

KEY = {"id": {"S": "Zoë \U0001f600"}}
GET = {"TableName": "ledger", "Key": KEY}
QUEUE = {"QueueUrl": "https://sqs.us-east-1.amazonaws.com/123456789012/orders"}
LETTER = {
    "Id": "0",
    "MessageBody": '\ufeff "Grüße"\r\n',
    "MessageAttributes": {"bytes": {"DataType": "Binary.png", "BinaryValue": b"\x00\xff"}},
    "MessageSystemAttributes": {"AWSTraceHeader": {"DataType": "String", "StringValue": "Root=1"}},
}
HANDLE = {"Id": "0", "ReceiptHandle": "a+b/c="}
REQUESTS = {
    "dynamodb": {
        "put_item": {"TableName": "ledger", "Item": KEY | {"done": {"BOOL": True}}},
        "get_item": GET | {"ConsistentRead": True},
        "batch_get_item": {"RequestItems": {"ledger": {"Keys": [KEY]}}},
        "batch_execute_statement": {"Statements": [{"Statement": "?", "Parameters": [{"M": KEY}]}]},
    },
    "sqs": {
        "send_message_batch": QUEUE | {"Entries": [LETTER]},
        "delete_message_batch": QUEUE | {"Entries": [HANDLE]},
        "change_message_visibility_batch": QUEUE | {"Entries": [HANDLE | {"VisibilityTimeout": 1}]},
    },
}
# These only describe the client, and are not signed.
TELEMETRY = {"User-Agent", "amz-sdk-invocation-id", "amz-sdk-request"}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Those between retries, which take no time."""
    pauses = []
    monkeypatch.setattr(thin_client, "time", SimpleNamespace(sleep=pauses.append))
    return pauses


def error(code, status=400, headers=None, **fields):
    body = {"__type": f"com.amazonaws.service#{code}", "message": "Why.", **fields}
    return status, headers or {}, json.dumps(body)


class Endpoint(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(self)
        self.server.headers.append(self.headers)
        reply = self.server.replies.pop(0) if self.server.replies else (200, {}, '{"Item": {}}')
        if reply == "hang up":
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen, server.headers, server.replies = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sent_by(client, events, method, request):
    """The request that the client would send. It is answered before it leaves the process."""
    sent = []

    def answer(request, **_):
        sent.append(request)
        return AWSResponse(request.url, 200, {}, SimpleNamespace(stream=lambda: [b"{}"]))

    events.register("before-send", answer)
    getattr(client, method)(**request)
    events.unregister("before-send", answer)
    [it] = sent
    headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in it.headers.items()}
    return it.method, it.url, it.body, {k: v for k, v in headers.items() if k not in TELEMETRY}


@pytest.mark.parametrize(
    ("environment", "host"),
    [
        ({}, "dynamodb.us-east-1.amazonaws.com"),
        ({"AWS_USE_FIPS_ENDPOINT": "true"}, "dynamodb-fips.us-east-1.amazonaws.com"),
        ({"AWS_ACCOUNT_ID": "123456789012"}, "123456789012.ddb.us-east-1.amazonaws.com"),
        ({"AWS_DEFAULT_REGION": "cn-north-1"}, "dynamodb.cn-north-1.amazonaws.com.cn"),
        # It is signed for another region than its own.
        ({"AWS_DEFAULT_REGION": "local"}, "localhost:8000"),
        ({"AWS_ENDPOINT_URL_DYNAMODB": "https://127.0.0.1:9/path"}, "127.0.0.1:9/path"),
    ],
)
@time_machine.travel(1_800_000_000, tick=False)
def test_each_request_equals_botocores_signature_and_all(monkeypatch, environment, host):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr(URLLib3Session, "send", None)  # So that nothing can leave the process.
    on_lambda = {"AWS_SESSION_TOKEN": "token", "AWS_LAMBDA_FUNCTION_NAME": "worker"}
    for name, value in (on_lambda | environment).items():
        monkeypatch.setenv(name, value)
    for service, requests in REQUESTS.items():
        thin = client_factory(1)(service)
        full = botocore.session.get_session().create_client(service)
        for method, request in requests.items():
            for trace in ("Root=1-first", "Root=1-second;Lineage=a:1"):
                monkeypatch.setenv("_X_AMZN_TRACE_ID", trace)
                ours = sent_by(thin, thin._client.meta.events, method, request)
                assert ours == sent_by(full, full.meta.events, method, request)
                assert ours[3]["X-Amzn-Trace-Id"] == trace
                assert service == "sqs" or f"://{host}" in ours[1]


@pytest.mark.parametrize(
    ("service", "method", "reply"),
    [
        ("dynamodb", "put_item", error("ConditionalCheckFailedException", Item=KEY)),
        ("dynamodb", "put_item", error("AccessDeniedException")),
        ("dynamodb", "put_item", (403, {}, "<html>The proxy says no.</html>")),
        (
            "sqs",
            "delete_message_batch",
            error("QueueDoesNotExist", 400, {"x-amzn-query-error": "AWS.NonExistentQueue;Sender"}),
        ),
    ],
)
def test_an_error_is_the_one_that_botocore_raises(server, service, method, reply):
    found = []
    for client in client_factory(1)(service), botocore.session.get_session().create_client(service):
        server.replies.append(reply)
        with pytest.raises(ClientError) as raised:
            getattr(client, method)(**REQUESTS[service][method])
        response = raised.value.response
        found.append((raised.typename, str(raised.value), response["Error"], response.get("Item")))
    assert (found[0], len(server.seen)) == (found[1], 2)


def test_a_connection_is_kept_and_one_that_has_gone_stale_is_replaced(server):
    client = client_factory(1)("dynamodb")
    client.get_item(**GET)
    client.put_item(TableName="ledger", Item=KEY)
    assert server.seen[0] is server.seen[1]
    server.seen[0].connection.shutdown(socket.SHUT_RDWR)
    assert client.get_item(**GET)["Item"] == {}
    server.replies.append("hang up")
    assert client.get_item(**GET)["Item"] == {}
    assert len(set(server.seen)) == 3


def test_keys_that_are_rotated_sign_the_next_request(server, monkeypatch):
    keys = (f"KEY{number}" for number in range(10))

    def fetch():
        soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        return {"access_key": (key := next(keys)), "secret_key": key, "token": key} | {
            "expiry_time": soon
        }

    credentials = RefreshableCredentials.create_from_metadata(fetch(), fetch, "test")
    monkeypatch.setattr(botocore.session.Session, "get_credentials", lambda _: credentials)
    client = client_factory(1)("sqs")
    for _ in range(2):
        client.delete_message_batch(**REQUESTS["sqs"]["delete_message_batch"])
    tokens = [each["X-Amz-Security-Token"] for each in server.headers]
    assert len(set(tokens)) == 2
    assert f"Credential={tokens[1]}/" in server.headers[1]["Authorization"]


def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//user:secret@"))
    monkeypatch.delenv("NO_PROXY", raising=False)
    for exempt in ("", "127.0.0.1"):
        monkeypatch.setenv("no_proxy", exempt)
        client_factory(1)("dynamodb").get_item(**GET)
    # A proxy is asked for the whole URL.
    assert [each.path for each in server.seen] == [f"{server.url}/", "/"]
    assert ["Proxy-Authorization" in each for each in server.headers] == [True, False]


@pytest.mark.parametrize("damaged", ['{"Item": {"n": 2}}', '{"Item": {"n": !}}'])
def test_a_reply_with_a_bad_checksum_is_asked_for_again_and_never_returned(server, damaged):
    whole, client = '{"Item": {"n": 1}}', client_factory(1)("dynamodb")
    checksum = {"x-amz-crc32": zlib.crc32(whole.encode())}
    server.replies += [(200, checksum, body) for body in (damaged, whole, *[damaged] * 3)]
    assert client.get_item(**GET)["Item"] == {"n": 1}
    with pytest.raises(ChecksumError):
        client.get_item(**GET)


@pytest.mark.parametrize("reply", [error("ThrottlingException"), error("InternalServerError", 500)])
def test_a_busy_service_gets_three_attempts_with_growing_and_jittered_pauses(server, pauses, reply):
    client = client_factory(1)("dynamodb")
    server.replies += [reply] * 3
    with pytest.raises(ClientError):
        client.get_item(**GET)
    assert (len(server.seen), len(pauses)) == (3, 2)
    # More retries than botocore's quota has, so each success must give some back.
    for _ in range(120):
        server.replies += [reply]
        assert client.get_item(**GET)["Item"] == {}
    firsts = pauses[2:]
    assert (len(set(firsts)), 0 <= min(firsts) <= max(firsts) <= 1) == (120, True)
    for _ in range(25):
        server.replies += [reply] * 2
        client.get_item(**GET)
    assert max(pauses[123::2]) > max(firsts)


def test_tls_is_verified_and_all_connections_load_the_ca_bundle_once(server, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    accept = server.get_request
    server.get_request = lambda: (tls.wrap_socket((pair := accept())[0], True), pair[1])
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url.replace("http", "https"))
    with pytest.raises(SSLError):
        client_factory(1)("dynamodb").get_item(**GET)

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    loads, load = [], ssl.SSLContext.load_verify_locations
    monkeypatch.setattr(
        ssl.SSLContext, "load_verify_locations", lambda *given: loads.append(load(*given))
    )
    client = client_factory(1)
    server.replies.append("hang up")
    client("dynamodb").get_item(**GET)
    client("sqs").delete_message_batch(**REQUESTS["sqs"]["delete_message_batch"])
    assert (len(set(server.seen)), len(loads)) == (3, 1)


@pytest.fixture
def logged_fallbacks(monkeypatch, capsys):
    monkeypatch.setattr(fallbacks, "_logged", set())
    return lambda: [json.loads(line)["part"] for line in capsys.readouterr().out.splitlines()]


def moving_a_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.httpsession", None)
    for module in ("_edge.thin_client", "_edge.connections", "_forward.connections"):
        monkeypatch.delitem(sys.modules, f"snowfence.{module}", raising=False)


def changed(name):
    """As if, in a later botocore, it took other arguments."""
    return lambda monkeypatch: monkeypatch.setattr(f"snowfence._edge.{name}", lambda: None)


def without(owner, name):
    """As if a later botocore had renamed it: only botocore itself still finds it."""

    def change(monkeypatch):
        member = getattr(owner, name)

        class Hidden:
            def __get__(self, instance, kind):
                if sys._getframe(1).f_globals["__name__"].startswith("snowfence"):
                    raise AttributeError(name)
                return member.__get__(instance, kind)

        monkeypatch.setattr(owner, name, Hidden())

    return change


def ignoring_the_hook(monkeypatch):
    monkeypatch.setattr(thin_client.ThinClient, "_answer_with_route", lambda self, **_: None)


@pytest.mark.parametrize(
    "change",
    [
        moving_a_module,
        changed("connections.create_urllib3_context"),
        changed("connections.get_environ_proxies"),
        changed("thin_client.AWSPreparedRequest"),
        changed("thin_client.create_parser"),
        changed("thin_client.ThinClient._retry_delay"),
        without(ClientMeta, "method_to_api_mapping"),
        without(BaseClientExceptions, "from_code"),
        without(URLLib3Session, "send"),
        ignoring_the_hook,
    ],
)
def test_with_a_changed_botocore_each_call_is_sent_once_and_the_fallback_is_logged_once(
    server, monkeypatch, logged_fallbacks, change
):
    change(monkeypatch)
    client = client_factory(1)
    server.replies += [
        (200, {}, '{"Item": {}}'),
        error("ConditionalCheckFailedException", Item=KEY),
    ]
    assert client("dynamodb").get_item(**GET)["Item"] == {}
    with pytest.raises(ClientError) as raised:
        client("dynamodb").put_item(**REQUESTS["dynamodb"]["put_item"])
    client("sqs").delete_message_batch(**REQUESTS["sqs"]["delete_message_batch"])
    assert raised.value.response["Item"] == KEY
    assert (len(server.seen), logged_fallbacks()) == (3, ["thin_client"])


@pytest.mark.parametrize(
    "change",
    [moving_a_module, changed("connections.get_environ_proxies"), without(URLLib3Session, "send")],
)
def test_with_a_changed_botocore_a_call_is_still_forwarded_and_never_repeated(
    server, monkeypatch, logged_fallbacks, change
):
    change(monkeypatch)
    invoker = Invoker("orders", 200, ())
    message = SimpleNamespace(_delivery=SimpleNamespace(record={}))
    invoker.call(message)
    server.replies.append("hang up")
    with pytest.raises(Faulted):
        invoker.call(message)
    assert invoker._client().meta.config.read_timeout > 200
    assert (len(server.seen), logged_fallbacks()) == (2, ["connections"])


def test_a_lack_of_credentials_is_no_reason_to_fall_back(server, monkeypatch, logged_fallbacks):
    monkeypatch.setattr(botocore.session.Session, "get_credentials", lambda _: None)
    with pytest.raises(NoCredentialsError):
        client_factory(1)("dynamodb").get_item(**GET)
    assert logged_fallbacks() == []
