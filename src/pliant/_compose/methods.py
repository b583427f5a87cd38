"""The registry of composition methods, and the one way to fit them."""

from dataclasses import replace

from pliant._base.errors import PliantError, unknown
from pliant._compose.ideal_words import SPACES, IdealWords
from pliant._compose.joint import Joint
from pliant._compose.metrics import Task, evaluate_task
from pliant._compose.model import Model
from pliant._compose.plain_prompts import PlainPrompts
from pliant._compose.settings import Settings
from pliant._compose.training import Training

METHODS: dict[str, type[Model]] = {
    "prompts": PlainPrompts,
    **dict.fromkeys(SPACES, IdealWords),
    "joint": Joint,
}
TEMPERATURES = tuple(step / 100 for step in range(1, 31))  # 0.01 to 0.30, the grid that the paper searches


def model_class(method: str) -> type[Model]:
    """Return the class that implements the method of this name."""
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("composition method", method, METHODS)
    return METHODS[method]


def fit_model(data: Training, settings: Settings, validation: Task | None = None) -> Model:
    """Fit the method that `settings` names.

    A temperature of "search" becomes the one of `TEMPERATURES` with the best AUC on `validation`. The search is
    cheap, since the task, the grouping of the images and their cosines with their prompts are computed once.
    """
    method_class = model_class(settings.method)
    if settings.temperature is not None and method_class is not IdealWords:
        raise PliantError(f"The method {settings.method} takes no temperature. Use one of {', '.join(SPACES)}.")
    if settings.temperature != "search":
        return method_class.fit(data, settings)
    if validation is None:
        raise PliantError("Searching for a temperature needs validation images. Give some, or give a number.")
    models = (method_class.fit(data, replace(settings, temperature=temperature)) for temperature in TEMPERATURES)
    return max(models, key=lambda model: evaluate_task(model, validation).auc)
