"""Imitations of the catalogues whose assets need a token, a login or a payment. All requests go to loopback."""

import os
import urllib.request

import numpy as np
import pytest
from helpers import counts
from planetary_computer import sas, settings
from rasterio import Affine
from rasters import UTM, drawn, pixels
from stac import HEIGHT, WIDTH, Api, asset, item, save, sentinel

from pliant._geo.scenes.render import SceneReader

RGB = pixels(0, WIDTH, HEIGHT)
TILE = RGB[:, :32, 32:64].astype(int)
ON_AZURE = "http://imagery.blob.core.windows.net/files/"
AT_PLANETARY_COMPUTER = {"rel": "self", "href": "https://planetarycomputer.microsoft.com/api/stac/v1/items/a"}
KEYS = {"AWS_ACCESS_KEY_ID": "analyst", "AWS_SECRET_ACCESS_KEY": "open-sesame"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It is the proxy for every host, so it gets the requests for Azure and S3 too."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "PC_SDK_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with Api(tmp_path, []).running() as api:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, api.url)
        monkeypatch.setattr(urllib.request, "_opener", None)  # which remembers the proxies
        monkeypatch.setenv("PC_SDK_SAS_URL", f"{api.url}/token")
        settings.Settings.get.cache_clear()
        yield api
    settings.Settings.get.cache_clear()


def moved(document, start, query=""):
    assets = {key: one | {"href": start + one["href"] + query} for key, one in document["assets"].items()}
    return document | {"assets": assets}


def end_tokens():
    for token in sas.TOKEN_CACHE.values():
        token.expiry = token.expiry.replace(year=2020)


@pytest.mark.parametrize("query", ["", "?sig=of-last-week"])
def test_planetary_computer_s_addresses_are_signed_whenever_they_are_read(empty, server, tmp_path, query):
    server.signature = "unknown"
    document = moved(sentinel(tmp_path, "a"), ON_AZURE, query) | {"links": [AT_PLANETARY_COMPUTER]}
    assert counts(empty.index(save(tmp_path / "a.json", document), stretch=(0, 0.255))) == {"added": 1}
    assert server.tokens == ["/token/imagery/files"]

    end_tokens()
    assert np.abs(drawn(empty, "a#32,0,32") - TILE).max() <= 1
    assert counts(empty.index()) == {"unchanged": 1}
    assert len(server.tokens) == 2
    assert "sig=" not in empty.scenes.tiled()[0].picture.location


def test_a_token_is_renewed_in_the_middle_of_a_scene(empty, server, tmp_path):
    noise = np.random.default_rng(0).integers(1, 255, (3, 64, 1024), dtype="uint8")
    assets = {"visual": asset(tmp_path, "wide.tif", noise, driver="COG", blocksize=128, overviews="NONE")}
    document = moved(item("a", tmp_path, assets), ON_AZURE) | {"links": [AT_PLANETARY_COMPUTER]}
    empty.index(save(tmp_path / "a.json", document), tile=64)

    (stored,) = empty.scenes.tiled()
    with SceneReader(stored.picture.location, stored.scene) as reader:
        reader.picture(stored.scene.window("#0,0,64"), 64)
        end_tokens()
        server.signature = "ended"
        last, _ = reader.picture(stored.scene.window("#960,0,64"), 64)
    assert np.array_equal(np.moveaxis(np.asarray(last), -1, 0), noise[..., 960:])


def test_no_other_catalogue_s_storage_is_named_to_planetary_computer(empty, server, tmp_path):
    assert counts(empty.index(save(tmp_path / "a.json", moved(sentinel(tmp_path, "a"), ON_AZURE)))) == {"added": 1}
    assert server.tokens == []


def use_s3(monkeypatch, server, **more):
    settings = {
        "AWS_S3_ENDPOINT": server.url.removeprefix("http://"),
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
    }
    for name, value in (settings | KEYS | more).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def usgs(server, tmp_path):
    """An item whose addresses lead to a login page, and whose copies on S3 are read at the reader's cost."""

    def guard(path, parameters, headers):
        if path.startswith("/files/"):
            return 200, b"<html>Sign in</html>", {"Content-Type": "text/html"}
        if headers.get("x-amz-request-payer") != "requester":
            return 403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", {}
        return None

    server.on_file = guard
    local = sentinel(tmp_path, "a")
    document = moved(local, f"{server.url}/files/")
    for key, one in document["assets"].items():
        on_s3 = {"href": f"s3://usgs-landsat/{local['assets'][key]['href']}", "storage:requester_pays": True}
        one |= {"alternate": {"s3": on_s3}, "file:checksum": "1340ab"}
    return document


def test_the_copy_on_s3_is_read_only_once_the_user_has_agreed_to_pay(cli, empty, server, usgs, tmp_path, monkeypatch):
    use_s3(monkeypatch, server)
    (skip,) = empty.index(save(tmp_path / "a.json", usgs)).skipped
    assert "set AWS_REQUEST_PAYER=requester, and Amazon will bill you" in skip["reason"]
    assert server.bytes_sent == 0

    monkeypatch.setenv("AWS_REQUEST_PAYER", "requester")
    assert counts(empty.index()) == {"added": 1}

    monkeypatch.delenv("AWS_REQUEST_PAYER")
    assert "AWS_REQUEST_PAYER" in cli("search", "-c", empty.path, "field", "--sheet", tmp_path / "hits.png").err


def test_an_open_address_is_preferred_to_its_copy_on_s3(empty, server, usgs, tmp_path, monkeypatch):
    use_s3(monkeypatch, server, AWS_REQUEST_PAYER="requester")
    server.on_file = lambda *_: None
    assert counts(empty.index(save(tmp_path / "a.json", usgs))) == {"added": 1}
    assert all(path.startswith("/files/") for path in server.fetched)


def test_the_copy_on_s3_stands_in_for_an_address_that_leads_nowhere(empty, server, usgs, tmp_path, monkeypatch):
    use_s3(monkeypatch, server)
    server.on_file = lambda path, *_: (404, b"", {}) if path.startswith("/files/") else None
    assert counts(empty.index(save(tmp_path / "a.json", usgs))) == {"added": 1}


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_login_page_is_named(empty, usgs, tmp_path, has_checksums):
    for one in usgs["assets"].values():
        del one["alternate"]
        one["file:checksum"] = "1340ab" if has_checksums else None
    (skip,) = empty.index(save(tmp_path / "a.json", usgs)).skipped
    assert "login" in skip["reason"]


def test_copernicus_s_settings_are_named_and_its_finest_bands_are_read(empty, server, tmp_path, monkeypatch):
    product = "S2A_MSIL2A_20230614T105031_N0509_R051_T31UES_20230614T170000"
    assets = {}
    for metres in (20, 10):
        step = metres // 10
        for name, colour, values in zip(("B04", "B03", "B02"), ("red", "green", "blue"), RGB, strict=True):
            fields = {"type": "image/jp2", "gsd": metres, "raster:scale": 1e-4, "raster:offset": -0.1}
            fields["bands"] = [{"name": name, "eo:common_name": colour}]
            numbers = values[::step, ::step].astype("uint16") * 10 + 1000
            options = {"driver": "JP2OpenJPEG", "transform": UTM["transform"] @ Affine.scale(step)}
            href = f"{product}.SAFE/{name}_{metres}m.jp2"
            assets[f"{name}_{metres}m"] = asset(tmp_path, href, numbers, fields, **options)
    document = moved(item(product, tmp_path, assets), "s3://eodata/") | {"stac_version": "1.1.0"}

    (skip,) = empty.index(save(tmp_path / "a.json", document), stretch=(0, 0.255)).skipped
    assert "set AWS_S3_ENDPOINT=eodata.dataspace.copernicus.eu, AWS_VIRTUAL_HOSTING=FALSE" in skip["reason"]
    assert server.fetched == []

    use_s3(monkeypatch, server)
    assert counts(empty.index()) == {"added": 1}
    assert np.abs(drawn(empty, f"{product}#32,0,32") - TILE).max() <= 1
