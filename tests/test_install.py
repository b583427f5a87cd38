"""Fresh environments. Each downloads or copies gigabytes."""

import shutil
import subprocess
import sys
import urllib.request

import pytest
from helpers import ROOT

pytestmark = pytest.mark.full


@pytest.fixture
def checkout(tmp_path):
    yield shutil.copytree(ROOT, tmp_path / "pliant", ignore=shutil.ignore_patterns(".*", "*.pliant", "pliant-demo"))
    shutil.rmtree(tmp_path)


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr[-3000:]
    return done


def test_make_demo_sets_everything_up_in_a_fresh_copy(checkout):
    run("make", "demo", cwd=checkout)
    assert (checkout / "pliant-demo/edits.png").is_file()


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_runs_far_from_its_checkout(checkout, tmp_path, form, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PLIANT_RUNTIME")
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip = tmp_path / "env/bin/pip"
    program = tmp_path / "env/bin/pliant"
    if form == "wheel":
        run(pip, "wheel", "--no-deps", checkout, cwd=tmp_path)
        (source,) = tmp_path.glob("pliant-*.whl")
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@test.invalid", "commit", "-m", "All"],
        ):
            run("git", *step, cwd=checkout)
        source = f"git+{checkout.as_uri()}"
    run(pip, "install", "--no-compile", source, cwd=tmp_path)
    shutil.rmtree(checkout)
    assert "6 of 6" in run(program, "demo", cwd=tmp_path).stdout
    collection = ["-c", "pliant-demo/demo.pliant"]
    assert (
        'pip install "pliant[ray]"'
        in run(program, "index", *collection, "--ray", "local", cwd=tmp_path, check=False).stderr
    )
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
                with urllib.request.urlopen(address + path) as response:
                    assert response.read().startswith(start)
        finally:
            server.terminate()
