"""Fresh environments. Each downloads or copies gigabytes."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from helpers import ROOT, call
from packaging.requirements import Requirement

pytestmark = pytest.mark.full

TEST_TOOLS = ("pytest", "hypothesis", "pandas", "playwright", "tifffile")
TESTS_WITHOUT_TORCH = (
    "tests/search/test_shortlist.py",
    "tests/curation/test_duplicates.py",
    "tests/search/test_geography.py",
    "tests/io/test_layers.py",
    "tests/geo",
    "tests/io/tables",
    "tests/web/test_api.py",
    "tests/web/test_map_api.py",
    "tests/output",
)


@pytest.fixture
def checkout(tmp_path):
    yield shutil.copytree(ROOT, tmp_path / "pliant", ignore=shutil.ignore_patterns(".*", "*.pliant", "pliant-demo"))
    shutil.rmtree(tmp_path)


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout[-3000:] + done.stderr[-3000:]
    return done


def test_make_demo_sets_everything_up_in_a_fresh_copy(checkout):
    run("make", "demo", cwd=checkout)
    assert (checkout / "pliant-demo/edits.png").is_file()
    assert not list((checkout / ".venv").glob("lib/*/site-packages/torch"))


def test_the_tests_are_set_up_and_collected_without_torch(checkout, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k tiny_models")
    summary = run("make", "test", cwd=checkout).stdout
    assert "passed" in summary
    assert "needs torch" in summary
    assert not list((checkout / ".venv").glob("lib/*/site-packages/torch"))


@pytest.mark.parametrize(("name", "form"), [("pliant", "wheel"), ("pliant-slim", "wheel"), ("pliant-slim", "git")])
def test_an_install_runs_far_from_its_checkout(checkout, tmp_path, name, form, monkeypatch):
    subfolder = "slim" if name == "pliant-slim" else ""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PLIANT_RUNTIME")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = tmp_path / "env/bin/pip"
    program = tmp_path / "env/bin/pliant"
    if form == "wheel":
        run(pip, "wheel", "--no-deps", checkout / subfolder, cwd=tmp_path)
        (source,) = tmp_path.glob("pliant*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@test.invalid", "commit", "-m", "All"],
        ):
            run("git", *step, cwd=checkout)
        source = f"git+{checkout.as_uri()}#subdirectory={subfolder}"
    run(pip, "install", "--no-compile", source, cwd=tmp_path)
    shutil.rmtree(checkout)
    assert "6 of 6" in run(program, "demo", cwd=tmp_path).stdout
    collection = ["-c", "pliant-demo/demo.pliant"]
    assert (
        f'pip install "{name}[ray]"'
        in run(program, "index", *collection, "--ray", "local", cwd=tmp_path, check=False).stderr
    )
    with_torch = run(
        program, "search", *collection, "--plus", name + form, "--runtime", "torch-cpu", cwd=tmp_path, check=False
    )
    assert with_torch.returncode == (name == "pliant-slim")
    assert ('pip install "pliant-slim[torch]"' in with_torch.stderr) == (name == "pliant-slim")
    review = (
        "import pliant; print(len(pliant.Collection.open('pliant-demo/demo.pliant').review('r', plus='red').next(5)))"
    )
    assert run(tmp_path / "env/bin/python", "-c", review, cwd=tmp_path).stdout == "5\n"
    panel = "import pliant; print(pliant.Collection.open('pliant-demo/demo.pliant')._repr_html_())"
    assert "<img" in run(tmp_path / "env/bin/python", "-c", panel, cwd=tmp_path).stdout
    with subprocess.Popen(
        [program, "serve", *collection, "--port", "0"], cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[2]
            for path, start in (
                ("", b"<!doctype"),
                ("static/main.js", b"//"),
                ("api/image?id=red-star-1.png", b"\xff\xd8"),
            ):
                assert call(address, f"/{path}")[1].startswith(start)
        finally:
            server.terminate()


def test_the_oldest_releases_that_are_allowed(checkout, tmp_path, monkeypatch):
    """OpenVINO is held to the release that Intel Macs get."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    lines = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["dependencies"]
    needs = [need for need in map(Requirement, lines) if need.name not in ("protobuf", "torch", "transformers")]
    floors = {need.name: bound.version for need in needs for bound in need.specifier if bound.operator == ">="}
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = tmp_path / "env/bin/pip"
    run(pip, "install", "--no-compile", *TEST_TOOLS, *map("==".join, floors.items()), cwd=tmp_path)
    run(pip, "install", "--no-deps", checkout / "slim", cwd=tmp_path)
    run(tmp_path / "env/bin/pytest", *TESTS_WITHOUT_TORCH, cwd=checkout)
