"""Builds OpenVINO graphs of SigLIP, SigLIP 2 and CLIP straight from their safetensors. `build` is the way in."""
