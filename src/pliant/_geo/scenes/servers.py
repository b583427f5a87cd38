"""Files on servers: signing their addresses, and asking whether one has changed."""

import base64
import hashlib
import http.client
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from urllib.parse import urlsplit

from pliant._base.addresses import login_of, without_login
from pliant._base.errors import PliantError, SceneError, gist
from pliant._geo.scenes.refusals import fetch_failure

RETRIES = 4  # after the first attempt at a request
RETRY_DELAY = 0.5  # seconds before the first retry, doubling each time
NO_VALIDATORS = "::"  # begins the stamp of a file whose server gives no ETag and no time

_PROBE_SECONDS = 30
_PROBE_BYTES = 16_384  # how much of the start of a remote file goes into its stamp
_NOT_ALLOWED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT)  # the last is Azure's
_GIVEN_UP_SECONDS = 10

_given_up_until: dict[str, float] = {}  # by host


class RefusedError(SceneError):
    """A server has answered that it does not give a file, so another try would not help."""


class LoginError(RefusedError):
    """A server gives a file only to those who have logged in, or who have a signature."""


def probe(address: str) -> tuple[int, str]:
    """Return the size of the file at an address, and a stamp that changes when the file does.

    Failures that may pass, such as a timeout or an overloaded server, are retried. But where all tries have just
    failed, as without a network, a server gets only one for each of its other files.
    """
    first_bytes = {"Range": f"bytes=0-{_PROBE_BYTES - 1}"}
    request = urllib.request.Request(without_login(signed(address)), headers=first_bytes)
    if (login := login_of(address)) is not None:
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    host = urlsplit(request.full_url).netloc
    retries = 0 if time.monotonic() < _given_up_until.get(host, 0) else RETRIES
    for attempt in range(retries + 1):
        try:
            return _fetch_size_and_stamp(request)
        except PliantError:  # it is a ValueError, which the next clause would reword
            raise
        except http.client.InvalidURL:  # whose message has the query
            raise SceneError("the address is malformed") from None
        except (ValueError, AttributeError) as error:
            raise SceneError(f"the address or its server's answer is malformed ({gist(error)})") from error
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code in _NOT_ALLOWED:
                raise LoginError(fetch_failure(address, gist(error))) from error
            if _is_permanent(error):
                raise RefusedError(gist(error)) from error
            if attempt == retries:
                _given_up_until[host] = time.monotonic() + _GIVEN_UP_SECONDS
                raise SceneError(gist(error)) from error
            time.sleep(RETRY_DELAY * 2**attempt)
    raise AssertionError("unreachable")


def _fetch_size_and_stamp(request: urllib.request.Request) -> tuple[int, str]:
    """Make one range request. Stored digests hash the repr of the result, so it must stay a plain tuple."""
    with urllib.request.urlopen(request, timeout=_PROBE_SECONDS) as response:
        if response.headers.get_content_type() == "text/html":
            raise LoginError("its server sends a web page instead, which may ask for a login")
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            raise SceneError("its server does not answer range requests; download it first")
        etag = response.headers.get("ETag", "")
        last_modified = response.headers.get("Last-Modified", "")
        size = int(response.headers["Content-Range"].rpartition("/")[2])  # as in "bytes 0-16383/1048576"
        start = response.read(_PROBE_BYTES)
    if len(start) < min(size, _PROBE_BYTES):  # or the file would seem to have changed
        raise ConnectionError("its server's reply is cut short")
    return size, f"{etag}:{last_modified}:{hashlib.sha256(start).hexdigest()}"


def _is_permanent(error: Exception) -> bool:
    """Return whether the server refused a request in a way that a retry would not change."""
    if not isinstance(error, urllib.error.HTTPError):
        return False
    return error.code < HTTPStatus.INTERNAL_SERVER_ERROR and error.code != HTTPStatus.TOO_MANY_REQUESTS


# Microsoft's Planetary Computer lists addresses in Azure's storage, which need a token that lasts under an hour

_AZURE_HOST = ".blob.core.windows.net"
_TO_SIGN = "#planetary-computer"  # ends an address that is signed whenever it is read


def marked_for_signing(address: str) -> str:
    """Return an address of Planetary Computer as it is stored, without any token. Any other is returned as it is."""
    is_on_azure = (urlsplit(address).hostname or "").endswith(_AZURE_HOST)
    return address.partition("?")[0] + _TO_SIGN if is_on_azure else address


def unmarked(address: str) -> str:
    return address.removesuffix(_TO_SIGN)


def signed(address: str) -> str:
    """Return the address at which to read a file now. Planetary Computer's package renews a token before it ends."""
    if not address.endswith(_TO_SIGN):
        return address
    from planetary_computer.sas import get_token

    url = urlsplit(address)
    account = (url.hostname or "").removesuffix(_AZURE_HOST)
    container = url.path.split("/")[1]
    try:
        token = get_token(account, container, retry_total=RETRIES, retry_backoff_factor=RETRY_DELAY)
    except (OSError, ValueError) as error:  # as are all those of requests and pydantic
        raise SceneError(f"Planetary Computer gives no token to read it ({gist(error)})") from None
    return f"{unmarked(address)}?{token.token}"
