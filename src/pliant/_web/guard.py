"""Who may ask, and how much: checked before anything else sees a request."""

import hashlib
import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pliant._web import limits

_POLICY = "default-src 'self'; img-src {images}; base-uri 'none'; frame-ancestors 'none'"
_OWN_IMAGES = ("'self'", "data:")
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_UPLOAD_PATHS = ("/api/uploads", "/api/saved-reviews")
_COOKIE_SECONDS = 365 * 24 * 3600  # so that bookmarks outlast the browser's own restart
_NEEDS_TOKEN = "This server needs its token. Open the address that 'pliant serve' printed."


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def cookie_name(token: str) -> str:
    """Each token has its own cookie, since the servers of one host share a browser's cookies whatever their ports."""
    return f"pliant-{hashlib.sha256(token.encode()).hexdigest()[:8]}"


class Guard:
    """Refuses requests from other sites, without the token, or over the size limit, and adds security headers."""

    def __init__(self, app: ASGIApp, token: str, *, any_name: bool, image_origins: Sequence[str] = ()) -> None:
        """Without `any_name`, only loopback names are answered. The page may load pictures from `image_origins`."""
        self._app = app
        self._token = token
        self._any_name = any_name
        policy = _POLICY.format(images=" ".join([*_OWN_IMAGES, *image_origins]))
        self._headers = {**_HEADERS, "Content-Security-Policy": policy}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        received = 0
        max_bytes = limits.UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else limits.BODY_BYTES
        too_large = f"The request is over the limit of {max_bytes / 2**20:g} MB."

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > max_bytes:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        answer = self._check_site(request) or self._check_token(request)
        if answer is None and int(request.headers.get("content-length") or 0) > max_bytes:
            answer = error_response(413, too_large)
        await (answer or self._app)(scope, receive_within_limit, send_with_headers)

    def _check_site(self, request: Request) -> Response | None:
        """Return the refusal for a request that is addressed to another name, or sent by another site."""
        host = request.headers.get("host", "")
        origin = request.headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            has_other_origin = origin is not None and urlsplit(origin).netloc.lower() != host.lower()
        except ValueError:
            return error_response(400, "The Host or Origin header is malformed.")
        if not self._any_name and ("@" in host or not is_loopback(name)):
            return error_response(
                403, "This server answers only as localhost. To use another name, give it your own --token."
            )
        from_other_site = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_link_to_page = request.scope["path"] == "/"
        if has_other_origin or (from_other_site and not is_link_to_page):
            return error_response(403, "Requests from other sites are refused.")
        return None

    def _check_token(self, request: Request) -> Response | None:
        """Refuse a request without the token. A link's token becomes a cookie, and so leaves the address."""
        cookie = cookie_name(self._token)
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token")):
            rest = request.url.remove_query_params("token").query
            response = RedirectResponse(f"/?{rest}" if rest else "/", 303)
            response.set_cookie(cookie, self._token, max_age=_COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(cookie)):
            return None
        if request.scope["path"] == "/":
            return PlainTextResponse(_NEEDS_TOKEN, 401)
        return error_response(401, _NEEDS_TOKEN)

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self._token.encode())


def error_response(status: int, message: str) -> Response:
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status)
