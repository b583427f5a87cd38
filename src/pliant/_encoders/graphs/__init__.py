"""Builds the towers of SigLIP, SigLIP 2 and CLIP straight from their safetensors. `build` is the way in."""
