"""What fuzzing has found, and that its targets still run. `tools/fuzz.py` does the fuzzing itself."""

import pytest

from pliant import PliantError
from tools.fuzz_targets import TARGETS

# Each changes a target's last seed.
FINDINGS = [
    ("composers", b'"epsilon"', b'"eps!lon"'),
]


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_accepts_a_seed(name, tmp_path):
    refusals = []
    seeds = TARGETS[name].seeds()
    for seed in seeds:
        try:
            TARGETS[name].parse(seed, tmp_path)
        except PliantError as error:
            refusals.append(error)
    assert len(refusals) < len(seeds), refusals


@pytest.mark.parametrize(("name", "old", "new"), FINDINGS)
def test_each_finding_is_refused(name, old, new, tmp_path):
    seed = TARGETS[name].seeds()[-1]
    assert old in seed
    with pytest.raises(PliantError):
        TARGETS[name].parse(seed.replace(old, new, 1), tmp_path)
