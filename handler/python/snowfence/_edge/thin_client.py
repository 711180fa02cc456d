"""Calls DynamoDB and SQS with a third of the CPU that a botocore client takes.

Both speak plain JSON, so a client's work on each call nearly all comes out the same. Here botocore
does that work once for each operation. It still signs, sends and decides on retries.
"""

import base64
import functools
import itertools
import json
import os
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import quote

from botocore.awsrequest import AWSPreparedRequest, AWSRequest, AWSResponse
from botocore.exceptions import BotoCoreError, ChecksumError, ClientError
from botocore.httpsession import URLLib3Session
from botocore.parsers import create_parser

from snowfence._edge.fallbacks import log_fallback
from snowfence._read.describe import Error, summarize

Reply = dict[str, Any]

_to_json = json.JSONEncoder(default=lambda binary: base64.b64encode(binary).decode()).encode


class _Route(NamedTuple):
    """What all the requests of one operation have in common."""

    model: Any
    event: str
    """The end of the names of its events, such as `dynamodb.PutItem`."""
    url: str
    headers: dict[str, str]
    make_signer: Callable[[], Any]
    """For each request, since credentials can be renewed."""
    send: Callable[[AWSPreparedRequest], AWSResponse]


class ThinClient:
    """Has the methods of the client that it takes over, and raises the same exceptions.

    Binary values in a reply are left in base64. None of snowfence's calls reads one.
    If an operation cannot be set up, it and any that are not set up yet are left to the client.
    """

    def __init__(self, client: Any, session_for: Callable[[str], URLLib3Session]) -> None:
        self._client = client
        self._methods = client.meta.method_to_api_mapping
        self._emit = client.meta.events.emit
        self._session_for = functools.cache(session_for)
        self._routes: dict[str, _Route] = {}
        self._has_given_up = False
        client.meta.events.register_last("before-call", self._answer_with_route)

    def __getattr__(self, method: str) -> Callable[..., Reply]:
        if method not in self._methods:
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str, /, **request: Any) -> Reply:
        if method not in self._routes:
            plain_reply = None if self._has_given_up else self._set_up(method, request)
            if method not in self._routes:
                return plain_reply or getattr(self._client, method)(**request)
        return self._call_by(self._routes[method], request)

    def _call_by(self, route: _Route, request: Reply) -> Reply:
        response, reply = self._send_with_retries(route, _to_json(request).encode())
        if response.status_code >= 300:
            error = reply["Error"]
            code = error.get("QueryErrorCode") or error.get("Code")
            raise self._client.exceptions.from_code(code)(reply, route.model.name)
        # After its last attempt, botocore would hand on a damaged reply.
        stated, actual = response.headers.get("x-amz-crc32"), zlib.crc32(response.content)
        if stated and int(stated) != actual:
            raise ChecksumError(
                checksum_type="crc32", expected_checksum=stated, actual_checksum=str(actual)
            )
        return reply

    def _set_up(self, method: str, request: Reply) -> Reply | None:
        """Finds the operation's route. Returns a reply only if the client made the call itself."""
        try:
            reply: Reply = getattr(self._client, method)(**request)
            if "route" not in reply:
                self._give_up(Error(None, "botocore has sent a request that it was only to build."))
                return reply
            self._rehearse(reply["route"])
            self._routes[method] = reply["route"]
        except (BotoCoreError, ClientError):
            raise  # Such as a lack of credentials, which any client would meet.
        except Exception as error:
            self._give_up(summarize(error))
        return None

    def _rehearse(self, route: _Route) -> None:
        """Makes a call that succeeds and one that fails, but sends neither.

        A fault after a request has been sent would have no safe way out.
        """

        def answered_with(status: int) -> _Route:
            empty: Any = {}, SimpleNamespace(stream=list)
            return route._replace(send=lambda _: AWSResponse(route.url, status, *empty))

        self._call_by(answered_with(200), {})
        with suppress(ClientError):
            self._call_by(answered_with(400), {})

    def _give_up(self, error: Error) -> None:
        self._has_given_up = True
        log_fallback("thin_client", error)

    def _answer_with_route(self, **event: Any) -> tuple[AWSResponse, Reply] | None:
        """Stops a call of the client once its request is built, so that it sends nothing."""
        if self._has_given_up:
            return None
        params, request_signer = event["params"], event["request_signer"]
        url, signing = params["url"], params["context"].get("signing", {})
        make_signer = functools.partial(
            request_signer.get_auth_instance,
            signing.get("signing_name", request_signer.signing_name),
            signing.get("region", request_signer.region_name),
            "v4",
        )
        headers = dict(params["headers"])
        headers.pop("X-Amzn-Trace-Id", None)  # Each invocation has its own.
        name = event["event_name"].partition(".")[2]
        send = functools.partial(self._send, name, self._session_for(url).send)
        route = _Route(event["model"], name, url, headers, make_signer, send)
        return AWSResponse(url, 200, {}, None), {"route": route}  # type: ignore[arg-type]

    def _send_with_retries(self, route: _Route, body: bytes) -> tuple[AWSResponse, Reply]:
        context: dict[str, Any] = {}
        for attempt in itertools.count(1):
            request, answer, failure = _signed(route, body), None, None
            try:
                response = route.send(request)
                answer = response, _parsed(response)
            except Exception as error:
                failure = error
            delay = self._retry_delay(route, context, attempt, answer, failure)
            if delay is None or delay is False:
                break
            time.sleep(delay)
        if failure:
            raise failure
        assert answer
        self._refill_retries(route, context, answer)
        return answer

    def _retry_delay(
        self,
        route: _Route,
        context: dict[str, Any],
        attempt: int,
        answer: tuple[AWSResponse, Reply] | None,
        failure: Exception | None,
    ) -> Any:
        delays = self._emit(
            f"needs-retry.{route.event}",
            response=answer,
            endpoint=None,
            operation=route.model,
            attempts=attempt,
            caught_exception=failure,
            request_dict={"context": context},
        )
        return _first_answer(delays)

    def _refill_retries(
        self, route: _Route, context: dict[str, Any], answer: tuple[AWSResponse, Reply]
    ) -> None:
        self._emit(
            f"after-call.{route.event}",
            http_response=answer[0],
            parsed=answer[1],
            model=route.model,
            context=context,
        )

    def _send(self, event: str, send: Callable[[Any], Any], request: AWSPreparedRequest) -> Any:
        # moto answers this event.
        return _first_answer(self._emit(f"before-send.{event}", request=request)) or send(request)


class _Request(AWSRequest):
    """With a plain dict for its headers, and a body that needs no preparing, it signs faster."""

    def __init__(self, route: _Route, body: bytes) -> None:
        super().__init__("POST", route.url, data=body)
        self.headers: Any = dict(route.headers)
        # Lambda follows this header to detect a loop.
        trace = os.environ.get("_X_AMZN_TRACE_ID")
        if trace and "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
            self.headers["X-Amzn-Trace-Id"] = quote(trace, safe="-=;:+&[]{}\"',")

    @property
    def body(self) -> Any:
        return self.data


def _first_answer(answers: Iterable[tuple[object, Any]]) -> Any:
    """Of an event's handlers."""
    for _, answer in answers:
        if answer is not None:
            return answer
    return None


def _signed(route: _Route, body: bytes) -> AWSPreparedRequest:
    request = _Request(route, body)
    route.make_signer().add_auth(request)
    headers: Any = {**request.headers, "Content-Length": str(len(body))}
    return AWSPreparedRequest("POST", route.url, headers, body, False)


def _parsed(response: AWSResponse) -> Reply:
    reply: Reply = {}
    try:
        reply = json.loads(response.content or "{}")
    except ValueError:
        # A proxy's error page is no JSON, and a checksum may yet show that this was damaged.
        if response.status_code < 300 and "x-amz-crc32" not in response.headers:
            raise
    if response.status_code >= 300:
        raw = {
            "status_code": response.status_code,
            "headers": response.headers,
            "body": response.content,
        }
        reply |= create_parser("json").parse(raw, None)  # type: ignore[arg-type]
    return reply
