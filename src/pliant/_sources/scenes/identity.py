"""Knowing a file again, where it may be one of several that make a scene, or lie on a server."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

from pliant._base.errors import PliantError, gist
from pliant._base.scene import Look, is_address
from pliant._sources.images import SceneError, content_hash
from pliant._sources.scenes.headers import vrt_members
from pliant._sources.scenes.products import product_of

RETRIES = 4
RETRY_DELAY = 0.5  # seconds, doubling


def content_digest(location: str | Path) -> bytes:
    """The SHA-256 of a file; for a scene of several files, of theirs; for an address, of its start and its stamp."""
    if is_address(location):
        return hashlib.sha256(repr(probe(str(location))).encode()).digest()
    path = Path(location)
    digest = content_hash(path)
    for member in members(path):
        name = b"" if path.suffix.lower() == ".vrt" else member.name.encode()  # a product's record holds the names
        digest = hashlib.sha256(digest + name + content_hash(member)).digest()
    return digest


def members(path: Path) -> list[Path]:
    """The other files that hold a scene's pixels."""
    if path.suffix.lower() == ".vrt":
        with suppress(PliantError, OSError):  # opening it will meet the same error, and report it
            return vrt_members(path)
    product = product_of(path)
    return [path.parent / name for name in product.files] if product else []


def probe(address: str) -> tuple[int, str]:
    """The size of the file at an address, and a stamp that changes when it does."""
    request = urllib.request.Request(address, headers={"Range": "bytes=0-16383"})
    for attempt in range(RETRIES + 1):
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                if response.status != 206:
                    raise SceneError("its server does not answer range requests; download it first")
                marks = [response.headers.get(name, "") for name in ("ETag", "Last-Modified")]
                size = int(response.headers["Content-Range"].rpartition("/")[2])
                return size, ":".join([*marks, hashlib.sha256(response.read(16384)).hexdigest()])
        except PliantError:
            raise
        except (ValueError, AttributeError, http.client.InvalidURL) as error:
            raise SceneError(f"the address or its server's answer is malformed ({gist(error)})") from error
        except (OSError, http.client.HTTPException) as error:
            final = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
            if final or attempt == RETRIES:
                raise SceneError(gist(error)) from error
            time.sleep(RETRY_DELAY * 2**attempt)
    raise AssertionError("unreachable")


def digest_extras(location: str, look: Look) -> str:
    """Of a mask beside a scene, and of the bands chosen in place of a product's usual ones."""
    if is_address(location):
        return ""
    path = Path(location)
    files = {path.with_name(path.name + ".msk"), *(path.parent / layer.file for layer in look.layers if layer.file)}
    return "".join(content_hash(file).hex()[:16] for file in sorted(files - {*members(path)}) if file.is_file())
