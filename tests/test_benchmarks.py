"""The benchmarks are too slow to run here, but their parts must still fit together."""

import importlib
import subprocess

import pytest
from helpers import ROOT

from benchmarks.__main__ import DEFAULT_BENCHMARKS
from benchmarks.indexing import BASELINES


@pytest.mark.parametrize("name", [*DEFAULT_BENCHMARKS, "calibrate", "fit_weights", "install", "models", "papers"])
def test_each_benchmark_imports_and_can_be_run(name):
    assert callable(importlib.import_module(f"benchmarks.{name}").main)


def test_the_indexing_benchmark_reaches_its_baselines():
    done = subprocess.run([*BASELINES, "nothing", ".", "."], cwd=ROOT, capture_output=True, text=True)
    assert "There is no baseline command 'nothing'" in done.stderr
