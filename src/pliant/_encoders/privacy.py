"""Switches off other libraries' usage reporting, for this process only."""

import os
import sys
from typing import Any


def silence_hub() -> None:
    """Switch off Hugging Face's reports. Call this before importing transformers, open_clip or huggingface_hub."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # or transformers asks the hub to convert a pickle


def import_openvino() -> Any:
    """Import OpenVINO with its telemetry package out of reach, so that it uses its own silent stub."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)  # importing a name that maps to None raises ImportError
    import openvino

    return openvino
