import pyogrio
import pytest
from grids import changing_ground, dated_collection, squares
from helpers import call

WRITES = [
    ("/api/reviews", {"name": "new", "plus": ["red"]}, None),
    ("/api/reviews/pets/answers", {"answers": {"top.png": True}}, None),
    ("/api/reviews/pets/undo", {}, None),
    ("/api/reviews/pets/words", {"vocabulary": {"colour": ["red", "blue"]}}, None),
    ("/api/reviews/pets/audit", {"n": 2}, None),
    ("/api/reviews/pets", None, "DELETE"),
    ("/api/reviews/pets/remove-words", {"vocabulary": {"colour": ["red"]}}, None),
    ("/api/reviews/pets/labels", {}, None),
    ("/api/reviews/pets/labels", None, "DELETE"),
    ("/api/reviews/pets/restore", {}, None),
    ("/api/saved-reviews?name=new", {}, None),
    ("/api/duplicates", {"keep": {"top.png": True}}, None),
]


@pytest.fixture
def url(serve, collection):
    collection.review("pets", plus="pet").answer({"cats/a.png": True})
    return serve(collection)


def test_a_review_from_start_to_export(url, collection, tmp_path):
    base = "/api/reviews/%3Cb%3E%20%C3%A9%3F"
    started = call(url, "/api/reviews", {"name": "<b> é?", "vocabulary": {"colour": ["red", "blue"]}})[1]
    assert (started["total"], started["estimate"]["accuracy"]) == (6, [None, None, None])
    first, second, third = call(url, f"{base}/next?n=3")[1]["items"]
    assert first["prediction"].keys() == first["probability"].keys() == first["decided_by"].keys() == {"colour"}

    batch = call(url, f"{base}/answers", {"answers": {first["id"]: {"colour": "red"}, third["id"]: None}})[1]["batch"]
    call(url, f"{base}/answers", {"answers": {second["id"]: {"colour": None}}})
    assert call(url, f"{base}/undo", {"batch": batch})[1] == {"ids": [first["id"], third["id"]]}
    assert collection.review("<b> é?").answers == {second["id"]: {"colour": None}}
    (item,) = call(url, f"{base}/predictions", {"ids": [second["id"], "absent"]})[1]["items"]
    assert item["decided_by"] == {"colour": "person"}

    drawn = call(url, f"{base}/audit", {"n": 2})[1]["items"]
    call(url, f"{base}/answers", {"answers": {item["id"]: {"colour": "blue"} for item in drawn}})
    assert call(url, base)[1] == collection.review("<b> é?").summary()
    export = call(url, f"{base}/export")[1].decode("utf-8-sig")
    assert (len(export.splitlines()), str(tmp_path) in export) == (7, False)
    assert call(url, f"{base}/words", {"vocabulary": {"colour": ["teal"]}})[1]["vocabulary"]["colour"][-1] == "teal"
    assert call(url, f"{base}/undo", method="POST")[1] == {"ids": [item["id"] for item in drawn]}
    call(url, base, method="DELETE")
    assert [review["name"] for review in call(url, "/api/reviews")[1]["reviews"]] == ["pets"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/reviews/absent", None),
        ("/api/reviews", {"name": "x", "vocabulary": "/etc/passwd"}),
        ("/api/reviews", {"name": "pets", "plus": ["another"]}),
        ("/api/reviews/pets/answers", {"answers": "answers.csv"}),
        ("/api/reviews/pets/answers", {"answers": {"top.png": "perhaps"}}),
        ("/api/reviews/pets/export?format=geojson", None),
        ("/api/reviews/pets/next?n=0", None),
        ("/api/duplicates?min_similarity=nan", None),
    ],
)
def test_a_bad_request_gets_a_message(url, path, body):
    status, answer, _ = call(url, path, body)
    assert (status // 100, list(answer)) == (4, ["error"])


def test_every_write_is_guarded(url, serve, collection):
    version = call(url, "/api/status")[1]
    read_only = serve(collection, read_only=True)
    with_token = serve(collection, "the-token-of-another-user")
    for path, body, method in WRITES:
        assert call(read_only, path, body, method=method)[0] == 403
        assert call(with_token, path, body, method=method)[0] == 401
        assert call(url, path, body, {"Origin": "http://other.example"}, method)[0] == 403
        assert call(url, path, body, {"Host": "other.example"}, method)[0] == 403

    assert call(read_only, "/api/collection")[1]["read_only"] is True
    for path in ("reviews", "reviews/pets", "reviews/pets/next", "reviews/pets/export", "suspects", "duplicates"):
        assert call(read_only, f"/api/{path}")[0] == 200
    assert call(url, "/api/status")[1] == version


def test_a_review_of_change_is_exported_as_polygons(serve, tmp_path):
    url = serve(dated_collection(tmp_path, "external:mine", changing_ground(changed=(33, 34)), squares(100)))
    dates = {"before": "2020", "after": "2024"}
    hits = call(url, "/api/search", {**dates, "k": 2})[1]["hits"]
    assert {(hit["id"], hit["before_id"]) for hit in hits} == {("2024/33", "2020/33"), ("2024/34", "2020/34")}

    call(url, "/api/reviews", {"name": "built", **dates})
    call(url, "/api/reviews/built/answers", {"answers": {f"2024/{cell}": cell in (33, 34) for cell in range(100)}})
    about, _, _, columns = pyogrio.raw.read(call(url, "/api/reviews/built/export?format=gpkg&merge=true")[1])
    layer = dict(zip(about["fields"], columns, strict=True))
    assert (list(layer["tiles"]), list(layer["area_km2"])) == ([2], [pytest.approx(2 * 1.113 * 1.106, rel=0.01)])
