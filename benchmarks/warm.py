"""At 100,000 images: edits against arithmetic, HTTP against the library, and eight clients while indexing runs."""

import http.client
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

import pliant
from benchmarks import sets
from benchmarks.common import PLIANT, data, in_turn, show
from benchmarks.large_sets import blocks, edits

COUNT = 100_000


def post(connection: http.client.HTTPConnection, path: str, body: dict) -> dict:
    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = json.loads(response.read())
    if response.status != 200:
        raise http.client.HTTPException(answer)
    return answer


def methods(collection: pliant.Collection, asked: list[dict], work: Path) -> None:
    composer = pliant.Composer().fit(sets.stored("apparel", work))
    known = {"composer": composer, "vocabulary": dict(zip(composer.factors_, composer.primitives_, strict=True))}
    rows, names = [], ("arithmetic", "lexicon", "vocabulary", "composer")
    times = [
        in_turn(
            {
                m: lambda n, m=m, part=part: getattr(collection.search(**asked[n], **known, method=m), part)
                for m in names
            },
            range(len(asked)),
        )
        for part in ("ids", "confidence")
    ]
    for name in names:
        rows.append(
            [
                f"`{name}`",
                *(cell for own in times for cell in (f"{own[name]:.1f}", f"{own[name] / times[0]['arithmetic']:.2f}×")),
            ]
        )
    show(
        "Warm edits at 100,000", ["Method", "ms", "Against arithmetic", "With confidence, ms", "Against the same"], rows
    )


def crowd(address: str, server: int, asked: list[dict], collection: pliant.Collection) -> None:
    def client(number: int) -> tuple[int, int]:
        connection, done, failed = http.client.HTTPConnection(address, timeout=60), 0, 0
        while time.monotonic() < end:
            try:
                post(connection, "/api/search", asked[(number + done) % len(asked)])
                post(connection, "/api/items", {"offset": done})
                done += 2
            except (OSError, http.client.HTTPException):
                failed += 1
        return done, failed

    def heap() -> float:
        """Without the mapped vectors, which are the system's file cache."""
        lines = Path(f"/proc/{server}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024

    with subprocess.Popen(
        [*PLIANT, "index", data("ucm/images"), "-c", collection.path], stderr=subprocess.DEVNULL
    ) as indexing:
        end, sizes = time.monotonic() + 60, []
        with ThreadPoolExecutor(8) as pool:
            clients = pool.map(client, range(8))
            while time.monotonic() < end:
                sizes.append(heap())
                time.sleep(0.25)
            done, failed = np.sum(list(clients), axis=0)
        indexing.kill()
    row = [done, failed, len(collection) - COUNT, *(f"{max(part):.0f}" for part in np.array_split(sizes, 4))]
    show(
        "Eight clients for a minute",
        ["Requests", "Errors", "Images added", *(f"Peak MB, quarter {n}" for n in "1234")],
        [row],
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        collection = pliant.Collection.create(Path(folder, "c.pliant"))
        collection.add_vectors(np.concatenate([*blocks(COUNT, ("apparel",))]), range(COUNT))
        asked = edits(90)[:30]
        methods(collection, asked, Path(folder))
        asked = [{"like": [str(n)], "minus": [edit["minus"]], "plus": [edit["plus"]]} for n, edit in enumerate(asked)]
        with subprocess.Popen(
            [*PLIANT, "serve", "-c", collection.path, "--port", "0"], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                connection = http.client.HTTPConnection(address := urlsplit(server.stdout.readline().split()[2]).netloc)
                times = in_turn({"Library": lambda n: collection.search(**asked[n]).to_dict()}, range(30))
                times |= in_turn({"HTTP": lambda n: post(connection, "/api/search", asked[n])}, range(30))
                show(
                    "A warm search with its confidence", ["Way", "ms"], [[way, f"{t:.1f}"] for way, t in times.items()]
                )
                crowd(address, server.pid, asked, collection)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
