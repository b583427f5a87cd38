"""Why a file on a server cannot be read, and what the user can do about it."""

import os
import re

from pliant._base.errors import SceneError, gist

_REFUSAL = re.compile(r"\b40[0139]\b")  # the HTTP statuses with which servers refuse a signature
_QUERY = re.compile(r"""\?[^\s"']+""")  # GDAL also names a file without its folder
_NO_RASTER = "not recognized as"  # GDAL's words
_NO_CREDENTIALS = "AWS_NO_SIGN_REQUEST"  # which GDAL names if it finds none
_DENIED = re.compile(r"\b403\b|denied|requester pays", re.IGNORECASE)

_COPERNICUS_BUCKET = "s3://eodata/"
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


def require_endpoint(address: str, endpoint: str | None) -> None:
    """Copernicus Data Space has a server of its own, though its addresses look like Amazon's."""
    if address.startswith(_COPERNICUS_BUCKET) and not endpoint:
        raise SceneError(
            "it lies in Copernicus Data Space; set AWS_S3_ENDPOINT=eodata.dataspace.copernicus.eu, "
            f"AWS_VIRTUAL_HOSTING=FALSE, and its S3 keys as {_KEYS}"
        )


def fetch_failure(address: str, cause: str) -> str:
    """Say why an address cannot be read, and leave out any signature."""
    advice = _advice_for_s3(address, cause) if address.startswith("s3://") else _advice_for_web(address, cause)
    cause = cause.replace("/vsicurl/", "").replace(address, "the address")
    cause = gist(ValueError(_QUERY.sub("", cause)))
    return "; ".join([f"it cannot be fetched or read ({cause})", *advice])


def _advice_for_web(address: str, cause: str) -> list[str]:
    if _NO_RASTER in cause:
        return ["its server may have sent a login page instead"]
    if _REFUSAL.search(cause):
        return ["its signature may have expired" if "?" in address else "it may need a login or a signature"]
    return []


def _advice_for_s3(address: str, cause: str) -> list[str]:
    """Pliant never agrees to pay, since only the user can."""
    if address.startswith(_COPERNICUS_BUCKET):
        return [f"check AWS_VIRTUAL_HOSTING=FALSE, and its S3 keys in {_KEYS}"]
    advice = []
    if _NO_CREDENTIALS in cause:
        advice.append(f"set {_KEYS}, or for a public bucket AWS_NO_SIGN_REQUEST=YES")
    if (advice or _DENIED.search(cause)) and not os.environ.get("AWS_REQUEST_PAYER"):
        advice.append("if its reader pays, as for Landsat, set AWS_REQUEST_PAYER=requester, and Amazon will bill you")
    return advice
