"""The manual: its examples run and cover the interface, and it builds as a site.

The examples are the guard of compatibility, so a change that breaks one breaks users' programs too.
"""

import dataclasses
import inspect
import json
import math
import re
import shlex
import shutil
import subprocess
import sys
from functools import cached_property
from itertools import pairwise

import griffe
import numpy as np
import pytest
import stac
import tiny_models
import typer
from helpers import ROOT, call, sample, save_picture
from rasters import pixels, write

import pliant
from pliant._base.installs import has_torch
from pliant._cli.app import app
from pliant._encoders import registry
from pliant._io.datasets.registry import DATASETS, class_key
from tools import python_reference, tutorial

README = ROOT / "README.md"
PAGES = [README, *sorted(set((ROOT / "docs").glob("*.md")) - {ROOT / "docs/development.md"})]
SLOW_PAGES = ("ground", "studies")  # whose examples take about a minute
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# Commands that never return, or that need what is not here.
PARSED_ONLY = re.compile(r"^pliant (serve|download)|--ray|mit-states|https://")
SETTING_UP = re.compile(r"^(make test|python3 -m venv|source|pip install|export) ")  # test_install.py covers installing
OUTPUT_OPTIONS = ("--csv", "--sheet", "--layer", "--scores", "-o")
GIVEN_COLLECTION = "shop.pliant"  # the only one that a page may use without making it
COLOURS = ["red", "blue", "green"]
TYPES = ["shirt", "jeans", "hat"]

DECIMAL = re.compile(r"-?\d+\.\d+")
DRAWING_NUMBER = re.compile(r"-\d\.png")
# CPUs with and without bfloat16 give slightly different vectors, and so slightly different scores.
RELATIVE_TOLERANCE = 0.1
ABSOLUTE_TOLERANCE = 0.05


@pytest.fixture(scope="module")
def long_context_model(tmp_path_factory):
    """A tiny model whose context holds the manual's longest prompts."""
    folder = tiny_models.write_clip(tmp_path_factory.mktemp("long-context"), context=128)
    return registry.resolve(str(folder))


@pytest.fixture
def workspace(tmp_path, monkeypatch, long_context_model):
    """Work in a folder with the files that the manual speaks of, and with a tiny default model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry.MODELS, registry.DEFAULT_MODEL, long_context_model)
    if has_torch():  # without it, a study leaves the learned baseline out
        from pliant._studies.arithmetic import tirg

        monkeypatch.setattr(tirg, "TRAINING_STEPS", 10)

    names = ["shirt.jpg", "harbor/harbor03.jpg", *(f"{number}.jpg" for number in range(88))]
    label_rows = ["image,colour,type"]
    for number, name in enumerate(names):
        save_picture(tmp_path / "photos" / name, min(number, 88))  # the last two are duplicates
        label_rows.append(f"{name},{COLOURS[number % 3]},{TYPES[number // 3 % 3]}")
    (tmp_path / "labels.csv").write_text("\n".join(label_rows))
    np.save(tmp_path / "vectors.npy", np.eye(len(names)))

    classes = [class_key(name) for name in DATASETS["ucm"].classes]
    for seed, name in enumerate(classes * 2):
        number = 3 + seed // len(classes)
        save_picture(tmp_path / f"ucm/{name}/{name}0{number}.jpg", seed)

    save_picture(tmp_path / "new-photos/a.jpg", 99)
    save_picture(tmp_path / "scans/2024/a.jpg", 100)
    write(tmp_path / "scenes/a_20240701.tif", pixels(0, 300, 300))
    write(tmp_path / "scenes/a_20200701.tif", pixels(1, 300, 300))
    stac.save(tmp_path / "catalog.json", stac.sentinel(tmp_path, "item"))
    (tmp_path / "dates.csv").write_text("image,date\na_20200701.tif,2020-07-02\n")
    (tmp_path / "words.csv").write_text("colour,type\nred,shirt\nblue,jeans\n")
    (tmp_path / "filled.csv").write_text("image,colour,type\nshirt.jpg,red,shirt\n")
    (tmp_path / "edits.csv").write_text("image,factor,subtract,add\nshirt.jpg,colour,red,blue\n")
    (tmp_path / "captions.csv").write_text("reference,caption,target\nshirt.jpg,is blue,2.jpg\n")
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 2, 10, 10]}
    coco = {"images": [{"id": 1, "file_name": "shirt.jpg"}], "categories": [{"id": 1, "name": "badge"}]}
    (tmp_path / "instances.json").write_text(json.dumps(coco | {"annotations": [box]}))
    (tmp_path / "probes.csv").write_text("reference,subtract,add,target\nharbor,water,runway,runway\n")
    return tmp_path


def examples(page):
    """Return the language and text of each example on a page. The tutorial's transcripts have a test of their own."""
    return EXAMPLE.findall(page.read_text(encoding="utf-8"))


def shell_lines(text):
    return text.replace("\\\n", " ").splitlines()


def parse_without_running(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    command.make_context("pliant", arguments)


def run_pliant(arguments, workspace, cli):
    done = cli(*arguments)
    assert done.status == 0, f"{arguments}\n{done.err}"
    for option, value in pairwise(arguments):
        if option in OUTPUT_OPTIONS:
            file, _, _layer = value.partition("#")
            assert (workspace / file).stat().st_size > 0


def run_curl(arguments, url):
    _, _, route = arguments[0].partition("/")
    body = json.loads(arguments[arguments.index("--json") + 1])
    status, answer, _ = call(url, f"/{route}", body)
    assert status == 200, answer
    assert answer["hits"]


def run_shell_line(line, workspace, cli, serve):
    program, *arguments = shlex.split(line, comments=True)
    if SETTING_UP.search(line):
        return
    if PARSED_ONLY.search(line):
        parse_without_running(arguments)
    elif program == "pliant" or (program, arguments) == ("make", ["demo"]):
        run_pliant(arguments, workspace, cli)
    elif program == "curl":
        run_curl(arguments, serve(pliant.Collection.open(GIVEN_COLLECTION)))
    else:
        assert program == "mv", f"This test cannot run: {line}"
        shutil.move(*arguments)


def case_of(page):
    return pytest.param(page, id=page.stem, marks=[pytest.mark.full] if page.stem in SLOW_PAGES else [])


@pytest.mark.parametrize("page", [case_of(page) for page in PAGES if examples(page)])
def test_the_examples_run(page, workspace, cli, serve):
    names = {}
    if page != README:  # whose example must run as it is written
        pliant.Collection.create(GIVEN_COLLECTION).index("photos", labels="labels.csv")
        X, labels, _ = sample(dim=32, each=20)
        names = {"pliant": pliant, "X": X, "labels": np.array(labels)}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        else:
            for line in shell_lines(text):
                run_shell_line(line, workspace, cli, serve)


def all_examples(wanted_language):
    return "\n".join(text for page in PAGES for language, text in examples(page) if language == wanted_language)


def commands_under(group, prefix="pliant"):
    """Yield the full name and the object of each command that is no group."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_and_every_name_of_an_option_is_in_an_example():
    text = all_examples("sh")
    words = set(shlex.split(text.replace("\\\n", " "), comments=True))
    missing = set()
    for name, command in commands_under(typer.main.get_command(app)):
        if not re.search(rf"^{name}\b", text, re.MULTILINE):
            missing.add(name)
        for parameter in command.params:
            if parameter.param_type_name == "option" and not words & {*parameter.opts, *parameter.secondary_opts}:
                missing.add(parameter.opts[0])
    assert missing == set()


def public_members(cls):
    """Return the public methods and properties that Pliant defines for a class, by name."""
    members = {}
    for name, member in inspect.getmembers(cls):
        is_own_method = inspect.isroutine(member) and str(getattr(member, "__module__", "")).startswith("pliant.")
        if not name.startswith("_") and (is_own_method or isinstance(member, property | cached_property)):
            members[name] = member
    internal = python_reference.INTERNAL_MEMBERS.get(cls.__name__, ())
    return {name: member for name, member in members.items() if name not in internal}


def test_every_public_function_and_member_is_in_an_example():
    names = {name for name in pliant.__all__ if inspect.isfunction(getattr(pliant, name))}
    for cls in (pliant.Collection, pliant.Hits, pliant.Review, pliant.Composer, pliant.Evaluation):
        names |= public_members(cls).keys()
    assert names - set(re.findall(r"\.(\w+)", all_examples("python"))) == set()


def test_every_argument_of_a_search_is_in_an_example():
    arguments = inspect.signature(pliant.Collection.search).parameters.values()
    keywords = {argument.name for argument in arguments if argument.kind is argument.KEYWORD_ONLY}
    assert keywords - set(re.findall(r"(\w+)=", all_examples("python"))) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_links_of_the_readme_lead_somewhere():
    """Those of the other pages are checked when the site is built."""
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", README.read_text(encoding="utf-8")):
        assert (ROOT / file).exists(), file
        if anchor:
            assert anchor in anchors(ROOT / file)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The manual as a site. mkdocs.yml makes any warning, such as for a broken link, stop the build."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_site_loads_nothing_from_other_hosts(site):
    for page in site.glob("*.html"):
        assert re.findall(r"<(?:script|link|img)[^>]*//[^>]*>", page.read_text(encoding="utf-8")) == []


def test_the_search_of_the_site_has_every_public_name(site):
    index = json.loads((site / "search/search_index.json").read_text(encoding="utf-8"))
    locations = {entry["location"] for entry in index["docs"]}
    assert {f"python.html#pliant.{name}" for name in python_reference.DOCUMENTED_NAMES} <= locations


def test_the_python_reference_shows_values_and_no_private_path(site):
    text = re.sub(r"<[^>]+>", "", (site / "python.html").read_text(encoding="utf-8"))
    assert "siglip-b16" in text
    assert "DEFAULT_MODEL" not in text
    assert "pliant._" not in text


def listed_attributes(cls):
    """Return the names in the Attributes section of a class's docstring."""
    names = set()
    for section in griffe.Docstring(inspect.getdoc(cls)).parse("numpy", warnings=False):
        if isinstance(section, griffe.DocstringSectionAttributes):
            for attribute in section.value:
                names.update(attribute.name.replace(",", " ").split())
    return names


def test_every_public_member_is_documented():
    package = griffe.load("pliant", extensions=griffe.load_extensions(python_reference.PublicInterface))
    for name in python_reference.DOCUMENTED_NAMES:
        assert package[name].docstring, name
        public = griffe.dynamic_import(package[name].canonical_path)
        if inspect.isclass(public):
            without_docstring = {name for name, member in public_members(public).items() if not member.__doc__}
            if dataclasses.is_dataclass(public):
                without_docstring |= {field.name for field in dataclasses.fields(public) if field.name[0] != "_"}
            assert without_docstring - python_reference.INTERNAL_MEMBERS.get(name, set()) <= listed_attributes(
                public
            ), name


def test_every_fitted_attribute_of_a_composer_is_documented():
    X, labels, _ = sample()
    composer = pliant.Composer().fit(X, labels)
    fitted = {name for name in vars(composer) if name.endswith("_") and not name.startswith("_")}
    assert fitted <= listed_attributes(pliant.Composer)


def wording(line):
    """Return a line of output without what varies between CPUs.

    That is its decimals, its column widths, and which of a combination's six drawings it names, since those nearly tie.
    """
    line = DRAWING_NUMBER.sub("-N.png", line)
    line = DECIMAL.sub("X", line)
    line = re.sub("─+", "─", line)
    return " ".join(line.split())


def assert_same_output(shown, actual):
    shown_lines = shown.splitlines()
    actual_lines = actual.splitlines()
    assert [wording(line) for line in shown_lines] == [wording(line) for line in actual_lines], "run make docs"
    for shown_number, actual_number in zip(DECIMAL.findall(shown), DECIMAL.findall(actual), strict=True):
        assert math.isclose(
            float(shown_number), float(actual_number), rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
        ), "run make docs"


def test_the_tutorial_shows_the_real_output(tour, tmp_path):
    demo = shutil.copytree(tour.collection.parent, tmp_path / tutorial.DEMO_FOLDER)
    pliant.Collection.open(demo / "demo.pliant").index(demo / "images", replaces="images")  # embeds nothing
    shown = tutorial.PAGE.read_text(encoding="utf-8")

    assert_same_output(shown, tutorial.Session(tmp_path).replay(shown))
    for name in tutorial.PICTURE.findall(shown):
        assert (demo / name).exists()


def test_output_may_differ_in_its_last_digits_and_near_ties():
    assert_same_output("1   -3.69   red-heart-1.png", "1  -3.71  red-heart-3.png")


@pytest.mark.parametrize(
    "actual", ["1 -4.69 red-heart-1.png", "1 -3.69 red-star-1.png", "2 -3.69 red-heart-1.png", "1 -3.69", ""]
)
def test_any_other_difference_makes_output_stale(actual):
    with pytest.raises(AssertionError):
        assert_same_output("1 -3.69 red-heart-1.png", actual)
