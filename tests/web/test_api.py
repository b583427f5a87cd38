import io
import json
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import pytest
from helpers import ROOT, call, picture, save_picture
from PIL import Image
from rasters import pixels, write

import pliant
from pliant import PliantError
from pliant._curation.duplicates import Advice, Duplicates
from pliant._io import images as images_module
from pliant._store import database
from pliant._web import limits, service
from pliant._web.server import Server
from pliant._web.static_files import STATIC


def encoded(image, kind="PNG"):
    image.save(data := io.BytesIO(), kind)
    return data.getvalue()


@pytest.fixture
def url(serve, collection):
    return serve(collection)


def test_a_search_is_the_library_s_without_paths(url, collection, tmp_path):
    query = {"like": ["top.png"], "unlike": ["cats/a.png"], "plus": {"red": 2}, "minus": ["blue"], "alpha": 1, "k": 3}
    answer = call(url, "/api/search", query)[1]
    expected = collection.search(**query)
    assert [(hit["id"], hit["score"]) for hit in answer["hits"]] == list(
        zip(expected.ids, expected.scores, strict=True)
    )
    assert answer["reason"] == expected.reason
    assert str(tmp_path) not in json.dumps([answer, call(url, "/api/collection")[1], call(url, "/api/items", {})[1]])
    assert call(url, "/api/search.csv", query)[1].decode("utf-8-sig").splitlines()[1].split(",")[2] == expected.ids[0]
    page = call(url, "/api/items", {"where": {"class": ["dogs"]}, "offset": 1, "limit": 1})[1]
    assert (page["total"], [item["id"] for item in page["items"]]) == (3, ["dogs/c.png"])


@pytest.mark.parametrize("blank", [{"dates": ""}, {"within": ""}, {"within": {}}])
def test_a_blank_filter_lists_every_item(url, blank):
    assert call(url, "/api/items", blank)[1]["total"] == 6


def test_an_upload_is_an_example(url, collection, images):
    key = call(url, "/api/uploads", (images / "cats/b.png").read_bytes())[1]["key"]
    assert call(url, "/api/search", {"uploads": [key]})[1]["hits"][0]["id"] == "cats/b.png"
    assert Image.open(io.BytesIO(call(url, f"/api/uploads/{key}")[1])).format == "JPEG"
    for seed in range(limits.UPLOADS_KEPT):
        call(url, "/api/uploads", encoded(picture(100 + seed)))
    assert "paste it again" in call(url, "/api/search", {"uploads": [key]})[1]["error"]
    assert call(url, "/api/uploads", encoded(picture(0, (2000, 3))))[0] == 200
    assert len(collection) == 6


def test_the_version_follows_renames(url, collection, images):
    before = call(url, "/api/status")[1]
    collection.index(images)
    assert call(url, "/api/status")[1] == before
    (images / "top.png").rename(images / "new.png")
    collection.index()
    assert call(url, "/api/status")[1]["version"] != before["version"]


def test_no_request_names_a_file(url, tmp_path):
    secret = str(save_picture(tmp_path / "secret.png", 9))
    scene = write(tmp_path / "secret.tif", pixels())
    (tmp_path / "place.json").write_text('{"type": "Point", "coordinates": [1, 2]}')
    for name in (secret, "../secret.png"):
        assert call(url, "/api/image?" + urlencode({"id": name}))[0] == 404
        assert "no image with the id" in call(url, "/api/search", {"like": [name]})[1]["error"]
    assert "not a place" in call(url, "/api/search", {"at": str(tmp_path / "place.json")})[1]["error"]
    assert call(url, "/api/search", {"plus": ["x"], "vocabulary": secret})[0] == 422
    assert call(url, "/static/../app.py")[0] == 404
    vrt = f'<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand><SimpleSource><SourceFilename>{scene}'
    assert (
        "not an image"
        in call(url, "/api/uploads", f"{vrt}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>".encode())[1][
            "error"
        ]
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000"}, 200),
        ({"Host": "elsewhere.test"}, 403),
        ({"Host": "127.0.0.1.elsewhere.test"}, 403),
        ({"Host": "[bad"}, 400),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_host_and_origin(url, headers, status):
    assert call(url, "/api/status", headers=headers)[0] == status


def test_a_bad_token_or_a_port_in_use_is_refused(url, collection):
    with pytest.raises(PliantError, match="16 to 200"):
        Server(collection, "127.0.0.1", 0, "short")
    with pytest.raises(PliantError, match="Cannot listen"):
        Server(collection, "127.0.0.1", urlsplit(url).port, None)


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "message"),
    [
        ("/api/search", {"plus": ["x"], "k": 501}, {}, 422, "k: Input should be less than or equal to 500"),
        ("/api/search", {"plus": ["x" * 301]}, {}, 422, "at most 300 characters"),
        ("/api/search", {"plus": ["x"] * 33}, {}, 422, "at most 32"),
        ("/api/search", {"plus": ["\ud800"]}, {}, 422, "plus"),
        ("/api/search", {"plus": ["x"], "alpha": float("nan")}, {}, 422, "alpha"),
        ("/api/search", {"plus": ["x"], "alpha": limits.ALPHA + 1}, {}, 422, "alpha"),
        ("/api/search", {"plus": ["x"], "near": "x" * (limits.TEXT + 1)}, {}, 422, "near"),
        ("/api/search", {}, {}, 400, "The query is empty"),
        ("/api/search", b"{", {}, 422, "JSON"),
        ("/api/search", b"", {"Content-Length": str(2**20)}, 413, "0.25 MB"),
        ("/api/search", [b" " * 2**16] * 5, {}, 413, "0.25 MB"),
        ("/api/uploads", b"", {"Content-Length": str(2**30)}, 413, "20 MB"),
        ("/api/uploads", b"", {}, 400, "the file is empty"),
        ("/api/uploads", encoded(Image.new("1", (9000, 9000))), {}, 400, "60,000,000 pixels"),
        ("/api/image?id=top.png&size=99999", None, {}, 422, "size"),
        ("/api/scenes/7", None, {}, 404, "no such scene"),
        ("/api/combinations", {"rows": "a", "columns": "b"}, {}, 400, "no composer or vocabulary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_mistakes_are_named(url, path, body, headers, status, message):
    found, answer, _ = call(url, path, body, headers)
    assert (found, message in answer["error"]) == (status, True), answer


def test_an_uploaded_scene_is_drawn_as_the_collection_s_scenes_are(serve, empty, tmp_path):
    values = pixels(0, 96, 64).astype("uint16") * 10
    empty.index(write(tmp_path / "s/a.tif", values))
    url = serve(empty)
    key = call(url, "/api/uploads", write(tmp_path / "q.tif", values[:, 32:, 32:64]).read_bytes())[1]["key"]
    best, *_ = call(url, "/api/search", {"uploads": [key]})[1]["hits"]
    assert (best["id"], best["score"]) == ("a.tif#32,32,32", pytest.approx(1, abs=1e-4))


def test_the_page_and_the_manual_are_complete_in_themselves(url):
    assert "default-src 'self'" in call(url, "/")[2]["Content-Security-Policy"]
    for file in STATIC.rglob("*.*"):
        assert not re.search(r"https?://(?!www.w3.org/2000/svg)|innerHTML|insertAdjacentHTML", file.read_text()), file
    manual = (ROOT / "docs/api.md").read_text()
    assert [path for path in call(url, "/api/openapi.json")[1]["paths"] if f"{path}`" not in manual] == []


def test_a_cancelled_upload_prints_nothing(url, capfd, caplog):
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as client:
        client.sendall(
            f"POST /api/uploads HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: 999\r\n\r\nhalf".encode()
        )
        call(url, "/api/status")
    call(url, "/api/search", {"like": ["top.png"]})
    assert "Disconnect" not in capfd.readouterr().err + caplog.text


def test_a_slow_request_holds_up_no_search(url, collection, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()

    def slow(_):
        has_begun.set()
        return [Duplicates("identical", {"waited" if may_end.wait(30) else "gave up": Advice(True, "")}, {}, {})]

    monkeypatch.setattr(collection, "duplicates", slow)
    with ThreadPoolExecutor(1) as pool:
        slow_answer = pool.submit(call, url, "/api/duplicates")
        has_begun.wait(30)
        assert call(url, "/api/search", {"like": ["top.png"]})[0] == 200
        may_end.set()
    assert slow_answer.result()[1] == {
        "groups": [["waited"]],
        "kinds": ["identical"],
        "keep": [["waited"]],
        "reasons": {"waited": ""},
        "splits": {},
        "leaks": [False],
        "decisions": {},
    }


def test_a_huge_upload_is_thinned_before_it_is_copied(url, monkeypatch):
    sizes = []

    def to_rgb(image, real=images_module.to_rgb):
        sizes.append(image.size)
        return real(image)

    monkeypatch.setattr(images_module, "to_rgb", to_rgb)
    monkeypatch.setattr(service, "_KEPT_PIXELS", 30_000)
    key = call(url, "/api/uploads", encoded(picture(2, (960, 800)).convert("RGBA")))[1]["key"]
    assert sizes == [(192, 160)]
    assert call(url, "/api/search", {"uploads": [key]})[1]["hits"][0]["id"] == "cats/b.png"


def test_labels_are_counted_again_only_after_a_change(url, collection, tmp_path, monkeypatch):
    statements = []

    def connect(*arguments, real=database._connect):
        db = real(*arguments)
        db.set_trace_callback(statements.append)
        return db

    def passes_over_labels():
        statements.clear()
        counts = call(url, "/api/collection")[1]["labels"]["class"]
        total = call(url, "/api/items", {"where": {"class": ["cats", "dogs"]}})[1]["total"]
        return sum(" item_labels" in statement and "GROUP BY" in statement for statement in statements), counts, total

    monkeypatch.setattr(database, "_connect", connect)
    assert passes_over_labels() == (2, {"cats": 2, "dogs": 3}, 5)
    assert passes_over_labels() == (0, {"cats": 2, "dogs": 3}, 5)
    (tmp_path / "t.csv").write_text("image,class\ntop.png,cats\n")
    pliant.Collection.open(collection.path).add_labels(tmp_path / "t.csv")
    assert passes_over_labels() == (2, {"cats": 3, "dogs": 3}, 6)


def test_the_command_serves_until_interrupted(collection):
    command = [sys.executable, "-m", "pliant", "serve", "-c", collection.path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert call(process.stdout.readline().split()[2], "/api/status")[1]["items"] == 6
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (0, "")
