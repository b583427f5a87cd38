"""Builds pliant-slim from the code and the metadata of the full distribution, so that the two cannot differ."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

_CHECKOUT = Path(__file__).resolve().parents[1]
_HEAVY = ("protobuf", "torch", "transformers")
_SAME_FIELDS = ("version", "description", "requires-python", "classifiers", "scripts")
_DEVELOPERS_EXTRAS = ("dev", "bench", "fuzz")


class SlimMetadata(MetadataHookInterface):
    """Moves the heavy dependencies into the extra `torch`."""

    def update(self, metadata: dict[str, Any]) -> None:
        full = tomllib.loads((_CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        heavy = [line for line in full["dependencies"] if Requirement(line).name in _HEAVY]
        extras = {
            name: lines for name, lines in full["optional-dependencies"].items() if name not in _DEVELOPERS_EXTRAS
        }
        metadata.update({field: full[field] for field in _SAME_FIELDS})
        metadata["dependencies"] = [line for line in full["dependencies"] if line not in heavy]
        metadata["optional-dependencies"] = extras | {"torch": heavy, "open-clip": heavy + extras["open-clip"]}


class SlimCode(BuildHookInterface[Any]):
    """Puts the package into a wheel. An editable install points to it instead."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            build_data["force_include"][str(_CHECKOUT / "src" / "pliant")] = "pliant"
