"""Refuses requests that lack the key, or that come under another host's name or from another origin."""

from __future__ import annotations

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is allowed, since a forwarded port may have another number.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class RequestGuard:
    """ASGI middleware. The key comes in the printed address, and after that in a cookie."""

    def __init__(self, app: ASGIApp, key: str, port: int) -> None:
        self._app, self._key = app, key
        # A browser shares cookies between ports, so each server needs a name of its own.
        self._cookie = f"specrun-{port}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if reason := self._refusal(request):
            await PlainTextResponse(reason, 403, _HEADERS)(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if "key" in request.query_params:
                    headers["Set-Cookie"] = f"{self._cookie}={self._key}; Path=/; HttpOnly; SameSite=Strict"
            await send(message)

        await self._app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        host = request.headers.get("host", "")
        if not _LOCAL_HOST.fullmatch(host):
            return "specrun ui answers only under the names 127.0.0.1 and localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "specrun ui does not answer requests from other sites."
        given = (request.query_params.get("key", ""), request.cookies.get(self._cookie, ""))
        if not any(
            secrets.compare_digest(each.encode(errors="replace"), self._key.encode()) for each in given
        ):
            return "The key is missing or out of date. Open the whole address that `specrun ui` printed."
        return ""
