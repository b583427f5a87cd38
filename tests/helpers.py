import http.client
import itertools
import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("PLIANT_DATA") or ROOT.parent / "shared" / "data")
TOKEN = "a-token-for-these-tests"
PICTURES = ["top.png", "cats/a.png", "cats/b.png", "dogs/a.png", "dogs/c.png", "dogs/café.png"]


def picture(seed, size=(48, 40)):
    """A smooth picture, unlike that of any other seed."""
    blocks = np.random.default_rng(seed).integers(256, size=(3, 3, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BICUBIC)


def detailed(seed, size=(160, 120)):
    """A picture with large forms and fine detail, as a photo has."""
    grain = np.random.default_rng(seed).integers(256, size=(size[1] // 4, size[0] // 4), dtype=np.uint8)
    return Image.blend(picture(seed, size), Image.fromarray(grain).resize(size).convert("RGB"), 0.25)


def save_picture(path, seed, size=(48, 40)):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(seed, size).save(path)
    return path


def unit(vectors):
    vectors = np.asarray(vectors, dtype=np.float64)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def by_id(collection):
    return dict(zip(collection.ids, np.array(collection.vectors), strict=True))


def counts(report):
    """The counts of an indexing report that are not zero."""
    names = ("added", "changed", "moved", "removed", "unchanged")
    found = {**{name: getattr(report, name) for name in names}, "skipped": len(report.skipped)}
    return {name: count for name, count in found.items() if count}


def assert_same_items(first, second):
    first = by_id(first)
    second = by_id(second)
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_allclose(first[key], second[key], atol=1e-5, err_msg=key)


def latest_context(collection):
    """What a collection has fitted for its last search."""
    _, context = collection.workspace._latest
    return context


def python(code, *arguments, **options):
    """Run code in a process of its own."""
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **options)


def modules_after(*arguments):
    """The top-level modules that a successful command has imported."""
    code = """
import sys
from pliant._cli import main
try:
    main()
finally:
    print("\\n", *{name.partition(".")[0] for name, module in sys.modules.items() if module})
"""
    done = python(code, *arguments)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def sample(sizes=(4, 5), dim=16, each=3, keep=0.7, noise=0.3, seed=0):
    """Additive unit vectors for a random part of a product, their labels, and the whole product."""
    rng = np.random.default_rng(seed)
    words = [rng.normal(size=(size, dim)) for size in sizes]
    cells = list(itertools.product(*map(range, sizes)))
    diagonal = {tuple(n % size for size in sizes) for n in range(max(sizes))}  # so that every primitive occurs
    kept = [cell for cell in cells if cell in diagonal or rng.random() < keep]
    rows = [cell for cell in kept for _ in range(rng.integers(1, each + 1))]
    X = np.array([sum(words[factor][value] for factor, value in enumerate(cell)) for cell in rows])
    X += 2 * rng.normal(size=dim) + 2 * noise * rng.normal(size=X.shape)

    def named(cell):
        return tuple(f"{'abc'[factor]}{value:02}" for factor, value in enumerate(cell))

    return unit(X), [*map(named, rows)], [*map(named, cells)]


def read_report(page):
    """A study's JSON, once its page has proved self-contained and free of scripts."""
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page.read_text(encoding="utf-8"))
    assert "script" not in [tag for tag, _ in tags]
    assert all(value.startswith(("data:", "#")) for _, a in tags for key, value in a.items() if key in ("src", "href"))
    return json.loads(page.with_suffix(".json").read_text())


def call(url, path, body=None, headers=(), method=None):
    """The status, the body (parsed if it is JSON) and the headers. The token is the address's, or else `TOKEN`."""
    token = urlsplit(url).query.removeprefix("token=") or TOKEN
    headers = {"Authorization": f"Bearer {token}", **dict(headers)}
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    sent = json.dumps(body) if isinstance(body, dict) else body
    connection.request(
        method or ("GET" if body is None else "POST"), path, sent, {"Content-Type": "application/json", **headers}
    )
    with connection.getresponse() as response:
        data = response.read()
    connection.close()
    return (
        response.status,
        json.loads(data) if "json" in response.headers.get("Content-Type", "") else data,
        response.headers,
    )


def answer_truly(review, ids, truth):
    review.answer({key: truth[key] for key in ids})


def teach(review, truth, rounds, size=10):
    for _ in range(rounds):
        answer_truly(review, review.next(size), truth)


def share_right(review, truth):
    predictions = review.predict()
    return np.mean([predictions[key] == truth[key] for key in predictions])
