import json
from collections import Counter

import numpy as np
import pytest

import pliant
from pliant import PliantError
from pliant._compose.design import Design
from pliant._estimator.labelled import LabelledImages, prompt_texts
from pliant._sources.datasets.layouts import read_layout
from pliant._sources.datasets.wordnet import WordNet


def stand_in(folder, ids):
    collection = pliant.Collection.create(folder, "external:random")
    collection.add_vectors(np.random.default_rng(0).normal(1, 1, size=(len(ids), 8)), ids)
    return collection


@pytest.mark.parametrize(
    ("name", "sizes", "shape", "seen"),
    [("ut-zappos", (22_998, 3_214, 2_914), (16, 12), 83), ("mit-states", (30_338, 10_420, 12_995), (115, 245), 1262)],
)
def test_the_pair_benchmarks_match_images_as_their_zips_name_them(data, tmp_path, name, sizes, shape, seen):
    paths = [example.paths[-1] for example in read_layout(data / "layouts" / name).examples]
    if name == "mit-states":
        ids = ["release_dataset/images/" + path.replace("_", " ", 1) for path in paths]
    else:
        ids = ["ut-zap50k-images/" + path for path in paths]
    labelled = LabelledImages.of(stand_in(tmp_path / "c", ids), data / "layouts" / name)
    assert labelled.ids == ids
    assert Counter(labelled.splits) == dict(zip(("train", "val", "test"), sizes, strict=True))
    training = labelled.training()
    assert (tuple(map(len, training.design.primitives)), len(training.observed)) == (shape, seen)


def test_vsr_captions_give_the_triples_that_the_other_split_spells_out(data, tmp_path, cli):
    parsed = read_layout(data / "layouts/vsr").examples
    assert [len({example.labels[factor] for example in parsed}) for factor in range(3)] == [76, 63, 75]
    triples = {(*example.paths, *example.labels) for example in parsed}
    for row in map(json.loads, (data / "layouts/vsr/zeroshot/train.jsonl").read_text().splitlines()):
        if row["label"] and row["caption"].startswith(f"The {row['subj']} "):
            assert (row["image"], row["subj"], row["relation"], row["obj"]) in triples
    collection = stand_in(tmp_path / "c", sorted({example.paths[0] for example in parsed}))
    assert len(collection) < len(parsed)
    done = cli("evaluate", "-c", collection.path, "--labels", data / "layouts/vsr", "--method", "gde", "--json")
    closed, opened = json.loads(done.out)
    assert closed["images"] + closed["left_out"] == sum(example.split == "test" for example in parsed)
    assert closed["left_out"] > 0
    assert list(opened["figures"])[:3] == ["accuracy:subject", "accuracy:relation", "accuracy:object"]


def test_vsr_without_is_and_broken_layouts(tmp_path):
    with pytest.raises(PliantError, match="no benchmark's folder"):
        read_layout(tmp_path)
    row = {"image": "a.jpg", "caption": "The car contains the teddy bear.", "relation": "contains", "label": 1}
    for name in ("train", "dev", "test"):
        (tmp_path / f"{name}.jsonl").write_text(f"{json.dumps(row)}\n{json.dumps(row | {'label': 0})}\n")
    assert [example.labels for example in read_layout(tmp_path).examples] == [("car", "contains", "teddy bear")] * 3
    (tmp_path / "dev.jsonl").write_text(json.dumps(row | {"relation": "on"}))
    with pytest.raises(PliantError, match=r"dev\.jsonl, row 1"):
        read_layout(tmp_path)
    (tmp_path / "metadata_compositional-split-natural.t7").write_bytes(b"rubbish")
    with pytest.raises(PliantError, match="damaged"):
        read_layout(tmp_path)


def test_prompts_are_lower_case_with_dots_as_spaces():
    design = Design(("attribute", "object"), (("Faux.Fur", "1.5 l"), ("Shoes.{x}",)))
    texts = prompt_texts("A {Attribute} {object}", design, design.product())
    assert texts == ["a faux fur shoes {x}", "a 1.5 l shoes {x}"]
    with pytest.raises(PliantError, match="must name each factor"):
        prompt_texts("a {colour}", design, design.product())


def test_wordnet_subtrees():
    try:
        wordnet = WordNet()
    except PliantError as error:
        pytest.skip(str(error))
    animal, dog, poodle = (wordnet.subtree(word, modifier=False) for word in ("animal", "dogs", "poodle"))
    assert animal > 3000 > dog > 100 > poodle == 5
    assert wordnet.subtree("big fluffy poodle", modifier=False) == poodle
    assert wordnet.subtree("large", modifier=True) > wordnet.subtree("huge", modifier=True) == 1
    assert wordnet.subtree("qwzx", modifier=False) is None
