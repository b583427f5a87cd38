"""The bodies of requests. No field is ever opened as a file."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints, create_model

from pliant._learn.vocabulary import MAX_WORDS, Vocabulary
from pliant._review.answers import MAX_OBJECTS
from pliant._review.question import MAX_TAGS
from pliant._search import filters
from pliant._search.options import Kind, Option
from pliant._search.request import FILTER_OPTIONS, OPTIONS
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


# The form in which the API takes each kind of option. A composer is a file, and so has none.
_TYPES: dict[Kind, Any] = {
    Kind.SENTENCE: Text | None,
    Kind.WORDS: Words | Weighted,
    Kind.EXAMPLES: Ids,
    Kind.TEXTS: Annotated[list[Id], Field(max_length=limits.TERMS)],
    Kind.LABELS: Annotated[dict[Text, Words], Field(max_length=limits.TERMS)],
    Kind.TEXT: Text | None,
    Kind.LENGTH: Text | float | None,
    Kind.PLACE: Place,
    Kind.NUMBER: float | None,
    Kind.COUNT: HitCount | None,
    Kind.FLAG: bool,
    Kind.VOCABULARY: WordLists | None,
}
# The options whose limits differ from those of their kind.
_OWN_TYPES: dict[str, Any] = {"id_contains": Id | None, "alpha": Annotated[float, Field(ge=0, le=limits.ALPHA)]}


def _form_of(name: str, options: Iterable[Option]) -> Any:
    """Return a form with a field for each of some options."""
    fields: dict[str, Any] = {}
    for option in options:
        if option.kind in _TYPES:
            empty: Any = {} if option.kind is Kind.LABELS else []
            default = empty if option.kind.is_repeatable else option.default
            field_type = _OWN_TYPES.get(option.name, _TYPES[option.kind])
            fields[option.name] = (field_type, Field(default, description=option.help))
    return create_model(name, __base__=Form, **fields)


_FilterOptions: Any = _form_of("FilterOptions", FILTER_OPTIONS.values())
_QueryOptions: Any = _form_of("QueryOptions", (option for option in OPTIONS.values() if not option.only_cuts))
_SearchOptions: Any = _form_of("SearchOptions", OPTIONS.values())


class Filters(_FilterOptions):
    def to_filters(self) -> filters.Filters:
        return filters.Filters(**self.model_dump(include=set(FILTER_OPTIONS)))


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
    has_example: bool = False
    """Whether the text edits an example, which "the shirt" in "the shirt is red" then names."""


class Grid(Filters, OwnVocabulary):
    rows: Text
    columns: Text


class Cell(Grid):
    row: Text
    column: Text
    k: HitCount = 12
    tilt: bool = False


class Query(_QueryOptions, Examples):
    pass


class Search(_SearchOptions, Query):
    pass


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
    review: Text | None = None
    """If this review is of cells, and has one at the point, the answer is that cell."""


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


class ReviewClass(Form):
    review: Text
    factor: Text | None = None
    word: Text | None = None


class Stroke(MapScenes):
    points: Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1, max_length=limits.K)]
    """The path of the brush, as longitudes and latitudes."""
    reach: Annotated[float, Field(ge=0, le=2**16)] = 0
    """The brush's radius, in degrees of longitude."""
    answer: StrictBool | dict[Text, Text | None]
    receipt: Text | None = None


class NewReview(Query):
    name: Text
    unit: Text | None = None
    """What is answered: item, cell or object."""


class ChangedWords(Form):
    vocabulary: WordLists
    """For each factor, the words to add or to remove."""


_Tags = Annotated[list[Text], Field(max_length=MAX_TAGS)]
_Points = Annotated[list[tuple[Coordinate, Coordinate]], Field(max_length=MAX_OBJECTS)]
_AnswersById = Annotated[
    dict[Id, StrictBool | dict[Text, Text | _Tags | None] | _Points | None], Field(max_length=limits.K)
]


class Answers(Form):
    answers: _AnswersById
    """For each id: true or false; or a word for some factors, where null is "none of these"; or null to skip it.

    A factor of tags takes a list. In a review of objects, the answer is a list with the column and the row of each.
    """
    confirmed: _AnswersById = {}
    """More answers: proposals that a person let stand. One is passed over if someone has said otherwise."""
    receipt: Text | None = None
    """Any text that is new for each batch. A batch that is sent again with it is not stored twice."""


class Undo(Form):
    batch: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    """The number that the answers were given. By default the latest are taken back, whoever gave them."""


class Audit(Form):
    n: Annotated[int, Field(ge=1, le=limits.K)] = 100


class Predict(Form):
    ids: Annotated[list[Id], Field(max_length=limits.K)]
    client: Text | None = None
    """As for the route `next`: the images are then held for this client."""


class Restore(Form):
    name: Text | None = None
    """The name to give it, if not its own."""


class Copies(Form):
    keep: Annotated[dict[Id, StrictBool | None], Field(max_length=limits.K)]
    """For each id, whether to keep that copy. With null, the decision is taken back."""
