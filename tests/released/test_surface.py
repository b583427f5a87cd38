"""The public surface may only grow. Run `make surface` at a release, to add its new facts to `surface.txt`."""

import os

import pytest
from released import surface


def subject(fact):
    """What a fact is about: a function, a command or a route."""
    return fact.partition(": ")[0]


def breaks(released, today):
    """Return the released facts that no longer hold, and the arguments that callers would now have to add."""
    lost = {fact for fact in released - today if not fact.endswith(surface.REQUIRED)}
    known_subjects = {subject(fact) for fact in released}
    demanded = {
        fact for fact in today - released if fact.endswith(surface.REQUIRED) and subject(fact) in known_subjects
    }
    return sorted(lost | demanded)


def check(kind, facts):
    today = set(facts)
    everything = surface.released_facts()
    released = {fact for fact in everything if fact.startswith(kind)}
    assert breaks(released, today) == []
    if os.environ.get("PLIANT_RECORD_SURFACE"):
        surface.RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(everything | today)), encoding="utf-8")
    else:
        assert released


def test_the_library(format_1):
    check("python ", surface.python_facts(format_1))


def test_the_command_line(format_1, cli):
    check("command ", surface.command_facts(format_1, cli))


def test_the_api(format_1, serve):
    check("route ", surface.route_facts(format_1, serve))


@pytest.mark.full
def test_the_studies(tmp_path, cli, data):
    check("study ", surface.study_facts(tmp_path, cli, data))


@pytest.mark.parametrize(
    ("changed", "is_break"),
    [
        (lambda path, k=10, extra=None: None, False),
        (lambda path=None, k=10: None, False),
        (lambda path: None, True),
        (lambda path, count=10: None, True),
        (lambda path, k=5: None, True),
        (lambda path, *, k=10: None, True),
        (lambda path, extra=None, k=10: None, True),
        (lambda path, k=10, *, extra: None, True),
    ],
)
def test_the_guard_tells_growth_from_a_break(changed, is_break):
    released = set(surface.signature_facts("python f", lambda path, k=10: None))
    assert bool(breaks(released, set(surface.signature_facts("python f", changed)))) == is_break
