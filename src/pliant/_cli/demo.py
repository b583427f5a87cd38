"""`pliant demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from pliant._cli.console import progress_display, say, show_table
from pliant._demo.tour import run_demo

_FOLDER = Path("pliant-demo")


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new or empty folder for the demo.")] = _FOLDER,
) -> None:
    """Draw a small sample, index it with the real model, and try some edits."""
    with progress_display() as progress:
        tour = run_demo(folder, progress)
    rows = [
        [edit.like, edit.minus, edit.plus, edit.hits.ids[0], f"{edit.right} of {len(edit.hits)}"] for edit in tour.edits
    ]
    show_table(["like", "minus", "plus", "best hit", "as asked"], rows)
    program = "pliant" if shutil.which("pliant") else shlex.quote(str(Path(sys.executable).with_name("pliant")))
    collection = shlex.quote(str(tour.collection))
    say()
    say(f"Indexed {tour.images} drawings. The edits are pictured in {tour.sheet}. Try another:")
    say(f"  {program} search -c {collection} --like red-heart-1.png --minus red --plus blue")
    say(f"  {program} serve -c {collection}")
    say("Then try your own images:")
    say(f"  {program} index ~/Pictures -c pictures.pliant")
    say(f"  {program} search -c pictures.pliant --like PHOTO.jpg --minus day --plus night --sheet hits.png")
