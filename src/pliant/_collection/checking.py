"""Checking a collection for damage, and saving what is sound into a new one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pliant._base.errors import PliantError
from pliant._base.files import copy_access
from pliant._base.model import ModelCard
from pliant._encoders.registry import resolve
from pliant._store.database import FILE_NAME, Database, is_collection, require_usable_sqlite
from pliant._store.migrations import migrated_card
from pliant._store.reader import DamagedCollectionError
from pliant._store.reviews import all_reviews
from pliant._store.salvage import Wreck, copy_sound_rows, open_wreck, stored_model, was_fast


class Repair(NamedTuple):
    """What a new collection has got of each kind, and how many unsound rows of each table were left behind.

    `lost_questions` names the reviews whose answers were saved without their question.
    """

    saved: dict[str, int]
    dropped: dict[str, int]
    lost_questions: list[str]


def check(folder: Path) -> list[str]:
    """Return a clause for each kind of damage in a collection's database. Its derived files mend themselves."""
    try:
        return Database(folder).damage()
    except DamagedCollectionError as error:
        return [error.cause]


def repair(folder: Path, target: Path, model: str | None) -> Repair:
    """Save all that is sound in a collection into a new one. `model` is needed only if the record of that is lost."""
    require_usable_sqlite()
    if is_collection(target) or (target.is_dir() and any(target.iterdir())):
        raise PliantError(f"{target} is not empty. Give the repaired collection a new folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_wreck(folder / FILE_NAME, target.parent) as wreck:
        database = Database.create(target, _card_of(wreck, folder, model))
        try:
            copy_access(folder, target)
            copy_access(folder / FILE_NAME, target / FILE_NAME)
            with database.writing() as writer:
                dropped = copy_sound_rows(wreck, writer)
                with writer.transaction():
                    writer.record_whereabouts(seen_from=folder)
                lost = [
                    name for _, name, question in all_reviews(writer) if question.get("is_lost") and "/" not in name
                ]
                return Repair({**writer.count_peoples_work(), "items": writer.count()}, dict(dropped), lost)
        except BaseException:
            shutil.rmtree(target)  # half a copy would pass for a sound collection
            raise


def _card_of(wreck: Wreck, folder: Path, model: str | None) -> ModelCard:
    stored, name = stored_model(wreck)
    if stored is not None and model is None:
        return ModelCard.from_dict(migrated_card(json.loads(stored)))
    if not (model or (name and name.isprintable())):
        raise PliantError(f"The record of the model of {folder} is lost. Name the model with --model.")
    return replace(resolve(model or str(name)).card, fast=was_fast(wreck))
