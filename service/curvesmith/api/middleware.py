"""What happens around every request: its id, its log line, its metrics, and compression."""

import os
import re
import time

from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from curvesmith.api.metrics import OTHER, PROBES, ROUTE_LABELS, Metrics
from curvesmith.execution.logs import log

USABLE_ID = re.compile(rb"[A-Za-z0-9._:-]{1,128}")
ABANDONED = 499  # nginx's status for a client that left before its answer
NO_SNIFFING = (b"x-content-type-options", b"nosniff")
REFUSES_GZIP = re.compile(rb"gzip\s*;\s*q=0(\.0*)?\s*(,|$)")


class Observed:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        offered = _header(scope, b"x-request-id")
        request_id = offered.decode() if USABLE_ID.fullmatch(offered) else os.urandom(12).hex()
        scope["request_id"] = request_id
        route = scope["path"] if scope["path"] in ROUTE_LABELS else OTHER
        status = ABANDONED

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    NO_SNIFFING,
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            seconds = time.perf_counter() - started
            self._metrics.count_request(route, status, seconds)
            if route not in PROBES:
                log(
                    "info" if status < 500 else "warning",
                    "request",
                    request_id=request_id,
                    method=scope["method"],
                    route=route,
                    status=status,
                    seconds=round(seconds, 6),
                )


class Compressed:
    """Gzip for clients that accept it.

    Within one machine, compressing takes far longer than sending, and HTTP libraries list gzip among
    other codings without being told to. So a client on loopback gets gzip only by asking for it alone.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._plain = app
        self._gzipped = GZipMiddleware(app, minimum_size=1024, compresslevel=1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        accepted = _header(scope, b"accept-encoding")
        wanted = b"gzip" in accepted and not REFUSES_GZIP.search(accepted)
        if wanted and b"," in accepted and scope["client"]:
            wanted = scope["client"][0] not in ("127.0.0.1", "::1")
        await (self._gzipped if wanted else self._plain)(scope, receive, send)


def _header(scope: Scope, wanted: bytes) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for name, value in headers:
        if name == wanted:
            return value
    return b""
