"""An encoder on its default runtime: its converted files, its caches of texts, and its privacy."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import picture, python

from pliant import PliantError
from pliant._base.model import same_fingerprint
from pliant._encoders import encoder, runtime_pool
from pliant._encoders.converted import converted_model
from pliant._encoders.encoder import Encoder
from pliant._encoders.registry import resolve
from pliant._encoders.run_openvino import OpenVinoRuntime
from pliant._store.text_cache import TextCache

TEXTS = ["A red boat!", "the lazy dog's 2 boxes"]
IMAGES = [picture(0, (70, 50)), picture(1, (32, 96))]


@pytest.mark.parametrize("name", ["image.bin", "text.json", "tokenizer.model", "manifest.json"])
def test_a_damaged_conversion_is_made_again(tiny, name):
    before = Encoder.for_model(tiny)
    image = before.embed_image(IMAGES[0])
    text = before._embed_new(TEXTS, bulk=False)
    path = converted_model(resolve(tiny)).folder / name
    size = path.stat().st_size
    path.unlink()
    path.write_bytes(bytes(size))
    after = Encoder.for_model(tiny)
    np.testing.assert_allclose(after.embed_image(IMAGES[0]), image, atol=1e-5)
    np.testing.assert_allclose(after._embed_new(TEXTS, bulk=False)[TEXTS[0]], text[TEXTS[0]], atol=1e-5)


@pytest.mark.parametrize("is_running", [False, True])
def test_weights_with_a_few_wrong_bytes_give_no_vector(tiny, is_running):
    running = Encoder.for_model(tiny)
    expected = running._embed_new(TEXTS, bulk=False)
    path = converted_model(resolve(tiny)).folder / "text.bin"
    sound = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(len(sound) // 2)
        file.write(bytes(4096))

    found = (running if is_running else Encoder.for_model(tiny))._embed_new(TEXTS, bulk=False)
    np.testing.assert_allclose([*found.values()], [*expected.values()], atol=1e-5)
    assert path.read_bytes() == sound


def test_cached_text_needs_no_model_and_a_damaged_cache_is_harmless(tiny, monkeypatch):
    first = Encoder.for_model(tiny)
    vectors = first.embed_texts(TEXTS)
    with monkeypatch.context() as patch:
        patch.setattr(runtime_pool, "_start_runtime", lambda *_: pytest.fail("the model was loaded"))
        assert np.array_equal(Encoder(first.card).embed_texts(TEXTS[::-1]), vectors[::-1])
    for path in Path(os.environ["PLIANT_CACHE"], "texts").iterdir():
        path.write_bytes(b"rubbish" * 1000)
    np.testing.assert_allclose(Encoder(first.card).embed_texts(TEXTS), vectors, atol=1e-6)


def test_a_recent_text_does_not_wait_for_a_busy_model(tiny, monkeypatch):
    shared = Encoder.for_model(tiny)
    vectors = shared.embed_texts(TEXTS)
    running = threading.Event()
    may_finish = threading.Event()

    def run_slowly(runtime, tokens):
        running.set()
        may_finish.wait(60)
        raise PliantError("stopped by the test")

    monkeypatch.setattr(OpenVinoRuntime, "embed_tokens", run_slowly)
    with ThreadPoolExecutor(2) as pool:
        try:
            pool.submit(shared.embed_texts, ["in no cache"])
            assert running.wait(30)
            assert np.array_equal(pool.submit(shared.embed_texts, TEXTS).result(timeout=10), vectors)
        finally:
            may_finish.set()


def test_the_least_recently_used_text_leaves_memory_first(tiny, monkeypatch):
    monkeypatch.setattr(encoder, "_MAX_RECENT_TEXTS", 2)
    small = Encoder.for_model(tiny)
    for text in ("a", "b", "a", "c"):
        small.embed_texts([text])
    small.embed_texts(["d", "e", "f"])  # too many to keep, so they push nothing out

    read_from_disk = []
    read = TextCache.get

    def recording_read(cache, texts):
        read_from_disk.extend(texts)
        return read(cache, texts)

    monkeypatch.setattr(TextCache, "get", recording_read)
    for text in ("a", "c", "b"):
        small.embed_texts([text])
    assert read_from_disk == ["b"]


def test_fingerprints_must_agree_in_length_and_in_both_halves():
    fingerprint = (1.0, 0.0, 0.0, 1.0)
    assert same_fingerprint(fingerprint, np.array([1, 0.001, 0, 1], np.float32))
    assert not same_fingerprint(fingerprint, (0.0, 1.0, 0.0, 1.0))
    assert not same_fingerprint(fingerprint, (1.0, 0.0, 1.0, 0.0))
    assert not same_fingerprint(fingerprint, (1.0, 0.0, 0.0, np.nan))
    assert not same_fingerprint(fingerprint, (1.0, 1.0))


def test_nothing_is_reported_to_anyone(tiny, images, tmp_path):
    """Convert, index and search in a process that records, and refuses, every use of the network."""
    code = """
import json, sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        attempts.append(event)
        raise OSError("refused by the test")
sys.addaudithook(refuse)
import pliant
collection = pliant.Collection.create(sys.argv[1], sys.argv[2])
collection.index(sys.argv[3])
collection.search(plus="words")
import huggingface_hub.constants as hub
print(json.dumps([attempts, bool(sys.modules.get("openvino_telemetry")), hub.HF_HUB_DISABLE_TELEMETRY]))
"""
    home = tmp_path / "home"
    home.mkdir()
    settings = {key: value for key, value in os.environ.items() if key != "CI" and "TELEMETRY" not in key}
    settings |= {"HOME": str(home), "PLIANT_CACHE": str(tmp_path / "cache")}
    done = python(code, tmp_path / "c", tiny, images, env=settings)
    assert done.stdout, done.stderr
    network_attempts, openvino_telemetry_loaded, hub_telemetry_disabled = json.loads(done.stdout)
    assert network_attempts == []
    assert openvino_telemetry_loaded is False
    assert hub_telemetry_disabled is True
    assert not (home / "intel").exists()
