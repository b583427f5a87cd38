"""Fitting a composer from named choices, as `pliant fit` and `pliant evaluate` give them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from pliant._base.errors import PliantError, unknown
from pliant._compose.settings import Settings
from pliant._estimator.fitting import checked_settings, fit_labelled
from pliant._estimator.labelled import LabelledImages
from pliant._store.composer_file import FittedComposer

MODALITIES = ("image", "text", "both")


@dataclass(frozen=True)
class Recipe:
    """How to fit any composition method.

    Attributes
    ----------
    modality
        What is fitted: "image", "text" for prompts alone, or "both" for images with prompts as a prior.
    prompt_set
        Which combinations get a prompt, if prompts are needed.
    settings
        The arguments of `Composer` that differ from their defaults.
    """

    modality: str = "image"
    prompt_set: str = "auto"
    settings: dict[str, Any] = field(default_factory=dict)

    def fit(self, method: str, labelled: LabelledImages, split: str = "train") -> FittedComposer:
        if self.modality not in MODALITIES:
            raise unknown("modality", self.modality, MODALITIES)
        parameters = self._parameters(method)
        has_temperature = checked_settings(parameters).temperature is not None
        if self.modality == "both" and method != "joint" and not has_temperature:
            raise PliantError(
                f"{method} uses prompts beside images only through a temperature. Add --set temperature=search."
            )

        needs_prompts = self.modality != "image" or method == "prompts" or has_temperature
        if needs_prompts and self.prompt_set == "none":
            raise PliantError("This method, modality or temperature needs prompts. Leave out --prompts none.")
        prompt_set = self.prompt_set if needs_prompts else "none"
        return fit_labelled(parameters, labelled, split=split, prompt_set=prompt_set, text_only=self.modality == "text")

    def ignores_images(self, method: str) -> bool:
        """Whether a method is fitted on prompts alone."""
        return self.modality == "text" or method == "prompts"

    def _parameters(self, method: str) -> dict[str, Any]:
        defaults = asdict(Settings())
        known = sorted(defaults.keys() - {"method"})
        for name in sorted(self.settings):
            if name not in known:
                raise unknown("setting", name, known)
        return {**defaults, **self.settings, "method": method}
