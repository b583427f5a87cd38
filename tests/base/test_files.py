import os
import signal

import pytest
from helpers import python

from pliant._base import files

KILLED_WHILE_WRITING = """
import os, signal, sys
from pliant._base.files import writing
with writing(sys.argv[1]) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files with no name")
def test_a_killed_write_leaves_nothing(tmp_path):
    (tmp_path / "a").write_text("old")
    assert python(KILLED_WHILE_WRITING, tmp_path / "a").returncode == -signal.SIGKILL
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.parametrize("is_linux", [True, False])
def test_a_write_is_whole_or_not_at_all(tmp_path, monkeypatch, is_linux):
    if not is_linux:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with files.writing(tmp_path / "a") as file:
        file.write(b"whole")
    with pytest.raises(KeyError), files.writing(tmp_path / "a") as file:
        file.write(b"half")
        raise KeyError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "whole"}
