"""Writing to the terminal. Nothing here reads markup, so users' text stays text."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from rich.console import Console

from pliant._base.errors import PliantError
from pliant._base.files import writing
from pliant._base.progress import Progress
from pliant._base.text import printable
from pliant._io.tables.csv_output import Cell, csv_bytes, csv_text
from pliant._output.tables import terminal_table

_LOG_EVERY = 15.0  # seconds between progress lines where there is no terminal
_UNLIMITED_WIDTH = 10_000  # characters; a table that is piped is never folded


def say(line: str = "") -> None:
    """Print a line of the result, to standard output."""
    print(printable(line))


def tell(line: str) -> None:
    """Print a remark or an error, to standard error."""
    print(printable(line), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], decimals: int = 4) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH, highlight=False)
    with console.capture() as captured:
        console.print(terminal_table(header, rows, decimals))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def is_standard_output(target: Path | None) -> bool:
    return str(target) == "-"


def require_one_printer(as_json: bool, csv: Path | None) -> None:
    if as_json and is_standard_output(csv):
        raise PliantError("--json and --csv - would both print. Give --csv a file.")


def save_csv(target: Path, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """Write a table to a file, or to standard output if `target` is "-"."""
    if is_standard_output(target):
        sys.stdout.write(csv_text(header, rows))
    else:
        with writing(target) as file:
            file.write(csv_bytes(header, rows))


class Notices(logging.Handler):
    """Shows the library's log records as plain lines."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tell(prefix + record.getMessage())


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Give a progress callback. It draws a bar on a terminal, and elsewhere prints a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress as bars

    columns = (
        "{task.description}",
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        "left",
    )
    display = bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
    tasks: dict[str, bars.TaskID] = {}

    def update(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            display.start()
            tasks[stage] = display.add_task(stage, total=total)
        display.update(tasks[stage], completed=done, total=total, visible=done < total)

    try:
        yield update
    finally:
        display.stop()


def _progress_lines() -> Progress:
    starts: dict[str, tuple[float, int]] = {}  # for each stage, the time and count of its first progress
    last_printed = time.monotonic()

    def update(stage: str, done: int, total: int) -> None:
        nonlocal last_printed
        now = time.monotonic()
        if not done:  # the model is still loading, which says nothing of the pace
            return
        began, first = starts.setdefault(stage, (now, done))
        if now - max(last_printed, began) >= _LOG_EVERY and first < done < total:
            left = timedelta(seconds=round((now - began) * (total - done) / (done - first)))
            tell(f"{stage}: {done:,} of {total:,}, {left} left")
            last_printed = now

    return update
