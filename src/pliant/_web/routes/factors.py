"""The routes about factors: how examples and words are read, and the grid of combinations."""

from typing import Any

from fastapi import APIRouter

from pliant._collection.factors import GridRequest
from pliant._web import forms
from pliant._web.records import combination_record, grid_record
from pliant._web.service import Service


def factor_routes(service: Service) -> APIRouter:
    api = APIRouter()
    factors = service.collection.factors

    def grid_request(form: forms.Grid) -> GridRequest:
        return GridRequest((form.rows, form.columns), form.to_filters(), form.to_vocabulary())

    @api.post("/reading")
    async def reading(form: forms.Reading) -> dict[str, Any]:
        """The examples' likeliest word for each factor of the composer or vocabulary."""
        predictions = await service.in_turn(lambda: factors.classify(service.examples(form), form.to_vocabulary()))
        return {factor: prediction._asdict() for factor, prediction in predictions.items()}

    @api.post("/phrases")
    async def phrases(form: forms.Phrases) -> dict[str, Any]:
        """The `plus`, `minus` and `keep` phrases that a search would make of some words, and its `vocabulary`."""
        given = form.to_vocabulary()
        vocabulary = factors.vocabulary(given)
        words = {"plus": form.plus, "minus": form.minus}
        read = await service.in_turn(lambda: factors.phrases(form.text, words, given, has_example=form.has_example))
        return {
            "plus": [phrase._asdict() for phrase in read.plus],
            "minus": [phrase._asdict() for phrase in read.minus],
            "keep": [phrase._asdict() for phrase in read.keep],
            "continues": read.continues,
            "vocabulary": None if vocabulary is None else vocabulary.to_dict(),
        }

    @api.get("/concepts")
    async def concepts() -> dict[str, Any]:
        """The words that the collection seems to show, as `pliant concepts` proposes them."""
        return {"concepts": await service.in_turn(service.collection.concepts)}

    @api.post("/combinations")
    async def combinations(form: forms.Grid) -> dict[str, Any]:
        """For each combination of two factors: its counts, whether it was seen, and its best image."""
        return await service.in_turn(lambda: grid_record(factors.grid(grid_request(form))))

    @api.post("/combination")
    async def combination(form: forms.Cell) -> dict[str, Any]:
        """One combination's best images, and on request its tilt."""
        request = grid_request(form)
        pair = (form.row, form.column)
        found = await service.in_turn(lambda: factors.combination(request, pair, form.k, with_tilt=form.tilt))
        return combination_record(found)

    return api
