"""The bodies of requests. No field is ever opened as a file."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints

from pliant._search import filters
from pliant._search.concepts.vocabulary import MAX_WORDS, Vocabulary
from pliant._search.methods.registry import AUTO
from pliant._search.query import ALPHA
from pliant._search.tile_nms import MAX_OVERLAP
from pliant._web import limits

Text = Annotated[str, StringConstraints(max_length=limits.TEXT)]
Id = Annotated[str, StringConstraints(max_length=limits.ID)]
Ids = Annotated[list[Id], Field(max_length=limits.EXAMPLES)]
Words = Annotated[list[Text], Field(max_length=limits.TERMS)]
Weighted = Annotated[dict[Text, float], Field(max_length=limits.TERMS)]
Place = Annotated[list[float], Field(min_length=2, max_length=4)] | dict[str, Any] | Text | None
WordLists = dict[Text, Annotated[list[Text], Field(max_length=MAX_WORDS)]]
HitCount = Annotated[int, Field(ge=1, le=limits.K)]
Coordinate = Annotated[float, Field(ge=-(2**31), le=2**31)]
MapSide = Annotated[int, Field(ge=1, le=limits.MAP_SIDE)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Filters(Form):
    where: Annotated[dict[Text, Words], Field(max_length=limits.TERMS)] = {}
    """For each factor, the labels to allow."""
    path: Annotated[list[Id], Field(max_length=limits.TERMS)] = []
    """Folders or patterns of ids."""
    within: Place = None
    """West, south, east and north, or GeoJSON."""
    dates: Text | None = None
    """As in 2024, or 2024-06/2024-08."""
    near: Text | None = None
    """Words for what must lie nearby."""
    distance: Text | float | None = None
    """How near, in metres or as in 2km."""
    before: Text | None = None
    """With `after`, the dates between which to look for change."""
    after: Text | None = None
    id_contains: Id | None = None
    """Any part of an id, in any case. It may hold the wildcards * and ?."""

    def to_filters(self) -> filters.Filters:
        return filters.Filters(**self.model_dump(include=set(Filters.model_fields)))


class Browse(Filters):
    offset: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=limits.K)] = 100
    varied: bool = False
    """Whether to list the items in an order that samples the whole collection."""


class OwnVocabulary(Form):
    vocabulary: WordLists | None = None
    """For each factor, its words. They take the place of the collection's composer and vocabulary."""

    def to_vocabulary(self) -> Vocabulary | None:
        return None if self.vocabulary is None else Vocabulary.of(self.vocabulary)


class Examples(Form):
    like: Ids = []
    """Ids of example images."""
    uploads: Ids = []
    """Keys that /api/uploads gave, as further examples."""


class Reading(Examples, OwnVocabulary):
    pass


class Phrases(OwnVocabulary):
    text: Text | None = None
    plus: Words = []
    minus: Words = []


class Grid(Filters, OwnVocabulary):
    rows: Text
    columns: Text


class Cell(Grid):
    row: Text
    column: Text
    k: HitCount = 12
    tilt: bool = False


class Query(Examples, Filters, OwnVocabulary):
    text: Text | None = None
    """Words, or a sentence such as "same but in red", whose phrases are added to plus and minus."""
    unlike: Ids = []
    at: Place = None
    """Longitude and latitude, or GeoJSON, as the example."""
    plus: Words | Weighted = []
    """Words to add, or words with weights."""
    minus: Words | Weighted = []
    method: Text = AUTO
    alpha: Annotated[float, Field(ge=0, le=100)] = ALPHA
    """How much the words count against the example."""


class Search(Query):
    k: HitCount = 10
    exact: bool = False
    max_overlap: Annotated[float, Field(ge=0, le=1)] = MAX_OVERLAP
    distinct: bool = False
    """Whether to show each group of near-duplicates once."""


class MapScenes(Form):
    scene: Annotated[int, Field(ge=0, le=2**62)] | None = None
    """The number of the scene that lies on top. Under it, later scenes lie on earlier ones."""
    dates: Text | None = None
    """The dates of the scenes to show, as in a filter."""
    pixels: bool = False
    """Whether to show only that scene, with its columns and rows in place of longitudes and latitudes."""


class MapPoint(MapScenes):
    point: tuple[Coordinate, Coordinate]
    """Longitude and latitude."""
    reach: Annotated[float, Field(ge=0, le=360)] = 0
    """How many degrees from the point an imported vector's footprint may lie."""


class MapFrame(MapScenes):
    box: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    """The left, top, right and bottom edges. Longitudes are on the sheet of /api/map, where they may pass 180."""
    width: MapSide
    height: MapSide


class MapLayer(MapFrame):
    search: Search | None = None
    review: Text | None = None
    factor: Text | None = None
    """With `word`, the class to show of a review that has a vocabulary."""
    word: Text | None = None


class NewReview(Query):
    name: Text
    vocabulary: WordLists | None = None
    """For each factor, its words. With no query, the review asks for one of each."""


class NewWords(Form):
    vocabulary: WordLists
    """For each factor, the words to add."""


class Answers(Form):
    answers: Annotated[dict[Id, StrictBool | dict[Text, Text | None] | None], Field(max_length=limits.K)]
    """For each id: true or false; or a word for some factors, where null is "none of these"; or null to skip it."""


class Undo(Form):
    batch: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    """The number that the answers were given. By default the latest are taken back, whoever gave them."""


class Audit(Form):
    n: Annotated[int, Field(ge=1, le=limits.K)] = 100


class Predict(Form):
    ids: Annotated[list[Id], Field(max_length=limits.K)]
