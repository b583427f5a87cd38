"""The registry of composition methods, and fitting one."""

from dataclasses import replace

from pliant._base.errors import PliantError, unknown
from pliant._compose.ideal_words import SPACES, IdealWords
from pliant._compose.joint import Joint
from pliant._compose.metrics import Task, judge
from pliant._compose.model import Model
from pliant._compose.plain_prompts import PlainPrompts
from pliant._compose.settings import Settings
from pliant._compose.training import Training

METHODS: dict[str, type[Model]] = {"prompts": PlainPrompts, **dict.fromkeys(SPACES, IdealWords), "joint": Joint}
TEMPERATURES = tuple(step / 100 for step in range(1, 31))


def model_class(method: str) -> type[Model]:
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("composition method", method, METHODS)
    return METHODS[method]


def fit_model(data: Training, settings: Settings, validation: Task | None = None) -> Model:
    """A temperature of "search" becomes the one with the best AUC on `validation`.

    The task, the grouping of images and their cosines with their prompts are worked out once.
    """
    kind = model_class(settings.method)
    if settings.temperature is not None and kind is not IdealWords:
        raise PliantError(f"The method {settings.method} takes no temperature. Use one of {', '.join(SPACES)}.")
    if settings.temperature != "search":
        return kind.fit(data, settings)
    if validation is None:
        raise PliantError("Searching for a temperature needs validation images. Give some, or give a number.")
    models = (kind.fit(data, replace(settings, temperature=temperature)) for temperature in TEMPERATURES)
    return max(models, key=lambda model: judge(model, validation).auc)
