"""Reading the labels of the composition benchmarks."""

import json
from collections import Counter

import numpy as np
import pytest
from tiny_models import import_or_skip

import pliant
from pliant import PliantError
from pliant._compose.design import Design
from pliant._estimator.labelled import LabelledImages, prompt_texts
from pliant._io.datasets.layouts import read_layout


def random_collection(folder, ids):
    """Return a collection that has these ids, with random vectors instead of images."""
    collection = pliant.Collection.create(folder, "external:random")
    collection.add_vectors(np.random.default_rng(0).normal(1, 1, size=(len(ids), 8)), ids)
    return collection


@pytest.mark.parametrize(
    ("name", "split_sizes", "factor_sizes", "seen_pairs"),
    [
        ("ut-zappos", {"train": 22_998, "val": 3_214, "test": 2_914}, [16, 12], 83),
        ("mit-states", {"train": 30_338, "val": 10_420, "test": 12_995}, [115, 245], 1262),
    ],
)
@pytest.mark.full
def test_the_pair_benchmarks_match_images_as_their_zips_name_them(
    data, tmp_path, name, split_sizes, factor_sizes, seen_pairs
):
    paths = [example.paths[-1] for example in read_layout(data / "layouts" / name).examples]
    if name == "mit-states":
        ids = ["release_dataset/images/" + path.replace("_", " ", 1) for path in paths]
    else:
        ids = ["ut-zap50k-images/" + path for path in paths]
    labelled = LabelledImages.of(random_collection(tmp_path / "c", ids), data / "layouts" / name)
    assert labelled.ids == ids
    assert Counter(labelled.splits) == split_sizes
    training = labelled.training()
    assert [len(words) for words in training.design.primitives] == factor_sizes
    assert len(training.observed) == seen_pairs


def test_vsr_captions_give_the_triples_that_the_other_split_spells_out(data, tmp_path, cli):
    parsed = read_layout(data / "layouts/vsr").examples
    subjects, relations, objects = zip(*(example.labels for example in parsed), strict=True)
    assert len(set(subjects)) == 76
    assert len(set(relations)) == 63
    assert len(set(objects)) == 75

    triples = {(*example.paths, *example.labels) for example in parsed}
    for line in (data / "layouts/vsr/zeroshot/train.jsonl").read_text().splitlines():
        row = json.loads(line)
        if row["label"] and row["caption"].startswith(f"The {row['subj']} "):
            assert (row["image"], row["subj"], row["relation"], row["obj"]) in triples

    collection = random_collection(tmp_path / "c", sorted({example.paths[0] for example in parsed}))
    assert len(collection) < len(parsed)
    result = cli("evaluate", "-c", collection.path, "--labels", data / "layouts/vsr", "--method", "gde", "--json")
    closed_world, open_world = json.loads(result.out)
    split_sizes = Counter(example.split for example in parsed)
    assert closed_world["images"] + closed_world["left_out"] == split_sizes["test"]
    assert closed_world["left_out"] > 0
    assert list(open_world["figures"])[:3] == ["accuracy:subject", "accuracy:relation", "accuracy:object"]


def test_vsr_without_is_and_broken_layouts(tmp_path):
    with pytest.raises(PliantError, match="not a benchmark's folder"):
        read_layout(tmp_path)

    row = {"image": "a.jpg", "caption": "The car contains the teddy bear.", "relation": "contains", "label": 1}
    for name in ("train", "dev", "test"):
        (tmp_path / f"{name}.jsonl").write_text(f"{json.dumps(row)}\n{json.dumps(row | {'label': 0})}\n")
    assert [example.labels for example in read_layout(tmp_path).examples] == [("car", "contains", "teddy bear")] * 3

    (tmp_path / "dev.jsonl").write_text(json.dumps(row | {"relation": "on"}))
    with pytest.raises(PliantError, match=r"dev\.jsonl, row 1"):
        read_layout(tmp_path)


def test_a_damaged_list_of_images_is_named(tmp_path):
    import_or_skip("torch")
    (tmp_path / "metadata_compositional-split-natural.t7").write_bytes(b"rubbish")
    with pytest.raises(PliantError, match="damaged"):
        read_layout(tmp_path)


def test_prompts_are_lower_case_with_dots_as_spaces():
    design = Design(("attribute", "object"), (("Faux.Fur", "1.5 l"), ("Shoes.{x}",)))
    texts = prompt_texts("A {Attribute} {object}", design, design.product())
    assert texts == ["a faux fur shoes {x}", "a 1.5 l shoes {x}"]
    with pytest.raises(PliantError, match="must name each factor"):
        prompt_texts("a {colour}", design, design.product())
