"""Choosing the address at which to read an asset, which is not always the one that its catalogue lists first."""

from typing import Any
from urllib.parse import urlsplit

from pliant._base.scene import is_address
from pliant._geo.scenes.servers import LoginError, RefusedError, marked_for_signing, probe
from pliant._geo.stac.documents import resolve
from pliant._geo.stac.listing import ListedItem

_PLANETARY_COMPUTER = "planetarycomputer.microsoft.com"


class AssetAddresses:
    """Chooses for the assets of one listing. It asks each server once whether it needs a login."""

    def __init__(self) -> None:
        self._needs_login: dict[str, bool] = {}  # by host

    def of(self, asset: Any, listed: ListedItem) -> str:
        href = resolve(asset.href, listed.base)
        if not is_address(href):
            return href
        if _is_of_planetary_computer(listed):
            return marked_for_signing(href)
        on_s3 = asset.extra_fields.get("alternate", {}).get("s3", {}).get("href", "")
        return on_s3 if on_s3.startswith("s3://") and self._is_refused(href) else href

    def _is_refused(self, address: str) -> bool:
        """Whether an address needs a login, as those of USGS do, or leads nowhere.

        One with a query may only have a signature that has expired. A failure that may pass, such as a timeout, is
        raised: at another address, the item would be embedded anew.
        """
        url = urlsplit(address)
        if url.query:
            return False
        if url.netloc not in self._needs_login:
            try:
                probe(address)
            except LoginError:
                self._needs_login[url.netloc] = True
            except RefusedError:
                return True  # which says nothing of the server's other files
            else:
                self._needs_login[url.netloc] = False
        return self._needs_login[url.netloc]


def _is_of_planetary_computer(listed: ListedItem) -> bool:
    """An item that was saved to a file still links there. No other's storage is named to Planetary Computer."""
    item = listed.item
    hrefs = [listed.base, *(link.target for link in item.links), *(asset.href for asset in item.assets.values())]
    return any(urlsplit(href).hostname == _PLANETARY_COMPUTER for href in hrefs if is_address(href))
