import shutil
import subprocess

import pytest
from helpers import ROOT


@pytest.mark.full
def test_make_demo_sets_everything_up_in_a_fresh_copy(tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "pliant", ignore=shutil.ignore_patterns(".*", "*.pliant", "pliant-demo"))
    subprocess.run(["make", "demo"], cwd=copy, check=True)
    assert (copy / "pliant-demo/edits.png").is_file()
    shutil.rmtree(copy)
