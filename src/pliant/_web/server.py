"""Listening, and running the app until Ctrl-C."""

import re
import secrets
import socket

import uvicorn

from pliant._base.errors import PliantError, gist
from pliant._collection.facade import Collection
from pliant._web.app import create_app
from pliant._web.guard import is_loopback


class Server:
    """Any address but loopback gets a token, a random one unless it is given."""

    def __init__(self, collection: Collection, host: str, port: int, token: str | None) -> None:
        if token is not None and not re.fullmatch(r"[\w.~-]{16,200}", token, re.ASCII):
            raise PliantError("A token needs from 16 to 200 letters, digits, or the marks . ~ _ and -.")
        token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, TypeError) as error:
            cause = gist(error).partition(" (while")[0]
            raise PliantError(f"Cannot listen on {host}, port {port}: {cause}. Choose another (--port).") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self._socket.getsockname()[1]}/" + f"?token={token}" * bool(token)
        settings = uvicorn.Config(
            create_app(collection, token),
            log_level="warning",
            lifespan="off",
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        self._server = uvicorn.Server(settings)

    def run(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
