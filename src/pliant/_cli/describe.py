"""`pliant info`, `pliant models` and `pliant check`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from pliant._base.errors import PliantError, listing
from pliant._base.text import count_of
from pliant._cli.console import say, show_json, show_table
from pliant._cli.options import AsJson, CollectionPath, Writes
from pliant._collection import checking
from pliant._collection.collection import Collection
from pliant._encoders.registry import DEFAULT_MODEL, MODELS


def info(collection: CollectionPath, as_json: AsJson = False) -> None:
    """Describe a collection: its model, sources and labels."""
    about = Collection.open(collection).info()
    if as_json:
        show_json(about)
        return
    say(f"Collection  {about['path']} (format {about['format']})")
    say(f"Items       {about['items']:,}")
    say(f"Model       {_describe_model(about)}")
    for source in about["sources"]:
        prefix = f", ids begin with {source['id_prefix']}" if source["id_prefix"] else ""
        absent = " (absent now)" if source["present"] is False else ""
        say(f"Source      {source['name']}: {count_of(source['files'], 'file')} in {source['folder']}{absent}{prefix}")
        for kind, (low, high) in source["stretches"].items():
            say(f"Stretch     {low:.5g} to {high:.5g} for {kind}")
    if about["scenes"]:
        say(f"Scenes      {', '.join([format(about['scenes'], ','), *_where_and_when(about)])}")
    elif parts := _where_and_when(about):
        say(f"Places      {', '.join(parts)}")
    for factor, counts in about["labels"].items():
        total = sum(counts.values())
        usage = f"tags, given {total:,} times" if factor in about["tagged"] else f"values on {count_of(total, 'item')}"
        say(f"Labels      {factor}: {len(counts):,} {usage}: {listing(counts, 6)}")
    for factor, count in about["guessed"].items():
        say(f"Guessed     {factor}: {count:,} of those labels are a model's, adopted from a review")
    if about["waiting"]:
        say(f"Waiting     the labels or answers of {count_of(about['waiting'], 'file')} that have gone or changed")
    if about["remembers"]:
        say(f"Remembers   {listing(about['remembers'])}")
    if about["reviews"]:
        say(f"Reviews     {listing(about['reviews'])}")


def models(as_json: AsJson = False) -> None:
    """List the registered models, and which have been run with their real weights."""
    if as_json:
        fields = ("name", "title", "library", "architecture", "weights", "file", "dim", "verified")
        show_json([{field: getattr(spec, field) for field in fields} for spec in MODELS.values()])
        return
    rows = [
        [spec.name, spec.title, spec.dim, "real weights" if spec.verified else "a stand-in only"]
        for spec in MODELS.values()
    ]
    show_table(["name", "model", "dimensions", "tested with"], rows)
    say()
    say(f"The default is {DEFAULT_MODEL}. Those tested with a stand-in need the open-clip extra.")
    say("A stand-in is a tiny checkpoint of the same format. --model also takes:")
    say("  ORG/NAME, or a folder       a transformers model")
    say("  ARCH:TAG, ARCH:FILE         an open_clip model, as in ViT-B-16:laion2b_s34b_b88k")
    say("  hf-hub:ORG/NAME, a folder   an open_clip model with its own configuration")
    say("  external:NAME               your own model, or vectors that you import")


def _describe_model(about: dict[str, Any]) -> str:
    parts = [about["model"], f"{about['dimensions'] or 'unknown'} dimensions"]
    if steps := about["preprocessing"]:
        parts.append(f"{steps['size']} px ({steps['fit']}, {steps['resample']})")
    if about["fast"]:
        parts.append("fast mode")
    return ", ".join(parts)


def _where_and_when(about: dict[str, Any]) -> list[str]:
    parts = []
    if about["extent"]:
        parts.append("within " + ",".join(f"{edge:.4f}" for edge in about["extent"]))
    if about["dates"]:
        first, last = about["dates"]
        parts.append(f"from {first} to {last}")
    return parts


# `pliant check`

_DAMAGED = 1  # the exit status


def check(
    collection: CollectionPath,
    new: Annotated[
        Path | None,
        typer.Argument(metavar="[NEW]", help="The folder for --repair. The default is NAME-repaired.pliant."),
        Writes(),
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Save all that is sound into a new collection. The old one is kept.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The collection's model, if the record of that is lost.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Look for damage in a collection, and save what is sound."""
    if new and not repair:
        raise PliantError(f"{new} would be the repaired collection. Add --repair.")
    damage = checking.check(collection)
    if not as_json:
        say(f"{collection} is damaged:" if damage else f"{collection} is sound.")
        for clause in damage:
            say(f"  {clause}")

    if not repair:
        if as_json:
            show_json({"damage": damage})
        elif damage:
            say("To save all that is sound into a new collection, add --repair.")
        raise typer.Exit(_DAMAGED if damage else 0)

    folder = collection.resolve()
    new = new or folder.with_name(f"{folder.stem}-repaired.pliant")
    saved, dropped, lost_questions = checking.repair(collection, new, model)
    if as_json:
        show_json(
            {
                "damage": damage,
                "repaired": str(new),
                "saved": saved,
                "dropped": dropped,
                "lost_questions": lost_questions,
            }
        )
        return
    say(f"Saved into {new}: {_counts(saved)}.")
    if dropped:
        say(f"Unsound rows that were left behind: {_counts(dropped)}.")
    for name in lost_questions:
        say(f"The review {name!r} has its answers, but not its question. Start it again under that name.")
    if damage:
        say("A page that is lost altogether is in no count, and may have held labels or answers. Check the totals.")
        say(f"To embed any lost images again, run: pliant index -c {shlex.quote(str(new))}")


def _counts(counts: dict[str, int]) -> str:
    return listing((f"{kind} {count:,}" for kind, count in counts.items()), len(counts))
