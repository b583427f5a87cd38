"""The models that Pliant knows by a short name, and how any other name is read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pliant._base.errors import PliantError, unknown
from pliant._base.model import ModelCard, Preprocess

DEFAULT_MODEL = "siglip-b16"
FITTED_MODELS = (DEFAULT_MODEL, "siglip2-b16")  # those whose word vectors and calibration ship with Pliant
EXTERNAL = "external:"  # begins the name of a model that Pliant does not run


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
    local: Path | None = None  # the folder or checkpoint, for a model on this machine
    dim: int | None = None  # this and `preprocess` are known beforehand only for the models in `MODELS`
    preprocess: Preprocess | None = None
    title: str = ""
    verified: bool = False  # the real weights have been run, not only a tiny checkpoint of their format

    @property
    def card(self) -> ModelCard:
        """What is known of the model without loading it."""
        return ModelCard(self.name, self.dim, self.preprocess)


OPENAI_PREPROCESS = Preprocess(
    size=224,
    fit="crop",
    resize=224,
    resample="bicubic",
    mean=(0.48145466, 0.4578275, 0.40821073),
    std=(0.26862954, 0.26130258, 0.27577711),
)
_SIGLIP = Preprocess(size=224, fit="squash", resize=224, resample="bicubic", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))


def _openai_clip(name: str, *, title: str, architecture: str, dim: int) -> ModelSpec:
    return ModelSpec(name, "open_clip", "openai", architecture, dim=dim, preprocess=OPENAI_PREPROCESS, title=title)


_REMOTECLIP = ModelSpec(
    name="remoteclip-b32",
    title="RemoteCLIP B/32",
    library="open_clip",
    architecture="ViT-B-32",
    weights="chendelong/RemoteCLIP",
    file="RemoteCLIP-ViT-B-32.pt",
    dim=512,
    preprocess=OPENAI_PREPROCESS,
)
_GEORSCLIP = ModelSpec(
    name="georsclip-l14",
    title="GeoRSCLIP L/14",
    library="open_clip",
    architecture="ViT-L-14",
    weights="Zilun/GeoRSCLIP",
    file="ckpt/RS5M_ViT-L-14.pt",
    dim=768,
    preprocess=OPENAI_PREPROCESS,
)
_SPECS = (
    ModelSpec(
        name=DEFAULT_MODEL,
        title="SigLIP B/16",
        library="transformers",
        weights="google/siglip-base-patch16-224",
        dim=768,
        preprocess=_SIGLIP,
        verified=True,
    ),
    ModelSpec(
        name="siglip2-b16",
        title="SigLIP 2 B/16",
        library="transformers",
        weights="google/siglip2-base-patch16-224",
        dim=768,
        preprocess=replace(_SIGLIP, resample="bilinear"),
        verified=True,
    ),
    ModelSpec(
        name="siglip-so400m",
        title="SigLIP SO400M/14",
        library="open_clip",
        architecture="ViT-SO400M-14-SigLIP",
        weights="webli",
        dim=1152,
        preprocess=_SIGLIP,
    ),
    ModelSpec(
        name="siglip2-so400m",
        title="SigLIP 2 SO400M/14",
        library="open_clip",
        architecture="ViT-SO400M-14-SigLIP2-378",
        weights="webli",
        dim=1152,
        preprocess=replace(_SIGLIP, size=378, resize=378),
    ),
    _openai_clip("clip-rn50", title="CLIP RN50", architecture="RN50-quickgelu", dim=1024),
    _openai_clip("clip-b32", title="CLIP ViT-B/32", architecture="ViT-B-32-quickgelu", dim=512),
    _openai_clip("clip-l14", title="CLIP ViT-L/14", architecture="ViT-L-14-quickgelu", dim=768),
    _REMOTECLIP,
    replace(_REMOTECLIP, name="remoteclip-b32-quickgelu", architecture="ViT-B-32-quickgelu"),
    _GEORSCLIP,
    replace(_GEORSCLIP, name="georsclip-l14-quickgelu", architecture="ViT-L-14-quickgelu"),
)
MODELS = {spec.name: spec for spec in _SPECS}


def resolve(name: str) -> ModelSpec:
    """Return the spec that a model name means, without loading anything. Names of one model give the same spec."""
    if name.lower() in MODELS:
        return MODELS[name.lower()]
    spec = _parse(name)
    for known in MODELS.values():
        if known.weights == spec.weights and known.architecture == spec.architecture and known.file == spec.file:
            return known
    return spec


def _parse(name: str) -> ModelSpec:
    """Read external:NAME, hf-hub:REPOSITORY, ARCHITECTURE:TAG, ARCHITECTURE:FILE, a folder, or OWNER/REPOSITORY."""
    if name.startswith(EXTERNAL) and name != EXTERNAL:
        return ModelSpec(name, "external")
    if name.startswith("hf-hub:"):
        return ModelSpec(name, "open_clip", architecture=name)
    path = Path(name).expanduser()
    architecture, _, weights = name.partition(":")
    if architecture and weights and not path.is_absolute():  # a Windows path has a colon too
        return _open_clip_spec(architecture, weights)
    if path.is_file():
        raise PliantError(f"A checkpoint needs its open_clip architecture before it, as in ViT-B-32:{name}.")
    if name and (path.is_dir() or path.is_absolute() or name.startswith(".")):
        return _folder_spec(path.resolve())
    if name.count("/") == 1:
        return ModelSpec(name, "transformers", weights=name)
    raise unknown("model", name, MODELS)


def _open_clip_spec(architecture: str, weights: str) -> ModelSpec:
    """Return the spec of an open_clip architecture with a local checkpoint or a pretrained tag."""
    checkpoint = Path(weights).expanduser()
    if checkpoint.is_file() or checkpoint.is_absolute():
        checkpoint = checkpoint.absolute()
        return ModelSpec(f"{architecture}:{checkpoint}", "open_clip", str(checkpoint), architecture, local=checkpoint)
    return ModelSpec(f"{architecture}:{weights}", "open_clip", weights, architecture)


def _folder_spec(folder: Path) -> ModelSpec:
    """Return the spec of a local folder, which is open_clip's if it has that library's configuration."""
    if (folder / "open_clip_config.json").is_file():
        return ModelSpec(str(folder), "open_clip", architecture=f"local-dir:{folder}", local=folder)
    return ModelSpec(str(folder), "transformers", weights=str(folder), local=folder)


def same_model(first: ModelCard, second: ModelCard) -> bool:
    """Return whether two cards are of one model: by their fingerprints if both have one, and otherwise by name.

    The short name of a transformers model and the name of its repository count as the same.
    """
    if first.contradicts(second):
        return False
    if first.fingerprint and second.fingerprint:
        return True
    if first.name == second.name:
        return True
    names = {first.name, second.name}
    return any(names == hub_names(spec) for spec in MODELS.values())


def hub_names(spec: ModelSpec) -> set[str]:
    """Return the names of a transformers model: its short one, and that of its repository."""
    return {spec.name, spec.weights} if spec.library == "transformers" else set()


def cannot_load(spec: ModelSpec, cause: str) -> PliantError:
    """Return the error for a model whose files cannot be fetched or read. `cause` is a clause."""
    remedy = "" if spec.local else " Check the name and the network, or give a local copy of the model."
    return PliantError(f"Cannot load the model {spec.name}: {cause}.{remedy}")
