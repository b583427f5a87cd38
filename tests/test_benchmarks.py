"""Each benchmark, run from start to end at a tiny size. Its figures mean nothing there, but it must reach them."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import ray_cluster
from helpers import DATA, ROOT
from PIL import Image
from tiny_models import import_or_skip

import pliant
from benchmarks import ground_sets
from benchmarks.common import DEFAULT_MODEL_DIM, read_csv, write_csv
from pliant._review.first_objects import GuessParameters
from pliant._store import vector_cache
from pliant._studies.composition import sweeps

WHOLE = 1  # the step that keeps all of a data set's images
QUERIES_OF_A_KIND = 3
TABLE = re.compile(r"^\|( --- \|)+\n\| .*\d", re.MULTILINE)  # a table's rule, and a first row with a figure


@dataclass(frozen=True)
class Tiny:
    """How to make a benchmark tiny, and how many tables it prints.

    Attributes
    ----------
    sizes
        New values for constants. A name with no module is one of the benchmark's own.
    steps
        The data sets that it sees, each with the step between the images that are kept. With none, it sees all.
    prepare
        Does what a constant cannot. It takes the benchmark's module and `monkeypatch`.
    """

    tables: int
    sizes: dict = field(default_factory=dict)
    steps: dict = field(default_factory=dict)
    arguments: tuple = ()
    prepare: Callable | None = None


def fewer_uniform_vectors(arithmetic, monkeypatch):
    script = arithmetic._UNIFORMITY_SCRIPT.replace(str(arithmetic.PATTERNNET_IMAGES), "100")
    monkeypatch.setattr(arithmetic, "_UNIFORMITY_SCRIPT", script)


def stored_vectors_at_both_dates(change, monkeypatch):
    """Embedding the images of the later date would take minutes."""
    monkeypatch.setattr("benchmarks.change_sets._later_vectors", lambda name, _: np.load(DATA / name / "vectors.npy"))


def fewer_combinations(composition, monkeypatch):
    whole = composition.mit_states_labels()
    attributes = sorted({attribute for attribute, _ in whole.train})[:10]
    train = [pair for pair in whole.train if pair[0] in attributes][::20]
    objects = {thing for _, thing in train}
    test = [pair for pair in whole.test if pair[0] in attributes and pair[1] in objects]
    test *= 2  # the bare product needs as many images as combinations
    monkeypatch.setattr(composition, "mit_states_labels", lambda: composition.SplitLabels(train, test))


def needs_the_baselines(indexing, monkeypatch):
    import_or_skip("transformers")
    if not importlib.util.find_spec("onnxruntime"):  # not imported, since it reports its use unless told not to
        pytest.skip("needs the extra `bench`, which `make test-full` installs")


def needs_the_other_checkers(checks, monkeypatch):
    if not importlib.util.find_spec("cleanlab"):
        pytest.skip("needs the extra `bench`, which `make test-full` installs")


def one_install(install, monkeypatch):
    """Both columns are of one commit, so it is installed once."""
    measure = install.measure
    figures = {}

    def measure_once(commit, work):
        if commit not in figures:
            figures[commit] = measure(commit, work)
        return figures[commit]

    monkeypatch.setattr(install, "measure", measure_once)


def needs_a_network_namespace(on_ray, monkeypatch):
    trial = ["sh", "-c", '"$@"', "-", *ray_cluster.isolated("true")]  # through sh, in case unshare is missing
    if subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this machine cannot make a network namespace (unshare and ip)")


def shorter_studies(papers, monkeypatch):
    import_or_skip("torch")
    from pliant._studies.arithmetic import tirg

    monkeypatch.setattr(tirg, "TRAINING_STEPS", 2)
    monkeypatch.setattr(sweeps, "_DRAWS", 1)
    monkeypatch.setattr(pliant, "arithmetic_study", partial(pliant.arithmetic_study, resamples=20))
    shorter = partial(pliant.composition_study, best_of=1, resamples=20)
    monkeypatch.setattr(pliant, "composition_study", shorter)


def two_images_of_each_ground(module, monkeypatch):
    """Cut two images of each set down to a few tiles, and keep their collections out of the cache."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["PLIANT_CACHE"]))
    for source in (DATA / "ground").iterdir():
        target = folder / "ground" / source.name
        for part in filter(Path.is_dir, source.iterdir()):
            (target / part.name).mkdir(parents=True)
            for file in sorted(part.iterdir())[: 6 if source.name == "pools" else 2]:
                Image.open(file).crop((0, 0, 512, 512 if source.name != "pools" else 256)).save(
                    target / part.name / file.name
                )
        for file in filter(Path.is_file, source.iterdir()):
            shutil.copyfile(file, target / file.name)
    monkeypatch.setattr("benchmarks.common.DATA", folder)
    monkeypatch.setattr("benchmarks.ground_sets.cache_folder", lambda: folder)
    monkeypatch.setattr("pliant._review.first_cells._PLACES", 4)
    monkeypatch.setattr("pliant._review.first_objects.PARAMETERS", GuessParameters(embedded=4))
    monkeypatch.setattr("pliant._review.objects._ZOOMS", (1,))

    boxes = ground_sets.GroundSet.boxes
    monkeypatch.setattr(
        ground_sets.GroundSet, "boxes", lambda *given: {key: own[own[:, 3] < 256] for key, own in boxes(*given).items()}
    )


def half_of_the_tiles_changed(real_change, monkeypatch):
    """Among so few real tiles every search would fail, and a confidence needs both outcomes."""
    two_images_of_each_ground(real_change, monkeypatch)
    true = real_change.relevant_tiles
    monkeypatch.setattr(
        real_change, "relevant_tiles", lambda own: {key: number % 2 == 0 for number, key in enumerate(true(own))}
    )


def needs_torch(startup, monkeypatch):
    import_or_skip("torch")


def only_the_default_model(models, monkeypatch):
    monkeypatch.delitem(models.VARIANTS, "SigLIP 2")


def index_of_few_vectors(loads, monkeypatch):
    """The benchmark deletes an approximate index, which only a large collection would have."""
    monkeypatch.setattr(vector_cache, "LARGE", (loads.CHANGED_VECTORS - 1) * DEFAULT_MODEL_DIM)


def two_settings(fit_weights, monkeypatch):
    monkeypatch.setattr(fit_weights, "SETTINGS", dict(list(fit_weights.SETTINGS.items())[:2]))


SMALL_SUITE = {"suite/pacs": WHOLE, "suite/leaves": WHOLE, "suite/ucm-tags": WHOLE}
SMALL_MOSAICS = {
    "SETS": ("ucm",),
    "CONFIDENCE_MOSAICS": 5,
    "change_sets.COLUMNS": 6,
    "change_sets.ROWS": 5,
    "change_sets._KEPT_CELLS": {"YY": 2, "XX": 2},
    "change_sets._OTHER_CHANGES": {"?Y": 1, "X?": 1, "??": 1},
}
SMALL_GROUND = {
    "CHANGE_SETS": ("airchange",),
    "OBJECT_SETS": ("pools",),
    "ground.OBJECT_ANSWERS": 2,
    "ground.OBJECT_ROUNDS": 1,
}
BENCHMARKS = {
    "cell_speed": Tiny(2, {"COSTED_SIDE": 2, "SIDES": (2,), "VECTOR_COUNT": 500, "ROUNDS": 2}),
    "ground": Tiny(3, SMALL_GROUND, prepare=two_images_of_each_ground),
    "ground_audits": Tiny(2, SMALL_GROUND | {"RUNS": 2, "IMAGE_DRAWS": 2}, prepare=two_images_of_each_ground),
    "real_change": Tiny(2, {"SEARCHES": 100}, arguments=([],), prepare=half_of_the_tiles_changed),
    "named_change": Tiny(
        1,
        {
            "SEEDS": (0,),
            "SIDE": 2,
            "TILES_A_CHANGE": 1,
            "WAS": {"forest": "forest"},
            "IS": {"houses": "denseresidential"},
        },
    ),
    "areas": Tiny(1, {"RUNS": 2}),
    "arithmetic": Tiny(1, steps={"ucm": 50}, prepare=fewer_uniform_vectors),
    "audits": Tiny(
        1,
        {"RUNS": 1, "AUDIT_SIZE": 20, "TAUGHT": 4, "_RARE_TAGS": ("airplane",)}
        | {"TAG_SETS": ("ucm-tags",), "FACTOR_SETS": ("pacs",)},
        {"suite/ucm-tags": 7, "suite/pacs": 7},
    ),
    "baselines": Tiny(1, steps={"suite/pacs": WHOLE}),
    "catalogue": Tiny(2, {"SEEDS": (10,), "PLANTED": 5, "SYNTHETIC_SIZES": (500,), "PLANTED_COPIES": 10}),
    "change": Tiny(
        2, SMALL_MOSAICS | {"MOSAICS": 1, "SCENE_MOSAICS": 1}, arguments=([],), prepare=stored_vectors_at_both_dates
    ),
    "checks": Tiny(
        1,
        {"SETS": {"pacs": "object", "leaves": "crop"}, "IMAGES": 60, "PLANTED": 1, "STRAYS": 1},
        prepare=needs_the_other_checkers,
    ),
    "composition": Tiny(
        2,
        {
            "TIMED_SOLVES": 2,
            "CGQA_ATTRIBUTES": 10,
            "composition_sets._CGQA_OBJECTS": 40,
            "composition_sets._CGQA_TEST_IMAGES": 400,
        },
        prepare=fewer_combinations,
    ),
    "copies": Tiny(2, {"SETS": ("suite/pacs",), "PHOTOS_FOR_EACH_EDIT": 1, "NEIGHBOUR_PAIRS": 3}),
    "edits": Tiny(
        2,
        {"SETS_WITH_PROBES": ("eurosat",), "sets._MOSAICS_PER_COMBINATION": 2},
        {"apparel": 10, "ucm": WHOLE, "eurosat": 20},
    ),
    "fit_vocabulary": Tiny(2, {"term_weights.MAX_EVALUATIONS": 3}, SMALL_SUITE),
    "fit_weights": Tiny(2, {"term_weights.MAX_EVALUATIONS": 3, "RARE_WORDS": 1}, SMALL_SUITE, prepare=two_settings),
    "indexing": Tiny(1, {"DEFAULT_FILE_COUNT": 3}, prepare=needs_the_baselines),
    "install": Tiny(1, {"FIRST_RELEASE": "HEAD"}, prepare=one_install),
    "kernels": Tiny(1, {"BATCH_SIZE": 1, "REPEATS": 1, "PEAK_MATRIX_SIDE": 256}),
    "large": Tiny(
        2,
        {"SMALL": 200, "MEDIUM": 300, "LARGE": 400, "PROCESS_REPEATS": 1}
        | {"QUERY_COUNT": 3, "EXACT_QUERIES": range(3), "FAISS_QUERIES": range(3)},
    ),
    "loads": Tiny(
        4,
        {"QUERIES": 4, "QUERIED_VECTORS": 300, "CHANGED_VECTORS": 3_000, "REPEATS": 1}
        | {"COPIES": (3,), "FITTED_DIMENSIONS": (32,)},
        prepare=index_of_few_vectors,
    ),
    "memory": Tiny(1, {"FILE_COUNTS": (4, 8)}),
    "models": Tiny(1, steps={"suite/pacs": 25}, prepare=only_the_default_model),
    "on_ray": Tiny(1, steps={"ucm": 700}, prepare=needs_a_network_namespace),
    "papers": Tiny(
        11,
        {"MODELS": ("siglip-b16",), "PROBED_SETS": ("eurosat",), "TEMPLATES": {"suite/pacs": "a {style} {object}"}},
        {"eurosat": 20, "suite/pacs": 5},
        prepare=shorter_studies,
    ),
    "review_speed": Tiny(1, {"VECTOR_COUNT": 500, "ROUNDS": 1}),
    "reviews": Tiny(
        3,
        {"SEEDS": (10,), "FACTOR_STEPS": (0, 10), "TAG_STEPS": (0, 5)}
        | {"TAG_SETS": ("ucm-tags",), "FACTOR_SETS": ("pacs",)},
        {"suite/ucm-tags": 7, "suite/pacs": 7, "suite/apparel": 10},
    ),
    "scenes": Tiny(2, {"MOSAIC_TILES_PER_SIDE": 2, "SCENE_SIDES": (500,)}),
    "sentences": Tiny(1),
    "startup": Tiny(1, {"VECTOR_COUNT": 100}, arguments=(1,), prepare=needs_torch),
    "suite": Tiny(
        1,
        {"_NAMED_IMAGES": 3, "SIZES": (100,), "calibrate.SIZES": (100,)},
        SMALL_SUITE | {"suite/set-cards": WHOLE},  # so that a composer can be calibrated with any set left out
    ),
    "sure_and_wrong": Tiny(1, {"RUNS": 2}),
    "teaching": Tiny(
        1,
        {"SEEDS": (10,), "ANSWERS": 5, "TAG_SETS": ("scenes-tags",), "FACTOR_SETS": ("pacs",)},
        {"suite/scenes-tags": 7, "suite/pacs": 7},
    ),
    "warm": Tiny(3, {"VECTOR_COUNT": 500, "QUERY_COUNT": 2, "CLIENT_COUNT": 2, "LOAD_SECONDS": 3}),
}


def write_part_of_set(source, target, step):
    """Write a data set with every `step`th image, and with a few queries of each kind and their examples."""
    target.mkdir(parents=True)
    examples = set()
    for table in ("queries.csv", "edits.csv", "probes.csv"):
        if (source / table).exists():
            queries = first_of_each_kind(read_csv(source / table))
            write_rows(target / table, queries)
            examples |= {query.get("image") for query in queries}

    labels = read_csv(source / "labels.csv")
    kept = [number for number, row in enumerate(labels) if number % step == 0 or row["image"] in examples]
    write_rows(target / "labels.csv", [labels[number] for number in kept])
    np.save(target / "vectors.npy", np.load(source / "vectors.npy")[kept])
    if step == WHOLE:
        (target / "images").symlink_to(source / "images")
    elif (source / "images").exists():
        for image in (labels[number]["image"] for number in kept):
            (target / "images" / image).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / "images" / image, target / "images" / image)


def first_of_each_kind(queries):
    seen = Counter()
    kept = []
    for query in queries:
        seen[query.get("kind")] += 1
        if seen[query.get("kind")] <= QUERIES_OF_A_KIND:
            kept.append(query)
    return kept


def write_rows(path, rows):
    write_csv(path, list(rows[0]), [list(row.values()) for row in rows])


@pytest.fixture
def shrink(data, tmp_path, monkeypatch):
    """Gives a benchmark's module, with the sizes and the data of a `Tiny`."""

    def shrunk(name, tiny):
        module = importlib.import_module(f"benchmarks.{name}")
        for constant, value in tiny.sizes.items():
            monkeypatch.setattr(f"benchmarks.{constant}" if "." in constant else f"{module.__name__}.{constant}", value)
        for data_set, step in tiny.steps.items():
            write_part_of_set(data / data_set, tmp_path / "data" / data_set, step)
        if tiny.steps:
            monkeypatch.setenv("PLIANT_DATA", str(tmp_path / "data"))
            monkeypatch.setattr("benchmarks.common.DATA", tmp_path / "data")
            monkeypatch.setattr("benchmarks.embedded.DATA", tmp_path / "data")
        if tiny.prepare:
            tiny.prepare(module, monkeypatch)
        return module

    monkeypatch.chdir(ROOT)
    for module in ("embedded", "sets"):  # or a tiny set would stay in the cache, for tests that need the whole
        monkeypatch.setattr(f"benchmarks.{module}.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("sys.argv", ["benchmark"])
    with mock.patch.dict(os.environ):  # some benchmarks change it
        yield shrunk


def test_no_benchmark_is_left_out():
    programs = {path.stem for path in (ROOT / "benchmarks").glob("*.py") if '== "__main__"' in path.read_text("utf-8")}
    run_by_others = {"__main__", "embedded", "indexing_baselines"}
    assert programs - run_by_others == {*BENCHMARKS, "calibrate", "cell_basis", "word_vectors"}


@pytest.mark.full
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_prints_its_tables(name, shrink, capfd):
    tiny = BENCHMARKS[name]
    shrink(name, tiny).main(*tiny.arguments)
    assert len(TABLE.findall(capfd.readouterr().out)) == tiny.tables


@pytest.mark.full
def test_a_calibration_is_renewed(shrink, tmp_path):
    target = tmp_path / "new.calibration"
    sizes = {"SHIPPED": {"siglip-b16": target}, "SIZES": (100,)}
    shrink("calibrate", Tiny(0, sizes, {"suite/pacs": WHOLE})).main()
    assert "lexicon" in json.loads(target.read_bytes())["methods"]


@pytest.mark.full
def test_the_confidence_of_change_is_renewed(shrink, tmp_path):
    target = tmp_path / "new.json"
    target.write_text("{}")
    sizes = SMALL_MOSAICS | {"change.search.SHIPPED": target}
    shrink("change", Tiny(0, sizes, prepare=stored_vectors_at_both_dates)).main(["--fit"])
    assert [bool(fitted["coefficients"]) for fitted in json.loads(target.read_bytes()).values()] == [True, True]


@pytest.mark.full
def test_the_word_vectors_are_renewed(shrink, tiny, tmp_path):
    target = tmp_path / "new.npz"
    sizes = {"SHIPPED_VECTORS": {tiny: target}, "all_texts": lambda: ["red", "boat"]}
    shrink("word_vectors", Tiny(0, sizes)).renew(tiny)
    assert np.load(target)["vectors"].shape == (2, 32)


def test_the_runner_names_the_benchmarks_that_failed():
    done = subprocess.run([sys.executable, "-m", "benchmarks", "absent"], cwd=ROOT, capture_output=True, text=True)
    assert done.stderr.endswith("These did not finish: absent.\n")


@pytest.mark.full
def test_the_axes_of_the_cells_are_renewed(shrink, tmp_path):
    shrink("cell_basis", Tiny(0, {"BASIS": tmp_path / "basis.npz", "IMAGES": {"ucm": 4}})).main()
    assert np.load(tmp_path / "basis.npz")["last"].shape == (384, 96)
