"""The routes, their limits and their metrics."""

import asyncio
import hmac
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from baserate.errors import InputError
from baserate.features.history.database import StateError
from baserate.serving import openapi
from baserate.serving.deployment import ModelWatcher, logger
from baserate.serving.values import FieldError

MOST_BYTES, MOST_ROWS = 2**20, 1_000
RELOAD_SECONDS = 1.0
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1.0)

Handler = Callable[[Request], Awaitable[Response]]


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Service:
    """Answer requests in the event loop itself: a decision takes less than a hop to a thread."""

    def __init__(self, watcher: ModelWatcher, token: str | None) -> None:
        self.watcher, self._authorization = watcher, token and f"Bearer {token}".encode()
        self.registry = own = prometheus.CollectorRegistry()
        self.requests = prometheus.Counter(
            "baserate_requests", "Requests", ["path", "status"], registry=own
        )
        self.seconds = prometheus.Histogram(
            "baserate_request_seconds", "Time to answer", ["path"], buckets=_SECONDS, registry=own
        )
        self.rows = prometheus.Counter("baserate_rows", "Rows decided", registry=own)
        self.flags = prometheus.Counter("baserate_flags", "Rows flagged", registry=own)
        self.labels = prometheus.Counter("baserate_labels", "Labels taken", registry=own)

    def app(self) -> Starlette:
        routes = [
            self._route("/score", self.score, "POST"),
            self._route("/labels", self.add_labels, "POST"),
            Route("/health", self.health),
            self._route("/metrics", self.metrics, "GET"),
            self._route("/openapi.json", self.describe, "GET"),
        ]
        return Starlette(routes=routes, lifespan=self._watching)

    def _route(self, path: str, handle: Handler, method: str) -> Route:
        seconds, successes = self.seconds.labels(path), self.requests.labels(path, "200")

        async def guarded(request: Request) -> Response:
            began = time.perf_counter()
            try:
                self._admit(request)
                response = await handle(request)
                successes.inc()
            except Exception as error:
                response = _explained(error)
                self.requests.labels(path, str(response.status_code)).inc()
            seconds.observe(time.perf_counter() - began)
            return response

        return Route(path, guarded, methods=[method])

    def _admit(self, request: Request) -> None:
        if self._authorization:
            given = request.headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(given, self._authorization):
                raise Refusal(401, "Send the token, as the header Authorization: Bearer TOKEN.")
        elif "origin" in request.headers:  # Any page in a browser can post to loopback.
            raise Refusal(403, "Requests from web pages need a server that has a token.")

    async def score(self, request: Request) -> Response:
        given = await _json(request)
        scorer, is_list = self.watcher.current.scorer, isinstance(given, list)
        decisions = scorer.decide_all(given) if is_list else [scorer.decide(given)]
        answers = [
            {
                "probability": one.probability,
                "flag": one.flag,
                "expected_saving": one.expected_saving,
                "reasons": one.reasons,
            }
            for one in decisions
        ]
        new = [one.flag for one in decisions if not one.repeated]
        self.rows.inc(len(new))
        if flagged := sum(new):
            self.flags.inc(flagged)
        return JSONResponse(answers if is_list else answers[0])

    async def add_labels(self, request: Request) -> Response:
        given = await _json(request)
        deployment, is_list = self.watcher.current, isinstance(given, list)
        labels = [deployment.read_label(one) for one in (given if is_list else [given])]
        receipts = [{"found": deployment.add_label(label)} for label in labels]
        self.labels.inc(len(labels))
        return JSONResponse(receipts if is_list else receipts[0])

    async def health(self, request: Request) -> Response:
        digest, is_stale = self.watcher.current.digest, self.watcher.is_stale
        return JSONResponse({"status": "ok", "model": digest, "new_model_refused": is_stale})

    async def metrics(self, request: Request) -> Response:
        registry = self.registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(registry := prometheus.CollectorRegistry())
        return Response(
            prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4
        )

    async def describe(self, request: Request) -> Response:
        return JSONResponse(
            openapi.document(self.watcher.current, MOST_ROWS, bool(self._authorization))
        )

    @asynccontextmanager
    async def _watching(self, app: Starlette) -> AsyncIterator[None]:
        task = asyncio.create_task(self._take_up_new_models())
        yield
        task.cancel()
        self.watcher.current.close()

    async def _take_up_new_models(self) -> None:
        """No handler waits while it holds a deployment, so the old one is idle when it closes."""
        while True:
            await asyncio.sleep(RELOAD_SECONDS)
            if successor := await asyncio.to_thread(self.watcher.successor):
                retired, self.watcher.current = self.watcher.current, successor
                retired.close()


async def _json(request: Request) -> Any:
    too_large, body = f"A body may have {MOST_BYTES:,} bytes at most.", bytearray()
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise Refusal(413, too_large)
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise Refusal(413, too_large)
    try:
        given = json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal(400, "The body must be JSON: one object, or a list of them.") from None
    if isinstance(given, list) and len(given) > MOST_ROWS:
        raise Refusal(413, f"A list may have {MOST_ROWS:,} rows at most.")
    return given


def _explained(error: Exception) -> Response:
    match error:
        case Refusal():
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
            return JSONResponse({"error": str(error)}, error.status, headers)
        case StateError():
            return JSONResponse({"error": str(error)}, 503, {"Retry-After": "1"})
        case InputError():
            field = error.field if isinstance(error, FieldError) else None
            return JSONResponse({"error": str(error), "field": field}, 422)
        case ClientDisconnect():
            return Response(status_code=400)
    # Its message could quote the row.
    logger.error("A request failed with %s.", type(error).__name__)
    return JSONResponse({"error": "The server failed. Its log names the kind of error."}, 500)
