"""The models that Pliant knows by a short name, and how any other name is read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pliant._base.errors import PliantError, unknown
from pliant._base.model import ModelCard, Preprocess

DEFAULT_MODEL = "siglip-b16"
EXTERNAL = "external:"


@dataclass(frozen=True)
class ModelSpec:
    """Where a model's weights are and how they are built.

    For transformers, `weights` is a hub repository or a folder, whose configuration fixes the
    tokenizer and activation. For open_clip, `architecture` fixes those two, and `weights` is a
    pretrained tag, a local checkpoint, or the repository that holds `file`.
    """

    name: str
    library: Literal["transformers", "open_clip", "external"]
    weights: str = ""
    architecture: str = ""
    file: str = ""
    local: Path | None = None
    dim: int | None = None
    preprocess: Preprocess | None = None
    title: str = ""
    verified: bool = False  # the real weights have been run, not only a tiny checkpoint of their format

    @property
    def card(self) -> ModelCard:
        return ModelCard(self.name, self.dim, self.preprocess)


_OPENAI = Preprocess(
    224, "crop", 224, "bicubic", (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
)
_SIGLIP = Preprocess(224, "squash", 224, "bicubic", (0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
_SIGLIP_378 = replace(_SIGLIP, size=378, resize=378)
_REMOTECLIP = "chendelong/RemoteCLIP", "RemoteCLIP-ViT-B-32.pt"
_GEORSCLIP = "Zilun/GeoRSCLIP", "ckpt/RS5M_ViT-L-14.pt"


def _open_clip(
    name: str,
    title: str,
    architecture: str,
    dim: int,
    weights: str,
    file: str = "",
    *,
    steps: Preprocess = _OPENAI,
) -> ModelSpec:
    return ModelSpec(name, "open_clip", weights, architecture, file, dim=dim, preprocess=steps, title=title)


MODELS = {
    spec.name: spec
    for spec in (
        ModelSpec(
            DEFAULT_MODEL,
            "transformers",
            "google/siglip-base-patch16-224",
            dim=768,
            preprocess=_SIGLIP,
            title="SigLIP B/16",
            verified=True,
        ),
        _open_clip("siglip-so400m", "SigLIP SO400M/14", "ViT-SO400M-14-SigLIP", 1152, "webli", steps=_SIGLIP),
        _open_clip(
            "siglip2-so400m",
            "SigLIP 2 SO400M/14",
            "ViT-SO400M-14-SigLIP2-378",
            1152,
            "webli",
            steps=_SIGLIP_378,
        ),
        _open_clip("clip-rn50", "CLIP RN50", "RN50-quickgelu", 1024, "openai"),
        _open_clip("clip-b32", "CLIP ViT-B/32", "ViT-B-32-quickgelu", 512, "openai"),
        _open_clip("clip-l14", "CLIP ViT-L/14", "ViT-L-14-quickgelu", 768, "openai"),
        _open_clip("remoteclip-b32", "RemoteCLIP B/32", "ViT-B-32", 512, *_REMOTECLIP),
        _open_clip("remoteclip-b32-quickgelu", "RemoteCLIP B/32", "ViT-B-32-quickgelu", 512, *_REMOTECLIP),
        _open_clip("georsclip-l14", "GeoRSCLIP L/14", "ViT-L-14", 768, *_GEORSCLIP),
        _open_clip("georsclip-l14-quickgelu", "GeoRSCLIP L/14", "ViT-L-14-quickgelu", 768, *_GEORSCLIP),
    )
}


def resolve(name: str) -> ModelSpec:
    """Read a model name without loading anything. Names that mean one model give one spec."""
    if name.lower() in MODELS:
        return MODELS[name.lower()]
    spec = _parse(name)
    for known in MODELS.values():
        if (known.weights, known.architecture, known.file) == (spec.weights, spec.architecture, spec.file):
            return known
    return spec


def _parse(name: str) -> ModelSpec:
    if name.startswith(EXTERNAL) and name != EXTERNAL:
        return ModelSpec(name, "external")
    if name.startswith("hf-hub:"):
        return ModelSpec(name, "open_clip", architecture=name)
    path = Path(name).expanduser()
    architecture, colon, weights = name.partition(":")
    if colon and architecture and weights and not path.is_absolute():
        checkpoint = Path(weights).expanduser()
        if not checkpoint.is_file() and not checkpoint.is_absolute():
            return ModelSpec(name, "open_clip", weights, architecture)
        checkpoint = checkpoint.absolute()
        return ModelSpec(f"{architecture}:{checkpoint}", "open_clip", str(checkpoint), architecture, local=checkpoint)
    if path.is_file():
        raise PliantError(f"A checkpoint needs its open_clip architecture before it, as in ViT-B-32:{name}.")
    if name and (path.is_dir() or path.is_absolute() or name.startswith(".")):
        path = path.resolve()
        if (path / "open_clip_config.json").is_file():
            return ModelSpec(str(path), "open_clip", architecture=f"local-dir:{path}", local=path)
        return ModelSpec(str(path), "transformers", str(path), local=path)
    if name.count("/") == 1:
        return ModelSpec(name, "transformers", name)
    raise unknown("model", name, MODELS)


def same_model(first: ModelCard, second: ModelCard) -> bool:
    """By the weights where both have been seen, else by name."""
    if first.contradicts(second):
        return False
    if (first.fingerprint and second.fingerprint) or first.name == second.name:
        return True
    return any(
        {first.name, second.name} == {spec.name, spec.weights}
        for spec in MODELS.values()
        if spec.library == "transformers"
    )
