"""Pliant's own graphs, exact and fast, against transformers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
from helpers import modules_after, picture, python, unit

import pliant
from pliant import PliantError
from pliant._base.installs import distribution_name
from pliant._encoders import kernels
from pliant._encoders.converted import converted_model, fast_model
from pliant._encoders.encoder import Encoder
from pliant._encoders.graphs import fast, layers
from pliant._encoders.graphs.build import build
from pliant._encoders.graphs.checkpoint import Checkpoint, UnsupportedModelError
from pliant._encoders.graphs.exact import image_graph
from pliant._encoders.graphs.families import read_image_network
from pliant._encoders.graphs.fast import Tokens, merge, rotated
from pliant._encoders.graphs.network import Linear
from pliant._encoders.graphs.text import TextTower
from pliant._encoders.privacy import import_openvino
from pliant._encoders.registry import resolve
from pliant._encoders.tokenizer import PortableTokenizer, token_matrix
from pliant._store.database import Database

FAMILIES = [tiny_models.write_clip, tiny_models.write_siglip, tiny_models.write_siglip2]
TEXTS = ["A red boat!", "  the  LAZY dog's 2 boxes", "crème brûlée", "a", "more texts than are run at once"]


def run(model, inputs):
    return import_openvino().Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]


def run_layer(layer, values):
    given = layers.ops.parameter(values.shape, np.float32)
    return run(import_openvino().Model([layer(given)], [given]), values)


def pixels_for(preprocess):
    return np.stack([preprocess.pixels(picture(seed, (70, 50))) for seed in range(3)])


def edit_json(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def with_unknown_activation(tiny, tmp_path):
    """A copy of the tiny model for which Pliant has no graph."""
    folder = shutil.copytree(tiny, tmp_path / "traced")
    edit_json(folder / "config.json", lambda config: config["vision_config"].update(hidden_act="relu"))
    return folder


def assert_builds_what_transformers_runs(folder, target):
    from pliant._encoders.run_torch import TorchRuntime

    spec = resolve(str(folder))
    target.mkdir()
    card, context = build(spec, target)
    reference = TorchRuntime(spec, "cpu")
    assert not card.contradicts(reference.card)
    assert (card.logit_scale, context) == (pytest.approx(reference.card.logit_scale), reference.context)

    pixels = pixels_for(card.preprocess)
    expected = reference.image_runner(bulk=False, fast=False)(pixels)
    np.testing.assert_allclose(run(target / "image.xml", pixels), expected, atol=2e-4)
    tokens = token_matrix(TEXTS, PortableTokenizer.load(target), context)
    assert np.array_equal(tokens, token_matrix(TEXTS, reference.tokenize, context))
    np.testing.assert_allclose(TextTower.load(target)(tokens), reference.embed_tokens(tokens), atol=2e-4)


@pytest.mark.parametrize("write", FAMILIES)
@pytest.mark.parametrize(
    "variant", [{}, {"dtype": "bfloat16", "shard_size": "30KB"}, {"dtype": "float16", "hidden_act": "gelu"}]
)
def test_the_graphs_compute_what_transformers_does(tmp_path, write, variant):
    assert_builds_what_transformers_runs(tiny_models.deepen(write(tmp_path / "model"), **variant), tmp_path / "built")


def test_the_files_of_the_first_clip_releases(tiny, tmp_path):
    folder = tiny_models.deepen(shutil.copytree(tiny, tmp_path / "model"))
    edit_json(folder / "config.json", lambda config: config["text_config"].update(eos_token_id=2))
    (folder / "processor_config.json").unlink()
    old_style = {"feature_extractor_type": "CLIPFeatureExtractor", "size": 40, "crop_size": 32}
    (folder / "preprocessor_config.json").write_text(json.dumps(old_style))
    assert_builds_what_transformers_runs(folder, tmp_path / "built")


@pytest.mark.parametrize(
    ("file", "change", "reason"),
    [
        ("config.json", lambda config: config.update(model_type="align"), "of the type align"),
        ("config.json", lambda config: config["vision_config"].update(hidden_act="relu"), "activation is relu"),
        ("config.json", lambda config: config["text_config"].update(num_attention_heads=5), "not as a SigLIP's"),
        ("processor_config.json", lambda config: config["image_processor"].update(do_rescale=False), "unusual way"),
        ("tokenizer_config.json", lambda config: config.update(tokenizer_class="BertTokenizer"), "BertTokenizer"),
        ("tokenizer.json", lambda config: config.update(normalizer=None), "incomplete"),
        ("config.json", lambda config: config["text_config"].update(eos_token_id=7), "different end tokens"),
    ],
)
def test_what_is_not_understood_is_left_to_transformers(tiny, tmp_path, file, change, reason):
    folder = shutil.copytree(tiny, tmp_path / "model")
    edit_json(folder / file, change)
    with pytest.raises(UnsupportedModelError, match=reason):
        build(resolve(str(folder)), tmp_path)


def test_truncated_weights_are_called_damaged(tiny, tmp_path):
    weights = shutil.copytree(tiny, tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(PliantError, match="are damaged"):
        Encoder.for_model(str(weights.parent))


def test_a_first_run_imports_neither_torch_nor_transformers(tiny, images, tmp_path, own_cache):
    modules = modules_after("index", images, "-c", tmp_path / "c", "--model", tiny, "--fast")
    assert "openvino" in modules
    assert not modules & {"torch", "transformers"}


def test_without_torch_what_needs_it_names_the_install_command(tiny, tmp_path):
    traced = with_unknown_activation(tiny, tmp_path)
    code = """
import sys, tempfile
sys.modules.update(torch=None, transformers=None)
import pliant
for model, runtime in [(sys.argv[2], "auto"), (sys.argv[3], "auto"), (sys.argv[2], "cuda"), ("clip-b32", "auto")]:
    try:
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
            print(pliant.Collection.create(folder, model, runtime=runtime).embed_texts(["new words"]).shape)
    except pliant.PliantError as error:
        print(error)
"""
    done = python(code, tmp_path, tiny, traced)
    works, other_model, gpu, of_open_clip = done.stdout.splitlines()
    assert works == "(1, 32)"
    assert "its activation is relu" in other_model
    assert all(f'pip install "{distribution_name()}[torch]"' in line for line in (other_model, gpu))
    assert f'pip install "{distribution_name()}[open-clip]"' in of_open_clip


@pytest.mark.parametrize("capabilities", [[], ["WINOGRAD"]])
def test_tuning_for_a_cpu_changes_the_graph_and_not_its_result(tmp_path, capabilities, monkeypatch):
    monkeypatch.setattr(kernels.platform, "machine", lambda: "AMD64")
    spec = resolve(str(tiny_models.write_siglip(tmp_path / "model")))
    preprocess = converted_model(spec).card.preprocess
    model = image_graph(read_image_network(Checkpoint(spec)), preprocess)
    before = run(model, pixels_for(preprocess))
    kernels.tune_float32(model, capabilities, bulk=True)
    assert ("Clamp" if capabilities else "Sigmoid") in {node.get_type_name() for node in model.get_ops()}
    np.testing.assert_allclose(run(model, pixels_for(preprocess)), before, atol=1e-4)


@pytest.mark.parametrize("write", FAMILIES[:2])
def test_rotating_a_network_keeps_its_features(tmp_path, write):
    spec = resolve(str(tiny_models.deepen(write(tmp_path / "model"))))
    preprocess = converted_model(spec).card.preprocess
    network = read_image_network(Checkpoint(spec))
    turned = rotated(network)
    assert not np.allclose(turned.blocks[0].attention.output.weight, network.blocks[0].attention.output.weight)
    features = [run(image_graph(one, preprocess), pixels_for(preprocess)) for one in (network, turned)]
    np.testing.assert_allclose(*features, atol=2e-4)


@pytest.mark.parametrize(
    ("apply", "prepare"),
    [
        (fast.linear_after_norm, lambda x: x),
        (fast.linear_of_any, lambda x: x * np.logspace(-2, 3, 6)[:, None]),
        (fast.linear_after_activation, lambda x: np.maximum(x * np.logspace(0, 3, 6)[:, None], -0.17)),
    ],
)
def test_an_int8_layer_is_near_the_exact_one_for_every_token(apply, prepare):
    rng = np.random.default_rng(0)
    values = prepare(rng.normal(size=(2, 6, 64))).astype(np.float32)
    layer = Linear(rng.normal(size=(48, 64)).astype(np.float32), rng.normal(size=48).astype(np.float32))
    product = values @ layer.weight.T
    errors = run_layer(lambda x: apply(x, layer), values) - layer.bias - product
    assert np.max(np.linalg.norm(errors, axis=-1) / np.linalg.norm(product, axis=-1)) < 0.03


def test_merging_averages_the_most_alike_by_their_sizes():
    first, second, third = np.eye(3, dtype=np.float32)
    values = np.array([[first, third, second, 3 * second], [first, 3 * first, second, third]])

    def merged(x):
        return merge(Tokens(x, 4), x, 1)

    expected = [[first, 2 * second, third], [2 * first, second, third]]
    np.testing.assert_allclose(run_layer(lambda x: merged(x).values, values), expected)
    assert run_layer(lambda x: merged(x).sizes, values)[..., 0].tolist() == [[1, 2, 1], [2, 1, 1]]

    def merged_twice(x):
        once = merge(Tokens(x, 6), x, 1)
        return merge(once, once.values, 1).values

    alike = np.array([[first, 3 * first, second, 8 * first + third, third, -second]])
    np.testing.assert_allclose(run_layer(merged_twice, alike)[0, 0], 4 * first + third / 3, rtol=1e-5)


def test_a_collection_keeps_its_mode(cli, tiny, images, tmp_path):
    fast = ["-c", tmp_path / "fast"]
    assert cli("index", images, *fast, "--model", tiny, "--fast").status == 0
    assert "fast mode" in cli("info", *fast).out
    exact = pliant.Collection.create(tmp_path / "exact", tiny)
    exact.index(images)
    assert not exact.info()["fast"]
    assert "keeps one kind" in cli("index", "-c", exact.path, "--fast").err

    moved = pliant.Collection.open(tmp_path / "fast", shutil.copytree(tiny, tmp_path / "moved"))
    assert 0.9 < np.sum(moved.vectors * exact.vectors, axis=1).min() < 0.99999
    np.testing.assert_allclose(moved.embed_images([images / moved.ids[0]]), moved.vectors[:1], atol=5e-3)
    np.testing.assert_allclose(moved.embed_texts(TEXTS), exact.embed_texts(TEXTS), atol=1e-6)

    moved.export(tmp_path / "out.npz")
    cli("import", "-c", tmp_path / "again", tmp_path / "out.npz")
    assert pliant.Collection.open(tmp_path / "again").info()["fast"]
    assert "made in fast mode" in cli("import", "-c", exact.path, tmp_path / "out.npz", "--replace").err
    cli("check", *fast, "--repair", tmp_path / "repaired", "--model", tiny)
    assert pliant.Collection.open(tmp_path / "repaired").info()["fast"]


def test_torch_has_no_fast_mode(tiny, tmp_path):
    tiny_models.import_or_skip("torch")
    fast = pliant.Collection.create(tmp_path / "fast", tiny, fast=True)
    with pytest.raises(PliantError, match="only OpenVINO"):
        pliant.Collection.open(fast.path, runtime="torch-cpu").embed_images([picture(0)])


def test_a_model_with_no_fast_mode_makes_no_collection(tiny, tmp_path):
    tiny_models.import_or_skip("torch")  # without it, these models cannot be run at all
    traced = with_unknown_activation(tiny, tmp_path)
    for model in (traced, "clip-b32", "external:mine"):
        with pytest.raises(PliantError, match="has no fast mode"):
            pliant.Collection.create(tmp_path / "c", model, fast=True)
    assert not (tmp_path / "c").exists()


def test_a_damaged_fast_graph_is_made_again(tiny):
    before = Encoder.for_model(tiny, fast=True).embed_image(picture(0))
    spec = resolve(tiny)
    weights = fast_model(spec, converted_model(spec)).folder / "image.bin"
    size = weights.stat().st_size
    weights.unlink()
    weights.write_bytes(bytes(size))
    np.testing.assert_allclose(Encoder.for_model(tiny, fast=True).embed_image(picture(0)), unit(before), atol=1e-5)


def test_a_collection_of_a_repository_that_has_since_got_a_short_name_keeps_its_fingerprint(tmp_path):
    spec = resolve("siglip2-b16")
    card = replace(spec.card, name=spec.weights, fingerprint=tuple(np.eye(2, spec.dim).ravel().tolist()))
    Database.create(tmp_path / "c", card)
    for name in (spec.weights, spec.name):
        assert pliant.Collection.open(tmp_path / "c", name).workspace.card() == card
