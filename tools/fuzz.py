"""Fuzz one of Pliant's own parsers with atheris: python -m tools.fuzz TARGET [libFuzzer's options]

A parser may refuse its input with a `PliantError`. Any other exception is a finding, which libFuzzer saves to a file.
"""

import logging
import random
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pliant"]):
    from tools.fuzz_targets import TARGETS, run

DEFAULT_OPTIONS = ("-max_total_time=180", "-timeout=10", "-max_len=4096")
BYTE_MUTATION_SHARE = 0.5
VALUE = re.compile(rb'"[^"]*"|-?\d[\d.e+-]*|true|false|null|\[[^][]*\]|\{[^{}]*\}')
ODD_VALUES = (
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'""',
    b'"x"',
    b'"0"',
    b"[[1]]",
    b"0",
    b"-1",
    b"0.5",
    b"NaN",
    b"1e999",
    b"9" * 400,
)


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Change some bytes, or else swap a whole value for an odd one, which keeps JSON and XML well formed."""
    chance = random.Random(seed)
    values = list(VALUE.finditer(data))
    if not values or chance.random() < BYTE_MUTATION_SHARE:
        return atheris.Mutate(data, max_size)
    start, end = chance.choice(values).span()
    return (data[:start] + chance.choice(ODD_VALUES) + data[end:])[:max_size]


def main(name: str = "", *options: str) -> None:
    if name not in TARGETS:
        sys.exit(f"Name one of: {', '.join(TARGETS)}.")
    logging.disable()
    with tempfile.TemporaryDirectory() as work:
        corpus = Path(work, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(TARGETS[name].seeds()):
            (corpus / str(number)).write_bytes(seed)
        arguments = [sys.argv[0], *DEFAULT_OPTIONS, *options, str(corpus)]
        atheris.Setup(arguments, lambda data: run(name, data, Path(work)), custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
