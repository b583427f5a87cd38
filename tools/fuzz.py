"""Fuzz one of Pliant's own parsers with atheris: python -m tools.fuzz TARGET [libFuzzer's options]

A parser may refuse its input with a `PliantError`. Any other exception is a finding, which libFuzzer saves to a file.
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pliant"]):
    from tools.fuzz_targets import TARGETS, run

DEFAULT_OPTIONS = ("-max_total_time=180", "-timeout=10", "-max_len=4096")


def main(name: str = "", *options: str) -> None:
    if name not in TARGETS:
        sys.exit(f"Name one of: {', '.join(TARGETS)}.")
    logging.disable()
    with tempfile.TemporaryDirectory() as work:
        corpus = Path(work, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(TARGETS[name].seeds()):
            (corpus / str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], *DEFAULT_OPTIONS, *options, str(corpus)], lambda data: run(name, data, Path(work)))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
