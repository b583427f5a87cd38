"""Who may ask, and how much: checked before anything else sees a request."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pliant._web import limits

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token only loopback names are answered, so that another site cannot point its own name here."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        most = limits.UPLOAD_BYTES if scope["path"] == "/api/uploads" else limits.BODY_BYTES
        too_large = f"The request is over the limit of {most / 2**20:g} MB."

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, too_large)
            return message

        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        answer = self._check_site(request) or self._check_token(request)
        if answer is None and int(request.headers.get("content-length") or 0) > most:
            answer = error(413, too_large)
        await (answer or self._app)(scope, bounded, secured)

    def _check_site(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        try:
            name, origin_host = urlsplit(f"//{host}").hostname or "", origin and urlsplit(origin).netloc
        except ValueError:
            return error(400, "The Host or Origin header is malformed.")
        if self._token is None and ("@" in host or not is_loopback(name)):
            return error(403, "This server answers only as localhost. To use another name, start it with a token.")
        foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.scope["path"] != "/"
        if foreign or (origin is not None and (origin_host or "").lower() != host.lower()):
            return error(403, "Requests from other sites are refused.")
        return None

    def _check_token(self, request: Request) -> Response | None:
        """A link's token becomes a cookie, so that it does not stay in the address."""
        if self._token is None:
            return None
        cookie = f"pliant-token-{(request.scope.get('server') or ('', 0))[1]}"  # cookies do not tell ports apart
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            rest = request.url.remove_query_params("token").query
            response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(cookie)):
            return None
        return error(401, "This server needs its token. Open the address that 'pliant serve' printed.")

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), (self._token or "").encode())


def error(status: int, message: str) -> Response:
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status)
