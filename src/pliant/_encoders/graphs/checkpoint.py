"""A model's own files, in the layout of transformers: finding them, and reading settings and weights from them."""

import importlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from pliant._base.errors import PliantError, gist
from pliant._base.installs import has_torch
from pliant._base.vectors import Floats
from pliant._encoders.hub import hub_file, is_cached
from pliant._encoders.registry import ModelSpec, cannot_load

Settings = dict[str, Any]

CONFIG = "config.json"

_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"


class UnsupportedModelError(Exception):
    """Pliant has no graph of its own for this model, though transformers may run it. The message is a clause."""


class Checkpoint:
    """The files of a local folder, or of a hub repository. Each is downloaded when it is first needed, and once."""

    def __init__(self, spec: ModelSpec) -> None:
        if spec.library != "transformers":
            raise UnsupportedModelError("it is a model of open_clip")
        self._spec = spec
        self._file_of_weight: dict[str, Path] | None = None

    def path(self, name: str) -> Path | None:
        """Return the path of one of the model's files, or None if it has no such file."""
        if self._spec.local:
            path = self._spec.local / name
            return path if path.is_file() else None
        try:
            return hub_file(self._spec.weights, name)
        except Exception as error:  # the Hub's client and its HTTP library each raise their own kinds
            if name != CONFIG and has_torch():  # transformers can make do with the files that are cached
                raise UnsupportedModelError(f"its {name} cannot be fetched") from error
            raise cannot_load(self._spec, gist(error)) from error

    def is_on_disk(self, name: str) -> bool:
        """Return whether one of the model's files can be read without the network."""
        return self.path(name) is not None if self._spec.local else is_cached(self._spec.weights, name)

    def settings(self, name: str) -> Settings:
        """Return what a JSON file holds, or nothing if the model has no such file."""
        path = self.path(name)
        return json.loads(path.read_text(encoding="utf-8")) if path else {}

    def weight(self, name: str) -> Floats:
        """Return one tensor in float32."""
        if self._file_of_weight is None:
            self._file_of_weight = self._find_weights()
        if name not in self._file_of_weight:
            raise UnsupportedModelError(f"its checkpoint lacks weights for {name}")
        # Opened each time, because the pages of a mapped file count as the process's memory until it is closed.
        with safe_open(self._file_of_weight[name], "numpy") as file:
            if file.get_slice(name).get_dtype() == "BF16":
                importlib.import_module("ml_dtypes")  # teaches NumPy that type, but is slow to import
            tensor = file.get_tensor(name)
        if np.issubdtype(tensor.dtype, np.integer):
            raise UnsupportedModelError("its weights are quantised")
        return tensor.astype(np.float32, copy=False)

    def _find_weights(self) -> dict[str, Path]:
        """Return the file of each tensor, by the tensor's name."""
        paths = [self.path(_WEIGHTS)]
        if paths == [None]:
            shards = set(self.settings(_SHARD_INDEX).get("weight_map", {}).values())
            paths = [self.path(Path(shard).name) for shard in sorted(shards)]
        if not paths:
            raise UnsupportedModelError("its weights are not stored as safetensors")
        found: dict[str, Path] = {}
        for path in filter(None, paths):
            try:
                with safe_open(path, "numpy") as file:
                    found |= dict.fromkeys(file.keys(), path)
            except SafetensorError as error:
                raise PliantError(f"The weights in {path} are damaged: {gist(error)}. Fetch them again.") from error
        return found
